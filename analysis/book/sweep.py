"""Rerun one chapter for each value of a parameter, and keep a table of the results."""

import csv
import json
import re
import sys
import tempfile
from pathlib import Path

from analysis.book import execute, manifest, publish, rerun
from analysis.book.manifest import Owner
from analysis.book.parameters import Value
from analysis.book.source import Source
from analysis.errors import BuildError, InputError
from analysis.tables import spreadsheet_text

TABLE = "sweep.csv"
Row = dict[str, object]


def sweep(
    chapter: Source,
    name: str,
    runs: list[dict[str, Value]],
    out: Path,
    *,
    solutions: bool,
    force: bool,
) -> None:
    """A folder and a row of the table for each value, beside those of any earlier sweep."""

    def owner_of(file: str) -> Owner:
        if file == TABLE:
            return Owner.of_sweep(chapter.name, name)
        return Owner.of_report(chapter.name, file.split("/")[0], solutions)

    folders = [_folder(name, values[name]) for values in runs]
    written = rerun.files(chapter, solutions=solutions)
    files = [TABLE, *(f"{folder}/{file}" for folder in folders for file in written)]
    rerun.check(out, {file: owner_of(file) for file in files}, force)
    taken = {folder.casefold(): values[name] for folder, values in zip(folders, runs, strict=True)}
    earlier = [_parameters(out / folder).get(name) for folder in folders if not force]
    if len(taken) < len(runs) or not {*earlier} <= {None, *taken.values()}:
        raise InputError(f"Two values of {name} are the same, or would share a folder in {out}.")
    with tempfile.TemporaryDirectory() as scratch:
        staged = Path(scratch)

        def produce(k: int) -> Row:
            (staged / folders[k]).mkdir()
            try:
                results = rerun.produce(chapter, runs[k], staged / folders[k], solutions=solutions)
            except BuildError as error:
                raise BuildError(f"With {name} {runs[k][name]}, {error}") from None
            print(f"ran {folders[k]}", file=sys.stderr)
            row: Row = {name: spreadsheet_text(runs[k][name])}
            for key, value in results.items():
                row[f"result.{key}" if key == name else str(spreadsheet_text(key))] = value
            return row

        rows = _earlier_rows(out, name, owner_of(TABLE))
        rows |= dict(zip(folders, execute.side_by_side(produce, range(len(runs))), strict=True))
        settings = {folder: _parameters(out / folder) for folder in rows}
        _write(staged / TABLE, name, rows, settings | dict(zip(folders, runs, strict=True)))
        publish.publish(staged, out, owner_of, force=force)
    rerun.announce(out)


def _folder(name: str, value: object) -> str:
    return re.sub(r"[^\w.=-]+", "_", f"{name}={value}")[:120]


def _parameters(folder: Path) -> dict[str, Value]:
    try:
        return json.loads((folder / "results.json").read_text(encoding="utf-8"))["parameters"]
    except OSError, ValueError, LookupError:
        return {}


def _earlier_rows(out: Path, name: str, owner: Owner) -> dict[str, Row]:
    entry, path = manifest.read(out).get(TABLE), out / TABLE
    if not (path.exists() and entry == (owner, manifest.sha256(path))):
        return {}
    with path.open(newline="", encoding="utf-8") as file:
        return {_folder(name, row[name].removeprefix("'")): {**row} for row in csv.DictReader(file)}


def _write(path: Path, name: str, rows: dict[str, Row], settings: dict[str, dict]) -> None:
    """If two sweeps differed in another parameter too, it gets a column."""
    for key in {key: None for own in settings.values() for key in own if key != name}:
        known = {folder: own[key] for folder, own in settings.items() if key in own}
        if len({*known.values()}) > 1 or any(f"parameter.{key}" in row for row in rows.values()):
            for folder, value in known.items():
                rows[folder][f"parameter.{key}"] = spreadsheet_text(value)
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, [*{key: None for row in rows.values() for key in row}])
        writer.writeheader()
        writer.writerows(rows.values())
