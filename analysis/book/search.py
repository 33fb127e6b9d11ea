"""The site's search index. Quarto's own mixes code, TeX and tables into the prose."""

import html.entities
import re
from collections.abc import Iterator

from bs4 import BeautifulSoup, Tag

UNREAD = (
    "script, style, svg, summary, nav, [style='display: none'], "
    ".downloads, .header-section-number, .interactive"
)
ASIDE = "pre, table, .math.display"


def entries(href: str, page: str) -> Iterator[dict[str, str]]:
    """One for the opening of a page, and one for each section. assets/search.js ranks them."""
    if (main := BeautifulSoup(page, "html.parser").select_one("main")) is None:
        return  # a redirect, which Quarto writes when it renders one chapter alone
    title = _words(main.select("h1")[0])
    for element in main.select(UNREAD):
        element.extract()
    sections = [section.extract() for section in reversed(main.select("section[id]"))]
    for part in [main, *reversed(sections)]:
        heading = _words(part.select("h1, h2, h3, h4")[0].extract())
        aside = " ".join(_words(element.extract()) for element in part.select(ASIDE))
        for formula in part.select(".math"):
            aside += " " + _words(formula)
            formula.string = _legible(formula.get_text())
        yield {
            "href": f"{href}#{part['id']}",
            "title": title,
            "section": "" if part is main else heading,
            "heading": heading,
            "defined": " ".join(map(_words, part.select("p > strong, dt"))),
            "text": _words(part),
            "aside": aside,
        }


def _words(element: Tag) -> str:
    return html.escape(" ".join(element.get_text().split()), quote=False)


def _legible(tex: str) -> str:
    """Enough of a formula for an excerpt: its Greek letters and signs, without the commands."""
    tex = re.sub(r"\\([a-zA-Z]+)", lambda name: html.entities.html5.get(f"{name[1]};", ""), tex)
    return re.sub(r"\\.|[{}]", "", tex)
