"""What a running chapter calls: check the parameters first, record results, and sign off."""

import math
import os
import re
import shlex
import sys
import tempfile
import warnings
from importlib.metadata import version
from pathlib import Path
from platform import python_version
from typing import Any

from analysis.book import parameters, prose, source
from analysis.book.parameters import Value
from analysis.book.plain import Plain
from analysis.book.prose import Markdown
from analysis.paths import PACKAGE

FORMAT = 1  # of results.json
FOLDER_VARIABLE = "COMPENDIUM_FOLDER"
LIBRARIES = ("borrowing-strength", "numpy", "scipy", "pandas", "formulaic", "jax", "numpyro")
# Two honest runs differ by sqrt(2) Monte Carlo errors, so this is over four SDs of that.
MONTE_CARLO_ERRORS = 6


def versions() -> dict[str, str]:
    return {"python": python_version()} | {name: version(name) for name in LIBRARIES}


class Chapter:
    def __init__(self, name: str, namespace: dict[str, Any]) -> None:
        """Refuse a bad parameter at once, which papermill itself does not."""
        warnings.filterwarnings("ignore", "IProgress not found")  # from importing NumPyro
        warnings.filterwarnings("ignore", "Glyph .* missing")  # one for each letter of a name
        self.name, chapter = name, source.read(name)
        self.title = chapter.title  # of a rerun's page; a report may name its data here
        self.declared = parameters.declared(chapter.parameter_cell)
        names = [*self.declared, *_injected(namespace.get("In", []))]
        given = {key: namespace[key] for key in names if key in namespace}
        self.parameters = parameters.resolve(self.declared, given)
        namespace.update(self.parameters)
        self.results: dict[str, float] = {}
        self.tolerances: dict[str, float] = {}
        self._folder: Path | None = None
        self._is_under_quarto = "QUARTO_DOCUMENT_PATH" in os.environ
        self._plain = Plain(chapter)
        Markdown.for_jupyter = None if self._is_under_quarto else self._plain.text
        if self._is_under_quarto:  # whose inline results would read np.int64(7)
            import numpy as np

            np.set_printoptions(legacy="1.25")

    def is_default(self, *names: str) -> bool:
        """Whether these parameters are the book's, so that a comparison with a paper is fair."""
        return all(self.parameters[name] == self.declared[name].default for name in names)

    def changed(self, **changes: Value) -> dict[str, Value]:
        """The parameters that are not the book's, after these further changes."""
        values = parameters.resolve(self.declared, {**self.parameters, **changes})
        return {
            name: value
            for name, value in values.items()
            if name in changes or value != self.declared[name].default
        }

    def rerun(self, *options: str, **changes: Value) -> Markdown:
        """The command that repeats this run, with some parameters changed or options added."""
        words = ["compendium", "run", self.name]
        for name, value in self.changed(**changes).items():
            if not any(option.startswith(f"--sweep {name} ") for option in options):
                words += ["-p", name, str(value)]
        return prose.code(" ".join([shlex.join(words), *options, "--out DIR"]))

    def answer(self, exercise: str, **values: float) -> None:
        """Keep a solution's numbers for a sweep's table. They stay in the solution's own cell."""
        from IPython.display import display

        number = self._plain.numbers[exercise]
        answers = {f"exercise.{number}.{name}": float(value) for name, value in values.items()}
        display({}, raw=True, metadata={"answers": answers})

    def record(self, name: str, value: float, error: float = 0.0) -> None:
        """Keep a result. `error` is its Monte Carlo standard error, or 0 if it has none."""
        if not (math.isfinite(value) and math.isfinite(error)):
            raise ValueError(f"The result {name!r} is {value}, with error {error}.")
        self.results[name] = value.item() if hasattr(value, "item") else value
        is_count = isinstance(self.results[name], int)
        rounding = 0.0 if is_count else 1e-4 * abs(float(value)) + 1e-9
        self.tolerances[name] = MONTE_CARLO_ERRORS * float(error) + rounding

    def record_draws(self, name: str, draws: Any, statistic: str = "mean") -> float:
        """Record and return the "mean", "median" or "sd" of draws, with its Monte Carlo error."""
        import numpy as np
        from arviz_stats.base import array_stats

        values = np.asarray(draws, dtype=float)
        value = float(getattr(np, "std" if statistic == "sd" else statistic)(values))
        self.record(name, value, float(array_stats.mcse(values[None], method=statistic)))
        return value

    def attachment(self, filename: str) -> Path:
        """Where to write a file that belongs beside the report."""
        if self._folder is None:
            # Under papermill or Jupyter, a new folder in the caller's, so nothing is overwritten.
            parent = None if self._is_under_quarto else "."
            self._folder = Path(
                os.environ.get(FOLDER_VARIABLE)
                or tempfile.mkdtemp(prefix=f"{self.name}-", dir=parent)
            )
        return self._folder / filename

    def finish(self) -> None:
        """Show how this run was made, and leave its results in the notebook."""
        from IPython.display import display

        report = {
            "format": FORMAT,
            "chapter": self.name,
            "parameters": self.parameters,
            "versions": versions(),
            "results": self.results,
            "tolerances": self.tolerances,
        }
        lines = [
            f"| `{name}` | {prose.text(self.parameters[name])} | {prose.text(declared.help)} |"
            for name, declared in self.declared.items()
        ]
        if lines:
            lines[:0] = [
                f"Repeat this run with {self.rerun()}. Adding `-p NAME VALUE` sets a parameter.\n",
                "| Parameter | This run | Meaning |\n|:----|:-----|:----------|",
            ]
        used = prose.listing(f"{name} {number}" for name, number in versions().items())
        footer = Markdown("\n".join([*lines, "", f"Computed with {used}."]))
        is_named = self.title != source.read(self.name).title  # by the chapter, for its data
        changed = [f"{name} {value}" for name, value in self.changed().items() if not is_named]
        title = self.title + f": {', '.join(changed)}" * bool(changed)
        display(footer, metadata={"report": report, "title": title, "modules": _list_modules()})


def _list_modules() -> list[str]:
    """Return the package's imported files, relative to it. They are part of the cache key."""
    modules = [module for name, module in sys.modules.items() if name.split(".")[0] == "analysis"]
    files = [Path(module.__file__).resolve() for module in modules if module.__file__]
    return sorted(file.relative_to(PACKAGE).as_posix() for file in files)


def _injected(history: list[str]) -> list[str]:
    """The names in the cell that papermill adds, which it heads with this comment."""
    cells = [cell for cell in history if re.match(r"# (Injected )?Parameters\n", cell)]
    return [name for cell in cells for name in re.findall(r"^(\w+) = ", cell, re.MULTILINE)]
