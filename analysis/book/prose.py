"""What chapters use to put computed values into sentences and tables."""

import inspect
import math
import re
from collections.abc import Callable, Iterable, Mapping
from importlib import import_module
from typing import TYPE_CHECKING, Any, ClassVar

if TYPE_CHECKING:
    import pandas as pd


class Markdown(str):
    """Text that is already Markdown. A plain string is escaped wherever it is shown."""

    for_jupyter: ClassVar[Callable[[str], str] | None] = None

    def _repr_markdown_(self) -> str | tuple[str, dict[str, Any]]:
        if Markdown.for_jupyter is None:
            return str(self) or "[]{}"  # given nothing at all, Quarto would print the expression
        return Markdown.for_jupyter(str(self)), {"quarto": self._for_page()}

    def _for_page(self) -> list[str]:
        return [str(self)]


class Paragraphs(Markdown):
    """A block of prose with its values filled in. The page fills them into the original."""

    values: list[str]

    def _for_page(self) -> list[str]:
        return self.values


def fill(template: str, *values: object) -> Paragraphs:
    """Put each value in the place of its ⟦number⟧."""
    shown: list[str] = [text(value) for value in values]
    filled = Paragraphs(re.sub(r"⟦(\d+)⟧", lambda place: shown[int(place[1])], template))
    filled.values = shown
    return filled


def text(value: object) -> Markdown:
    """Any value as inert text: no HTML, Markdown, TeX or shortcode in it takes effect."""
    if isinstance(value, Markdown):
        return value
    active = r"([!-+\-/:-@\[-`{-~]|\.(?=\.))"
    return Markdown(re.sub(active, r"\\\1", " ".join(str(value).split())))


def code(value: str) -> Markdown:
    """Any text as an inert span of code."""
    fence = "`" * (1 + max(map(len, re.findall("`+", value)), default=0))
    return Markdown(f"{fence} {unexpanded(' '.join(value.splitlines()))} {fence}")


def unexpanded(code: str) -> str:
    """Quarto expands shortcodes even in code; a zero-width space stops it."""
    return code.replace("{{", "{\u200b{").replace("`{", "`\u200b{")


def num(value: float, digits: int = 2) -> Markdown:
    """To a fixed number of decimals, with thousands separated and a true minus sign."""
    return Markdown(f"{value:z,.{digits}f}".replace("-", "−"))


def sig(value: float, digits: int = 3) -> Markdown:
    """To a number of significant digits, for values whose scale is not known beforehand."""
    if value == 0 or not math.isfinite(value):
        return num(value, 0)
    decimals = digits - 1 - int(f"{value:.{digits - 1}e}".split("e")[1])
    if not -12 < decimals < 10:
        return Markdown(f"{value:.{digits - 1}e}".replace("-", "−"))
    return num(round(value, decimals), max(decimals, 0))


def pct(share: float, digits: int = 0) -> Markdown:
    return Markdown(num(100 * share, digits) + "%")


def count(number: float, singular: str, plural: str | None = None) -> Markdown:
    """As in "1 home" and "1,204 homes"."""
    return Markdown(f"{num(number, 0)} {singular if number == 1 else plural or singular + 's'}")


def listing(items: Iterable[object], most: int = 12) -> Markdown:
    """As in "A, B and C"."""
    names = [str(text(item)) for item in items]
    if len(names) > most:
        names[most - 1 :] = [f"{len(names) - most + 1:,} others"]
    return Markdown(" and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]])))


def bullets(sentences: Iterable[str]) -> Markdown:
    """A list of pieces of Markdown, without the empty ones."""
    return Markdown("\n".join(f"- {sentence}" for sentence in sentences if sentence))


def when(condition: object, then: str, otherwise: str = "") -> Markdown:
    """Words that depend on a result. Both are Markdown: pass a user's text through `text`."""
    return Markdown(then if condition else otherwise)


def table(
    frame: pd.DataFrame, digits: int | Callable | Mapping[str, int | Callable] = 2
) -> Markdown:
    """A Markdown table, index first. `digits` is a count or a formatter, for all or by column."""
    flat = frame.reset_index(
        names=[name or "" for name in frame.index.names], allow_duplicates=True
    )
    header, rules, columns = [], [], []
    for position, name in enumerate(flat.columns):
        values, is_index = flat.iloc[:, position], position < frame.index.nlevels
        style = digits.get(name, 2) if isinstance(digits, Mapping) else digits
        is_whole = values.dtype.kind in "iu" and not callable(style)
        cells = [str(text(v) if is_index else _cell(v, 0 if is_whole else style)) for v in values]
        is_number = not is_index and all(re.match(r"$|\\?[-−+(<]?\d", cell) for cell in cells)
        width = max(4, *map(len, str(name).split() or [""]), *(min(len(c), 44) for c in cells)) + 2
        header.append(text(name))
        rules.append("-" * width + ":" if is_number else ":" + "-" * width)
        columns.append(cells)
    rows: list[Iterable[str]] = [header, rules, *zip(*columns, strict=True)]
    return Markdown("\n".join(f"| {' | '.join(row)} |" for row in rows))


def source_of(module: str, function: str) -> Markdown:
    """Show a function's source. Importing `module` makes it part of the chapter's cache key."""
    definition = getattr(import_module(module), function)
    return Markdown(f"```python\n{inspect.getsource(definition)}```")


def _cell(value: Any, style: int | Callable) -> Markdown:
    if value is None or value != value:
        return Markdown("")
    if isinstance(value, str):
        return text(value)
    return text(style(value)) if callable(style) else num(value, style)
