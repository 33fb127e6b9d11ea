"""Read a chapter's .qmd into blocks of prose and code."""

import re
import tomllib
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from string import ascii_uppercase
from typing import Any

import yaml

from analysis.errors import InputError, unknown
from analysis.paths import CHAPTERS, ROOT

INLINE = re.compile(r"(?<!`)`\{python\} ([^`]+)`")
FENCE = re.compile(r"^:{3,}\s*(\S.*)?$")
WEB_ONLY = 'when-format="html"'
SOLUTION = 'when-profile="instructor"'
NOTES = ".notes"
GUIDE = "chapters/instructor-guide.qmd"


@dataclass
class Block:
    is_code: bool
    text: str
    divs: tuple[str, ...]  # the attributes of the divs that are open where it starts
    is_solution: bool
    options: dict[str, Any] = field(default_factory=dict)

    @property
    def is_for_web_only(self) -> bool:
        return any(WEB_ONLY in div for div in self.divs)

    @property
    def float_label(self) -> str | None:
        """The figure or table that this block is part of."""
        found = re.search(r"#((?:fig|tbl)-[\w-]+)", " ".join(self.divs))
        return found[1] if found else None


@dataclass(frozen=True)
class Source:
    name: str
    text: str
    blocks: list[Block]

    @property
    def title(self) -> str:
        return re.sub(r"^# |\s*\{.*\}$", "", self.text.splitlines()[0])

    @property
    def label(self) -> str:
        return re.findall(r"\{#(sec-[\w-]+)", self.text)[0]

    @property
    def is_appendix(self) -> bool:
        return self.name in appendices()

    @property
    def place(self) -> int:
        """Among the chapters or among the appendices, from 1."""
        return (appendices() if self.is_appendix else [*pages(), self.name]).index(self.name) + 1

    @property
    def number(self) -> str:
        """As the book prints it: 3 for a chapter, B for an appendix."""
        return ascii_uppercase[self.place - 1] if self.is_appendix else str(self.place)

    def stem(self, *, solutions: bool) -> str:
        """The name of its notebook and its rerun's page."""
        return self.name + "-key" * (solutions and SOLUTION in self.text)

    @property
    def parameter_cell(self) -> str:
        tagged = (b.text for b in self.blocks if "parameters" in b.options.get("tags", []))
        return next(tagged, "")


def configuration() -> dict[str, Any]:
    return yaml.safe_load((ROOT / "_quarto.yml").read_text(encoding="utf-8"))


@cache
def project() -> dict[str, Any]:
    return tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))


def wheel() -> str:
    """The name of the package's file, which the site offers."""
    return f"borrowing_strength-{project()['project']['version']}-py3-none-any.whl"


def get_python_version() -> str:
    """Return the one minor version of Python that pyproject.toml allows, such as "3.14"."""
    return re.findall(r">=([\d.]+)", project()["project"]["requires-python"])[0]


@cache
def appendices() -> list[str]:
    return [Path(file).stem for file in configuration()["book"]["appendices"]]


@cache
def pages() -> list[str]:
    """The name of every page under chapters/, in the book's order."""
    return re.findall(
        r"chapters/([\w-]+)\.qmd", yaml.safe_dump(configuration()["book"], sort_keys=False)
    )


def chapters() -> list[str]:
    """The pages that have code to run."""
    return [name for name in pages() if any(block.is_code for block in read(name).blocks)]


def runnable(name: str) -> Source:
    if name not in chapters():
        raise unknown("chapter", name, chapters())
    return read(name)


def check_solutions() -> None:
    if not (ROOT / GUIDE).exists():
        raise InputError("This is the students' copy of the package, which has no solutions.")


def for_students(text: str) -> str:
    """A chapter without its solutions, or a lecture without its notes."""
    kept, is_private = [], [False]
    for line in text.splitlines(keepends=True):
        fence = FENCE.match(line)
        if fence and fence[1]:
            is_private.append(is_private[-1] or SOLUTION in line or NOTES in line)
        if not is_private[-1]:
            kept.append(line)
        if fence and not fence[1]:
            is_private.pop()
    return "".join(kept)


@cache
def read(name: str) -> Source:
    return parse(name, (CHAPTERS / f"{name}.qmd").read_text(encoding="utf-8"))


def parse(name: str, text: str) -> Source:
    blocks: list[Block] = []
    divs: list[str] = []

    def begin(is_code: bool) -> None:
        blocks.append(Block(is_code, "", tuple(divs), any(SOLUTION in div for div in divs)))

    begin(is_code=False)
    for line in text.splitlines():
        block, fence = blocks[-1], FENCE.match(line)
        if line == ("```" if block.is_code else "```{python}"):
            begin(not block.is_code)
        elif block.is_code and line.startswith("#|"):
            block.options.update(yaml.safe_load(line[2:]))
        elif block.is_code or not fence:
            block.text += line + "\n"
        elif fence[1]:
            divs.append(fence[1])
            if SOLUTION in fence[1]:
                begin(is_code=False)
            else:
                block.text += line + "\n"
        elif SOLUTION in divs.pop():
            begin(is_code=False)
        else:
            block.text += line + "\n"
    for block in blocks:
        block.text = block.text.strip("\n")
    return Source(name, text, [block for block in blocks if block.text.strip()])
