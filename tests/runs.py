"""Running the command line, and reading what it wrote."""

import json
import re
import subprocess
import sys
from pathlib import Path

import nbformat

from analysis import datasets

BIN = Path(sys.executable).parent


def command(program, *arguments, cwd=None, env=None):
    line = [str(BIN / program), *map(str, arguments)]
    return subprocess.run(line, cwd=cwd, env=env, capture_output=True, text=True)


def compendium(*arguments, **options):
    done = command("compendium", *arguments, **options)
    assert done.returncode == 0, done.stderr
    return done


def results(folder):
    return json.loads((folder / "results.json").read_text())


def shown_text(notebook):
    """All the prose and printed output that a reader of a notebook sees."""
    if isinstance(notebook, Path):
        notebook = nbformat.read(notebook, as_version=4)
    parts = []
    for cell in notebook.cells:
        parts += [cell.source] * (cell.cell_type == "markdown")
        for output in cell.get("outputs", []):
            data = output.get("data", {})
            parts.append(
                data.get("text/markdown") or data.get("text/plain") or output.get("text", "")
            )
    return "\n\n".join(parts)


def assert_about_state(text, state):
    """Check that a rerun's text names `state`, and quotes nothing that holds only in Minnesota."""
    assert datasets.RADON_STATES[state] in text
    argument = text.split("## Exercises")[0]
    leftover = (
        r"Minnesota|Lac qui Parle|Published|[Tt]he paper (reports|has)|of the paper\.|\bnan\b"
    )
    assert not re.search(leftover, argument)


def snapshot(folder):
    return {path: path.read_bytes() for path in sorted(folder.rglob("*")) if path.is_file()}
