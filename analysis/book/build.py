"""Build the book: run the chapters, check their results, and render every edition."""

import shutil
import tempfile
from pathlib import Path

import nbformat

from analysis.book import (
    editions,
    execute,
    expected,
    notebook,
    publish,
    quarto,
    scorecard,
    slides,
    source,
    wheel,
)
from analysis.book.editions import Runs
from analysis.book.manifest import Owner
from analysis.errors import BuildError
from analysis.paths import CACHE, EXPECTED

BOOK, KEY = Owner("book"), Owner("book", solutions=True)


def check(names: list[str], *, accept: bool = False) -> Runs:
    """Run the chapters that have changed, then compare or accept their results."""
    publish.check_writable(CACHE)
    names = names or source.chapters()
    by_cost = sorted(set(names) - {"scorecard"}, key=lambda name: -len(source.read(name).text))
    runs = dict(zip(by_cost, execute.side_by_side(execute.cached, by_cost), strict=True))
    if "scorecard" in names:  # last, since it quotes the other chapters' runs
        titles = [source.read(name).title for name in source.chapters()]
        quoted = repr([scorecard.scorecard().to_csv(), titles])
        runs["scorecard"] = execute.cached("scorecard", quoted)
    reports = [notebook.report(execute.load(runs[name])) for name in names]
    # A file whose chapter has left the book holds results that have disappeared.
    orphans = {path.stem for path in EXPECTED.glob("*.json")} - set(source.chapters())
    reports += [{"chapter": name, "results": {}} for name in sorted(orphans)]
    moved = [difference for report in reports for difference in expected.differences(report)]
    total = sum(len(report["results"]) for report in reports)
    if accept:
        for report in reports:
            expected.accept(report)
        print(f"{expected.as_table(moved)}\n" * bool(moved) + f"Accepted {total} results.")
    elif moved:
        raise BuildError(
            f"These results are not the expected ones:\n\n{expected.as_table(moved)}\n\n"
            "If the change is intended, run `compendium check --accept` and commit data/expected/."
        )
    else:
        print(f"All {total} results are as expected.")
    return runs


def book(out: Path, instructor_out: Path | None, *, force: bool) -> None:
    if quarto.find() is None:
        raise BuildError(f"The book needs Quarto: {quarto.HOW_TO_INSTALL}.")
    quarto.check_version()
    if instructor_out:
        source.check_solutions()
    if instructor_out and instructor_out.resolve().is_relative_to(out.resolve()):
        raise BuildError("The instructor's edition must go outside the book, which students see.")
    is_own = out.resolve() == publish.BOOK  # `quarto render` writes there as well
    publish.check_destination(out, {"index.html": BOOK}, force=force or is_own)
    if instructor_out:
        publish.check_destination(instructor_out, {"index.html": KEY}, force=force)
    runs = check([])
    wanted = ["site", *(["instructor"] if instructor_out else []), "pdf", "slides"]
    folders = execute.side_by_side(lambda edition: editions.rendered(edition, runs), wanted)
    rendered = dict(zip(wanted, folders, strict=True))
    with tempfile.TemporaryDirectory() as scratch:
        site, key = Path(scratch, "site"), Path(scratch, "instructor")
        for edition in ("pdf", "slides"):
            shutil.copytree(rendered[edition], site, dirs_exist_ok=True)
        wheel.build(site)
        if instructor_out:
            for folder in (site, rendered["instructor"]):
                shutil.copytree(folder, key, dirs_exist_ok=True)
            publish.publish(key, instructor_out, lambda _: KEY, force=force)
            print(f"Wrote the instructor's edition: {instructor_out / 'index.html'}")
        slides.remove_notes(site / "slides")
        shutil.copytree(rendered["site"], site, dirs_exist_ok=True)
        publish.publish(site, out, lambda _: BOOK, force=force or is_own)
    print(f"Wrote the book: {out / 'index.html'}")


def notebooks(out: Path, *, force: bool) -> None:
    with tempfile.TemporaryDirectory() as staged:
        for name in source.chapters():
            chapter = source.read(name)
            readable = notebook.for_readers(notebook.create(chapter), chapter, solutions=False)
            nbformat.write(readable, Path(staged, f"{name}.ipynb"))
        publish.publish(Path(staged), out, lambda _: Owner("notebooks"), force=force)
    print(f"Wrote {len(source.chapters())} notebooks in {out}")
