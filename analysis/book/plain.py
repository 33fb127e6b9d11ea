"""Quarto's Markdown as Markdown that Jupyter can show: no divs, labels or @references."""

import re
from collections import Counter
from functools import cache

from analysis.book import source
from analysis.book.source import FENCE, WEB_ONLY, Block, Source
from analysis.paths import CHAPTERS

KINDS = {"fig": "Figure", "tbl": "Table", "eq": "Equation", "exr": "Exercise"}
LABEL = re.compile(r"\{#((fig|tbl|eq|exr)-[\w-]+)")
REFERENCE = re.compile(r"(?<![\w\\])(-?)@([a-z](?:[\w-]*\w)?)")


class Plain:
    def __init__(self, chapter: Source) -> None:
        self.chapter = chapter
        seen: Counter[str] = Counter()
        self.names, self.numbers = section_titles(), {}
        for label, kind in LABEL.findall(chapter.text):
            seen[kind] += 1
            self.numbers[label] = f"{chapter.number}.{seen[kind]}"
            self.names[label] = f"{KINDS[kind]} {self.numbers[label]}"

    def solution_titles(self) -> dict[int, str]:
        """By the position of each solution's first block."""
        titles, title = {}, ""
        for position, block in enumerate(self.chapter.blocks):
            if labels := re.findall(r"\{#(exr-[\w-]+)", block.text):
                title = f"Solution to {self.names[labels[-1]]}"
            elif block.is_solution and title:
                titles[position], title = title, ""
        return titles

    def block(self, block: Block) -> str:
        """Prose with its divs turned into bold lead-ins."""
        divs, lines = list(block.divs), []
        label = block.float_label
        lead = f"**{self.names[label]}.** " if label else ""
        for line in block.text.splitlines():
            if fence := FENCE.match(line):
                divs = [*divs, fence[1]] if fence[1] else divs[:-1]
                exercise = re.search(r"#(exr-[\w-]+)", line)
                title = re.search(r'title="(.+?)"', line)
                lead = f"**{self.names[exercise[1]]}.** " if exercise else ""
                lines += ["", f"**{title[1]}**", ""] if title else [""]
            elif not any(WEB_ONLY in div for div in divs):
                lines.append(lead + line if line else line)
                lead = "" if line else lead
        return self.text(re.sub(r"\n{3,}", "\n\n", "\n".join(lines)).strip())

    def text(self, text: str) -> str:
        text = re.sub(r"^(#+ .*?) \{[#.].*\}$", r"\1", text, flags=re.MULTILINE)
        text = re.sub(r"\$\$ \{#(eq-[\w-]+)\}", self._equation_number, text)
        text = re.sub(
            r"(?<!\\)\[((?:[a-z ]+ )?-?@[^\]]+)\]",
            lambda m: f"({self._cite(m[1], '{}, {}')})",
            text,
        )
        # Jupyter pairs up even escaped dollar signs, unless they are in elements of their own.
        return self._cite(text, "{} ({})").replace(r"\$", "<span>&#36;</span>")

    def _equation_number(self, match: re.Match[str]) -> str:
        return rf"\tag{{{self.numbers[match[1]]}}}$$"

    def _cite(self, text: str, style: str) -> str:
        def spell(match: re.Match[str]) -> str:
            if (work := works().get(match[2])) is None:
                return named(match, self.names)
            return work[1] if match[1] else style.format(*work)

        return REFERENCE.sub(spell, text)


def named(reference: re.Match[str], names: dict[str, str]) -> str:
    """What a reference is called, with a capital if it opens a sentence."""
    name = names.get(reference[2], reference[0])
    opens = re.search(r"(^|[.?!][)”*]* +|\n\n)$", reference.string[: reference.start()][-8:])
    return name[0].upper() + name[1:] if opens else name


def section_titles(*, without: str | None = None) -> dict[str, str]:
    """How to name each labelled chapter or section where there is no link to it."""
    titles = {}
    for name in set(source.pages()) - {without}:
        headings = re.findall(r"^(#+) (.+) \{#(sec-[\w-]+)", source.read(name).text, re.MULTILINE)
        for level, title, label in headings:
            titles[label] = f"the {'chapter' if level == '#' else 'section'} “{title}”"
    return titles


@cache
def works() -> dict[str, tuple[str, str]]:
    """The authors and year of each entry in the bibliography."""
    found, titles = {}, {}
    for entry in (CHAPTERS / "references.bib").read_text(encoding="utf-8").split("\n@")[1:]:
        fields = dict(re.findall(r"(\w+) = \{(.*)\}", entry))
        names = [name.split(",")[0].strip("{}") for name in fields["author"].split(" and ")]
        authors = " and ".join(names) if len(names) < 3 else f"{names[0]} et al."
        key = re.split(r"[{,]", entry)[1]
        found[key], titles[key] = (authors, fields["year"]), fields["title"]
    for same in {work for work, times in Counter(found.values()).items() if times > 1}:
        keys = sorted((key for key in found if found[key] == same), key=titles.__getitem__)
        found |= {key: (same[0], same[1] + "abcdefgh"[k]) for k, key in enumerate(keys)}
    return found
