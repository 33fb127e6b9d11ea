"""The package as a wheel for students: all of it but the solutions, the notes and the guide."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from analysis.book import source
from analysis.errors import BuildError
from analysis.paths import PACKAGE, ROOT


def build(out: Path) -> None:
    """Write the file `source.wheel()` in `out`, from a checkout or from an installed copy."""
    ignored = shutil.ignore_patterns("_source", "__pycache__", "katex", "*_files", ".*")
    with tempfile.TemporaryDirectory() as scratch:
        tree = Path(scratch)
        shutil.copytree(PACKAGE, tree / PACKAGE.name, ignore=ignored)
        for name in source.project()["tool"]["hatch"]["build"]["targets"]["wheel"]["force-include"]:
            if (ROOT / name).is_dir():
                shutil.copytree(ROOT / name, tree / name, ignore=ignored)
            else:
                shutil.copyfile(ROOT / name, tree / name)
        (tree / source.GUIDE).unlink(missing_ok=True)
        for path in tree.rglob("*.qmd"):
            path.write_text(source.for_students(path.read_text(encoding="utf-8")), encoding="utf-8")
        command = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", out.resolve()]
        done = subprocess.run(list(map(str, command)), cwd=tree, capture_output=True, text=True)
    if done.returncode:
        raise BuildError(f"The wheel could not be built:\n{done.stderr[-4000:]}")
