"""Executed chapters and rendered editions, cached until one of their inputs changes.

An entry is the directory `NAME.KEY`. It holds `content/` and a checksum of that content.
"""

import hashlib
import shutil
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from pathlib import Path

from analysis.paths import CACHE

KEY_LENGTH = 20  # hexadecimal digits
CONTENT, CHECKSUM = "content", "digest"

# Takes an entry's content directory, because only a chapter's run shows which modules it imports.
type KeyFunction = Callable[[Path], str]


def compute_digest(files: Iterable[Path], text: str = "") -> str:
    """Hash `text` and the names and contents of `files`."""
    digest = hashlib.sha256(text.encode())
    for path in sorted(files):
        digest.update(path.name.encode() + path.read_bytes())
    return digest.hexdigest()[:KEY_LENGTH]


def find_entry(name: str, compute_key: KeyFunction) -> Path | None:
    """Return the content directory of the entry `name`, or None if it is stale or damaged."""
    for entry in _list_entries(name):
        if _is_intact(entry) and entry.suffix == f".{compute_key(entry / CONTENT)}":
            return entry / CONTENT
    return None


def find_or_create_entry(
    name: str, compute_key: KeyFunction, write_content: Callable[[Path], None], message: str
) -> Path:
    """Return the content directory of the entry `name`, creating it on a cache miss.

    `write_content` fills an empty directory. The new entry appears atomically and replaces the
    stale ones, and `message` is then printed with the elapsed time.
    """
    if content := find_entry(name, compute_key):
        return content
    for entry in _list_entries(name):
        if not _is_intact(entry):
            print(f"{entry} is damaged, so it is being made again.", file=sys.stderr)
    parent = (CACHE / name).parent
    parent.mkdir(parents=True, exist_ok=True)
    start_time = time.perf_counter()
    with tempfile.TemporaryDirectory(dir=parent) as scratch:
        staged = Path(scratch, "entry")
        (staged / CONTENT).mkdir(parents=True)
        write_content(staged / CONTENT)
        (staged / CHECKSUM).write_bytes(_compute_checksum(staged))
        entry = CACHE / f"{name}.{compute_key(staged / CONTENT)}"
        # Another process may have created the same entry meanwhile, and be reading it.
        if not _is_intact(entry):
            for stale in _list_entries(name):
                shutil.rmtree(stale, ignore_errors=True)
            staged.rename(entry)
    print(f"{message} in {time.perf_counter() - start_time:.1f} s", file=sys.stderr)
    return entry / CONTENT


def _list_entries(name: str) -> list[Path]:
    return list(CACHE.glob(f"{name}.{'[0-9a-f]' * KEY_LENGTH}"))


def _is_intact(entry: Path) -> bool:
    checksum = entry / CHECKSUM
    return checksum.is_file() and checksum.read_bytes() == _compute_checksum(entry)


def _compute_checksum(entry: Path) -> bytes:
    files = (path for path in (entry / CONTENT).rglob("*") if path.is_file())
    return compute_digest(files).encode()
