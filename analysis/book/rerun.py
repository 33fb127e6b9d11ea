"""Rerun one chapter with other parameters."""

import json
import re
import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path

import nbformat
import yaml

from analysis.book import execute, notebook, page, plain, publish, quarto
from analysis.book.manifest import Owner
from analysis.book.parameters import Value
from analysis.book.source import Source
from analysis.errors import InputError


def run(
    chapter: Source, values: dict[str, Value], out: Path, *, solutions: bool, force: bool
) -> None:
    owner = Owner.of_report(chapter.name, solutions=solutions)
    check(out, dict.fromkeys(files(chapter, solutions=solutions), owner), force)
    with tempfile.TemporaryDirectory() as staged:
        execute.side_by_side(  # on a thread, so that Ctrl-C need not wait for the kernel
            lambda _: produce(chapter, values, Path(staged), solutions=solutions, progress=True),
            [0],
        )
        publish.publish(Path(staged), out, lambda _: owner, force=force)
    announce(out)


def files(chapter: Source, *, solutions: bool) -> list[str]:
    """Those that are known before the chapter has run."""
    attached = re.findall(r'attachment\("([^"]+)"\)', chapter.text)
    stem = chapter.stem(solutions=solutions)
    return ["results.json", f"{stem}.ipynb", f"{stem}.html", *attached]


def check(out: Path, owners: Mapping[str, Owner], force: bool) -> None:
    if any(publish.holds_book(folder) for folder in (out, *out.resolve().parents)):
        raise InputError(f"{out} is inside a built book, which a rerun must not change.")
    publish.check_destination(out, owners, force=force)


def announce(out: Path) -> None:
    print(f"Wrote {out}")
    if quarto.find() is None:
        print(f"For the HTML page as well, {quarto.HOW_TO_INSTALL} and run this again.")


def produce(
    chapter: Source,
    values: dict[str, Value],
    staged: Path,
    *,
    solutions: bool,
    progress: bool = False,
) -> dict[str, float]:
    """Write a run's files, and return its results with the answers to its exercises."""
    stem = chapter.stem(solutions=solutions)
    executed = execute.run(chapter, values, staged, solutions=solutions, progress=progress)
    report = notebook.report(executed)
    (staged / "results.json").write_text(json.dumps(report, indent=2) + "\n", encoding="utf-8")
    readable = notebook.for_readers(executed, chapter, solutions=solutions)
    nbformat.write(readable, staged / f"{stem}.ipynb")
    if quarto.find():
        with tempfile.TemporaryDirectory() as scratch:
            _render(chapter, executed, Path(scratch), solutions)
            shutil.copyfile(Path(scratch, "page.html"), staged / f"{stem}.html")
    return report["results"] | notebook.answers(executed)


def _render(
    chapter: Source, executed: nbformat.NotebookNode, folder: Path, solutions: bool
) -> None:
    """One self-contained file, in which other chapters are named and not linked."""
    config = quarto.stage(folder)
    body = page.markdown(chapter, executed, folder, solutions=solutions).split("\n", 1)[1]
    titles = plain.section_titles(without=chapter.name)
    body = plain.REFERENCE.sub(lambda match: plain.named(match, titles), body)
    html = config["format"]["html"] | {"embed-resources": True, "self-contained-math": True}
    if isinstance(math := html["html-math-method"], dict):
        math["url"] = math["url"].lstrip("/")
    front = {
        "title": str(notebook.title(executed, chapter, solutions=solutions)),
        "subtitle": f"A rerun from *{config['book']['title']}*",
        "lang": config["lang"],
        "bibliography": config["bibliography"],
        "number-sections": True,
        "number-offset": [chapter.place],  # numbered as in the book
        "crossref": {"chapters": True, "chapters-alpha": chapter.is_appendix},
        "validate-yaml": False,  # which allows chapters-alpha only in a book
        "engine": "markdown",
        "format": {"html": html},
    }
    (folder / "page.qmd").write_text(f"---\n{yaml.safe_dump(front)}---\n{body}", encoding="utf-8")
    quarto.render(folder, "page.qmd")
