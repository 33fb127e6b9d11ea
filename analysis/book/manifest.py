"""The list, kept in an output folder, of the files that were written there and by what."""

import hashlib
import json
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from analysis.errors import InputError

NAME = ".compendium.json"


class Owner(NamedTuple):
    """What a file belongs to. Only the same thing may replace it."""

    name: str
    solutions: bool = False

    @classmethod
    def of_report(cls, chapter: str, folder: str = ".", solutions: bool = False) -> Owner:
        return cls(f"{chapter} report" + f" for {folder}" * (folder != "."), solutions)

    @classmethod
    def of_sweep(cls, chapter: str, parameter: str) -> Owner:
        return cls(f"sweep of {parameter} in {chapter}")


class Entry(NamedTuple):
    owner: Owner
    sha256: str


def read(out: Path) -> dict[str, Entry]:
    if not (path := out / NAME).exists():
        return {}
    try:
        saved = json.loads(path.read_text(encoding="utf-8"))
        return {name: Entry(_owner(out, name, saved), own["sha256"]) for name, own in saved.items()}
    except ValueError, LookupError, TypeError, AttributeError:
        raise InputError(
            f"{path} is damaged, so nothing shows which files there are compendium's. Choose "
            "another folder, or delete it and pass --force."
        ) from None


def as_text(entries: dict[str, Entry]) -> str:
    saved = {
        name: {"owner": owner.name, "solutions": owner.solutions, "sha256": sha256}
        for name, (owner, sha256) in entries.items()
    }
    return json.dumps(saved, indent=0)


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _owner(out: Path, name: str, saved: dict[str, dict]) -> Owner:
    """Release 0.1.0 recorded only the command, so for its files the rest is read from them."""
    command = saved[name]["owner"].strip()
    if "solutions" in saved[name]:
        return Owner(command, saved[name]["solutions"])
    if command in ("book", "notebooks"):
        return Owner(command, "chapters/instructor-guide.html" in saved)
    folder, own = PurePosixPath(name).parent, [n for n in saved if saved[n]["owner"] == command]
    notebooks = [path for path in map(PurePosixPath, own) if path.suffix == ".ipynb"]
    if name == "sweep.csv":
        return Owner.of_sweep(notebooks[0].stem, command.removeprefix("sweep of "))
    notebook = [path for path in notebooks if path.parent == folder][-1]
    # Each of its solutions had an assert, and no other cell did.
    solutions = (out / notebook).is_file() and b'"assert ' in (out / notebook).read_bytes()
    return Owner.of_report(notebook.stem, str(folder), solutions)
