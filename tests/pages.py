"""Inspect a rendered page in a browser, and list its numbered figures, tables and exercises."""

import re
from pathlib import Path
from urllib.parse import unquote, urlparse

LEFTOVERS = re.compile(
    r"\{python\}|np\.(float|int)\d+\(|\?@|@(fig|tbl|eq|sec|exr)-|:::|⟦|\{\{|\bnan\b"
)
PYTHON_OBJECT = re.compile(r"<[\w.]+ object\b")
RAW_MARKDOWN = re.compile(r"\*\*|\\[-(%]")
RAW_TEX = re.compile(r"\\[a-zA-Z]{2,}|\$[a-zA-Z\\][^$\n]{0,40}\$")
PROSE = """() => {
  const body = document.body.cloneNode(true);
  body.querySelectorAll("script, style, pre, code, .katex").forEach(node => node.remove());
  return body.textContent;
}"""
ADDRESSES = """() => [...document.querySelectorAll("a[href], img, link[href], script[src]")]
  .map(node => node.href || node.src || new URL(node.dataset.src, location).href)"""
ELEMENT_IDS = """() => [...document.querySelectorAll("[id]")].map(node => node.id)"""
UNFOLD = """async () => {
  document.querySelectorAll("details").forEach(node => node.open = true);
  for (const frame of [1, 2]) await new Promise(requestAnimationFrame);
}"""
CUT_OFF = """() => [...document.querySelectorAll("main :not(.katex *, svg *)")]
  .filter(node => getComputedStyle(node).overflowX == "auto")
  .filter(node => node.scrollWidth > node.clientWidth + 1)
  .filter(node => !node.nextElementSibling?.matches(".cue:not([hidden])"))
  .map(node => node.textContent.slice(0, 40))"""


def find_faults(browser, path, width=375):
    """Everything wrong with a page, as a list of descriptions."""
    found = []
    page = browser.new_page(viewport={"width": width, "height": 800})
    page.on("pageerror", lambda error: found.append(f"script error: {error}"))
    page.on("console", lambda line: line.type == "error" and found.append(f"console: {line.text}"))

    def block(route):
        found.append(f"outside request: {route.request.url}")
        route.abort()

    page.route(re.compile("^https?:"), block)
    page.goto(path.as_uri())
    text, printed = page.evaluate(PROSE), " ".join(page.locator(".printed").all_text_contents())
    found += [f"leftover: {match[0]}" for match in LEFTOVERS.finditer(text + printed)]
    found += [f"leftover: {match[0]}" for match in PYTHON_OBJECT.finditer(text + printed)]
    found += [f"leftover: {match[0]}" for match in RAW_MARKDOWN.finditer(text)]
    found += [f"raw TeX: {match[0]}" for match in RAW_TEX.finditer(text)]
    unrendered = page.locator(".katex-error, span.math:not(:has(.katex))").all_text_contents()
    found += [f"raw TeX: {formula}" for formula in unrendered]
    found += ["image without alt text"] * page.locator("img:not([alt]), img[alt='']").count()
    if page.evaluate("document.documentElement.scrollWidth") > width:
        found.append("wider than the screen")
    page.evaluate(UNFOLD)
    found += [f"cut off with no cue: {words}" for words in page.evaluate(CUT_OFF)]
    element_ids = page.evaluate(ELEMENT_IDS)
    for address in map(urlparse, set(page.evaluate(ADDRESSES))):
        target, anchor = Path(unquote(address.path)), unquote(address.fragment).lstrip("/")
        if target == path and anchor in element_ids:
            continue  # some ids are made by script
        is_local = address.scheme == "file"
        if is_local and not (
            target.is_file() and (not anchor or f'id="{anchor}"' in target.read_text())
        ):
            found.append(f"broken link: {address.geturl()}")
    page.close()
    return found


def find_numbered_items(text):
    """The names of the figures, tables and exercises, from their captions."""
    found = re.findall(r"(?:>|\n|\*\*)(Figure|Table|Exercise)(?:&nbsp;|\s)(\w+\.\d+)[:.<]", text)
    return set(map(" ".join, found))
