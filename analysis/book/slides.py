"""Lecture slides, filled with the figures and results of the book's own run.

In a deck, `{{figure radon fig-pooling}}` is that chapter's figure, `{{table radon tbl-fit}}` its
table, and `{{result radon basement 2}}` its result to two decimals (or `0%` for a percentage).
"""

import re
import shutil
from pathlib import Path

import yaml

from analysis.book import execute, notebook, page, prose, quarto, source
from analysis.errors import BuildError
from analysis.paths import CHAPTERS

DECKS = sorted(CHAPTERS.glob("slides/*.qmd"))
NOTES = re.compile(r'<aside class="notes">.*?</aside>', re.DOTALL)
PLACE = re.compile(r"\{\{(figure|table|result) ([\w-]+) ([\w.-]+)(?: (\d)(%)?)?\}\}")


def render(folder: Path, runs: dict[str, Path], target: Path) -> None:
    config, pages, results = quarto.stage(folder), {}, {}
    for name, run in runs.items():
        executed = execute.load(run)
        pages[name] = page.markdown(source.read(name), executed, folder, solutions=False)
        results[name] = notebook.report(executed)["results"]

    def fill(place: re.Match[str]) -> str:
        kind, chapter, label, digits, percent = place.groups()
        if kind == "result" and label in results.get(chapter, {}):
            return (prose.pct if percent else prose.num)(results[chapter][label], int(digits or 0))
        found = re.search(rf"\{{#{label}\b[^\n]*\n\n(.+?)\n\n", pages.get(chapter, ""), re.DOTALL)
        if kind == "result" or not found:
            raise BuildError(f"A slide asks for {place[0]}, which the book does not have.")
        return found[1].replace(' width="100%"', ' fig-align="center"')

    for deck in DECKS:
        text = PLACE.sub(fill, deck.read_text(encoding="utf-8"))
        (folder / deck.name).write_text(text, encoding="utf-8")
    style = yaml.safe_load((CHAPTERS / "slides" / "_style.yml").read_text(encoding="utf-8"))
    style["html-math-method"] = math = config["format"]["html"]["html-math-method"]
    if isinstance(math, dict):
        math["url"] = f"..{math['url']}"  # the book's own copy
    project = {"type": "default", "output-dir": "out", "lib-dir": "libs"}
    settings = {"project": project, "lang": config["lang"], "format": {"revealjs": style}}
    (folder / "_quarto.yml").write_text(yaml.safe_dump(settings), encoding="utf-8")
    quarto.render(folder)
    shutil.copytree(folder / "out", target)


def remove_notes(folder: Path) -> None:
    """The speaker's notes give away exercises, so students get the rendered decks without."""
    for deck in folder.glob("*.html"):
        html = deck.read_text(encoding="utf-8")
        deck.write_text(NOTES.sub("", html), encoding="utf-8")
