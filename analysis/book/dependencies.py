"""The inputs of a chapter's run, and the cache key that they determine."""

import json
from functools import cache
from importlib.metadata import distributions
from pathlib import Path
from platform import python_version

from analysis.book import notebook
from analysis.book.cache import compute_digest
from analysis.book.plain import Plain
from analysis.book.source import Source
from analysis.paths import CHAPTERS, DATA, EXPECTED, PACKAGE

# Runs every chapter from outside the kernel, so no run lists it as an import.
RUNNER = "book/execute.py"
# Copies the scripts and the style sheet of the interactive figures into a chapter's output.
EMBEDDER = "figures/interactive.py"


class Dependencies:
    """A snapshot of everything that can affect the output of `chapter`.

    Take it before the run, so that a file edited during the run leaves the cache entry stale.
    `extra_input` is anything else that the chapter reads.
    """

    def __init__(self, chapter: Source, extra_input: str = "") -> None:
        self.module_digests = {
            path.relative_to(PACKAGE).as_posix(): compute_digest([path])
            for path in PACKAGE.rglob("*.py")
        }
        assets = [*CHAPTERS.glob("assets/*.js"), CHAPTERS / "assets/interactive.css"]
        self.module_digests[EMBEDDER] += compute_digest(assets)
        inputs = [
            chapter.number,
            json.dumps(notebook.create(chapter, solutions=True)),
            Plain(chapter).text(chapter.text),  # with its citations and cross-references resolved
            python_version(),
            list_libraries(),
            extra_input,
        ]
        self.common_digest = compute_digest(list_data_files(), repr(inputs))

    def compute_key(self, imported_modules: list[str]) -> str:
        """Return the cache key of a run that imported these files, relative to the package."""
        digests = [self.module_digests.get(name) for name in [RUNNER, *imported_modules]]
        return compute_digest([], repr([self.common_digest, digests]))


def list_data_files() -> list[Path]:
    """Return every data file. Compiled readers open files unobserved, so all of them count."""
    files = (path for path in DATA.rglob("*") if path.is_file())
    return [path for path in files if EXPECTED not in path.parents and path.suffix != ".md"]


@cache
def list_libraries() -> list[str]:
    """Return `name==version` for each installed distribution."""
    return sorted({f"{library.name}=={library.version}" for library in distributions()})
