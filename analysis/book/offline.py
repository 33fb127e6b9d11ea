"""Make a rendered site work from file://, where browsers refuse modules and fetch()."""

import base64
import json
import os
import re
from pathlib import Path

from analysis.book import search
from analysis.paths import CHAPTERS


def adapt(site: Path) -> None:
    pages = [*site.glob("*.html"), *sorted(site.glob("chapters/*.html"))]
    _replace_search(site, pages)
    # The only module that Quarto's script imports is for tabsets, which the book does not have.
    main = site / "site_libs/quarto-html/quarto.js"
    script, found = re.subn(r"^import .*tabsets.*", "const tabsets = { init() {} };", _read(main))
    if found:
        _write(main, f"(() => {{\n{script}\n}})();\n")
    for page in pages:
        html = _read(page).replace('quarto.js" type="module"', 'quarto.js" defer')
        html = re.sub(
            r'quarto-html/tabsets/tabsets\.js" type="module"', 'search-index.js" defer', html
        )
        _write(page, re.sub(r'(<a href="\.\.?/)"', r'\1index.html"', html))  # a folder has no page
        for link in re.findall(r'<a href="([^"]+)" download', html):
            _write_twin(page.parent / link)


def _replace_search(site: Path, pages: list[Path]) -> None:
    theirs, ours = site / "site_libs/quarto-search/quarto-search.js", CHAPTERS / "assets/search.js"
    if _read(ours) not in _read(theirs):
        _write(theirs, f"{_read(theirs)}\n{_read(ours)}")
    index = [
        entry
        for page in pages
        for entry in search.entries(page.relative_to(site).as_posix(), _read(page))
    ]
    _write(site / "site_libs/search-index.js", f"window.searchDocuments = {json.dumps(index)};")


def _write_twin(file: Path) -> None:
    """A script that hands a file to `saveFile`, in assets/page.html."""
    arguments = json.dumps([file.name, base64.b64encode(file.read_bytes()).decode()])
    _write(file.with_name(f"{file.name}.js"), f"saveFile(...{arguments});")


def _read(path: Path) -> str:
    return path.read_text(encoding="utf-8")


def _write(path: Path, text: str) -> None:
    path.write_text(text, encoding="utf-8")


if __name__ == "__main__":  # the post-render step of a plain `quarto render`
    if Path(os.environ["QUARTO_PROJECT_OUTPUT_DIR"], "search.json").exists():
        adapt(Path(os.environ["QUARTO_PROJECT_OUTPUT_DIR"]))
