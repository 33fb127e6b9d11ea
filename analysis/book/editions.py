"""Render the book's runs as the site, the instructor's edition, the PDF and the slides."""

import shutil
import tempfile
from pathlib import Path

import nbformat
import yaml

from analysis.book import cache, execute, notebook, offline, page, quarto, slides, source
from analysis.paths import CHAPTERS, PACKAGE, ROOT

Runs = dict[str, Path]


def rendered(edition: str, runs: Runs) -> Path:
    """The folder that holds one edition, rendered again only if something in it has changed."""
    sources = [path for path in CHAPTERS.rglob("*") if path.is_file() and "katex" not in path.parts]
    tools = [
        Path(program).stat().st_mtime
        for name in ("quarto", "katex")
        if (program := quarto.find(name))
    ]
    sources += [ROOT / name for name in ("_quarto.yml", "index.qmd", "pyproject.toml")]
    sources += PACKAGE.glob("book/*.py")
    key = cache.compute_digest(sources, repr((sorted(runs.values()), tools)))

    def render(target: Path) -> None:
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            if edition == "slides":
                slides.render(folder, runs, target / "slides")
            else:
                _render_book(edition, folder, runs, target)

    message = f"rendered the {edition} edition"
    return cache.find_or_create_entry(f"editions/{edition}", lambda _: key, render, message)


def _render_book(edition: str, folder: Path, runs: Runs, target: Path) -> None:
    config, solutions = quarto.stage(folder), edition == "instructor"
    preface = (ROOT / "index.qmd").read_text(encoding="utf-8")
    if edition != "pdf":
        decks = {
            f"slides/{deck.stem}.html": f"Lecture {deck.stem.split('-')[0]}"
            for deck in slides.DECKS
        }
        files = {f"{config['book']['output-file']}.pdf": "PDF", source.wheel(): "Python package"}
        preface = _with_links(preface, files | decks)
    (folder / "index.qmd").write_text(preface, encoding="utf-8")
    for name in source.pages():
        chapter = source.read(name)
        text = chapter.text
        if name in runs:
            executed = execute.load(runs[name])
            text = page.markdown(chapter, executed, folder / "chapters", solutions=solutions)
            if edition != "pdf":
                saved = f"notebooks/{chapter.stem(solutions=solutions)}.ipynb"
                (target / "notebooks").mkdir(exist_ok=True)
                readable = notebook.for_readers(executed, chapter, solutions=solutions)
                nbformat.write(readable, target / saved)
                links = {f"../{saved}": "Download the notebook"}
                text = _with_links(text, links | _attached(name, runs[name], target), "download")
        (folder / "chapters" / f"{name}.qmd").write_text(text, encoding="utf-8")
    if solutions:
        shutil.copyfile(ROOT / source.GUIDE, folder / source.GUIDE)
        config["book"]["chapters"].insert(1, source.GUIDE)
        config["book"]["title"] += ": instructor's edition"
    form = "typst" if edition == "pdf" else "html"
    for entry in config["book"]["chapters"]:
        if form == "typst" and isinstance(entry, dict):  # the template numbers the parts itself
            entry["part"] = entry["part"].split(": ")[-1]
    config["format"] = {form: config["format"][form]}
    (folder / "_quarto.yml").write_text(yaml.safe_dump(config, sort_keys=False), encoding="utf-8")
    quarto.render(folder, "--profile", edition)
    if edition == "pdf":
        shutil.copy(next((folder / "_book").glob("*.pdf")), target)
    else:
        shutil.copytree(folder / "_book", target, dirs_exist_ok=True)
        offline.adapt(target)
        (target / "search.json").unlink()  # Quarto's index, which ours replaces


def _attached(name: str, run: Path, target: Path) -> dict[str, str]:
    """Copy the files that a chapter saved, and return links to them."""
    links = {}
    for path in sorted(set(run.iterdir()) - {run / "executed.ipynb"}):
        (target / "files" / name).mkdir(parents=True, exist_ok=True)
        shutil.copy(path, target / "files" / name)
        links[f"../files/{name}/{path.name}"] = path.name
    return links


def _with_links(text: str, links: dict[str, str], attribute: str = "") -> str:
    title, body = text.split("\n", 1)
    row = " ".join(f'<a href="{href}" {attribute}>{label}</a>' for href, label in links.items())
    return f'{title}\n\n```{{=html}}\n<p class="downloads">{row}</p>\n```\n{body}'
