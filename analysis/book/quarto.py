"""Call Quarto, and give it a local KaTeX so that pages need no network."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from analysis.book.source import configuration
from analysis.errors import BuildError
from analysis.paths import CHAPTERS, ROOT

HOW_TO_INSTALL = "install Quarto (conda install -c conda-forge quarto katex, or see quarto.org)"
OLDEST = (1, 9)  # the first that makes a book with Typst


def find(program: str = "quarto") -> str | None:
    beside_python = str(Path(sys.executable).parent)
    return shutil.which(program, path=os.pathsep.join([beside_python, os.environ.get("PATH", "")]))


def check_version() -> None:
    """Refuse an old Quarto before any chapter has run."""
    if find():
        version = _call("--version").stdout.strip()
        if tuple(map(int, re.findall(r"\d+", version))) < OLDEST:
            raise BuildError(
                f"{find()} is Quarto {version or 'of no known version'}, and the book needs "
                f"{OLDEST[0]}.{OLDEST[1]} or later: {HOW_TO_INSTALL}."
            )


def render(folder: Path, *arguments: str) -> None:
    done = _call("render", *arguments, folder=folder)
    if done.returncode or re.search(
        "Unable to resolve crossref|citation .* not found", done.stderr
    ):
        raise BuildError(f"Quarto could not render the pages:\n{done.stderr[-4000:]}")


def _call(*arguments: str, folder: Path | None = None) -> subprocess.CompletedProcess[str]:
    if (program := find()) is None:
        raise BuildError(f"Rendering needs Quarto: {HOW_TO_INSTALL}.")
    command = [program, *arguments]
    # conda-forge's Quarto finds its tools through variables that only activation sets.
    prefix = Path(program).parents[1]
    scripts = [
        path
        for name in ("deno", "quarto")
        for path in prefix.glob(f"etc/conda/activate.d/*{name}*.sh")
    ]
    if scripts and os.name == "posix":
        activate = "".join(f". {shlex.quote(str(script))}; " for script in scripts)
        command = ["sh", "-c", f'{activate}exec "$@"', "sh", *command]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")


def copy_katex(assets: Path) -> bool:
    """Copy KaTeX from its package, with only the font format that browsers use, if it is here."""
    if (program := find("katex")) is None:
        return False
    package, target = Path(program).resolve().parent / "dist", assets / "katex"
    (target / "fonts").mkdir(parents=True, exist_ok=True)
    for path in [package / "katex.min.js", *package.glob("fonts/*.woff2")]:
        shutil.copyfile(path, target / path.relative_to(package))
    style = (package / "katex.min.css").read_text(encoding="utf-8")
    style = re.sub(r',url\([^)]+\) format\("(woff|truetype)"\)', "", style)
    (target / "katex.min.css").write_text(style, encoding="utf-8")
    return True


def stage(folder: Path) -> dict:
    """Put the shared assets under `folder`, and return the configuration that goes with them."""
    assets = folder / "chapters" / "assets"
    shutil.copytree(CHAPTERS / "assets", assets, ignore=shutil.ignore_patterns("katex"))
    config = configuration()
    shutil.copyfile(ROOT / config["bibliography"], folder / config["bibliography"])
    del config["project"]["pre-render"], config["project"]["post-render"]
    if not copy_katex(assets):
        config["format"]["html"]["html-math-method"] = "mathml"  # plainer, but also offline
    return config


if __name__ == "__main__":  # the pre-render step of a plain `quarto render`
    if not (CHAPTERS / "assets" / "katex").is_dir():
        copy_katex(CHAPTERS / "assets")
