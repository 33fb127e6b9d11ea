"""An executed notebook as a page that Quarto renders without running anything."""

import base64
import re
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

from nbformat import NotebookNode

from analysis.book import notebook, prose
from analysis.book.plain import Plain
from analysis.book.source import Block, Source


def markdown(chapter: Source, executed: NotebookNode, folder: Path, *, solutions: bool) -> str:
    """The page's text. Its figures are written under `folder`, where the page is to go."""
    outputs = {
        c.metadata.block: c.get("outputs", []) for c in executed.cells if "block" in c.metadata
    }
    sections, titles = [], Plain(chapter).solution_titles()
    for is_solution, run in groupby(enumerate(chapter.blocks), lambda pair: pair[1].is_solution):
        if is_solution and not solutions:
            continue
        parts: list[str] = []
        for position, block in run:
            if position in titles:
                parts.append(
                    f':::::: {{.callout-tip .worked icon="false" title="{titles[position]}"}}'
                )
            if not block.is_code:
                parts.append(_prose(block, outputs.get(position, [])))
            elif block.options.get("include", True) and "parameters" not in block.options.get(
                "tags", []
            ):
                stem = f"figures/{chapter.name}-{block.float_label or position}"
                shown = list(_outputs(block, outputs[position], folder, stem))
                if block.float_label:  # the code goes above the figure or table, not inside it
                    before, _, opening = parts.pop().rpartition("\n")
                    parts += [before, _code(block), opening, *shown]
                else:
                    parts += [_code(block), *shown]
        sections += [*parts, "::::::" * is_solution]
    return "\n\n".join(filter(None, sections)) + "\n"


def _prose(block: Block, outputs: list[NotebookNode]) -> str:
    if not outputs:
        return block.text
    values = outputs[-1].metadata["text/markdown"]["quarto"]
    return prose.fill(notebook.numbered(block.text), *map(prose.Markdown, values))


def _code(block: Block) -> str:
    if not block.options.get("echo", True):
        return ""
    fold = "true" if block.float_label else str(block.options.get("code-fold", "show")).lower()
    code = f'::: {{.cell}}\n```{{.python .cell-code code-fold="{fold}"}}\n{block.text}\n```\n:::'
    # Paper cannot unfold, so it leaves out the code that starts folded.
    return f':::: {{.content-visible when-format="html"}}\n{code}\n::::' if fold == "true" else code


def _outputs(block: Block, outputs: list[NotebookNode], folder: Path, stem: str) -> Iterator[str]:
    for number, output in enumerate(outputs):
        data = output.get("data", {})
        if "image/png" in data:
            name = f"{stem}-{number}.png" if number else f"{stem}.png"
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(base64.b64decode(data["image/png"]))
            alt = block.options.get("fig-alt", "").replace('"', "'")
            yield f'![]({name}){{fig-alt="{alt}" width="100%"}}'
        elif "text/markdown" in data:
            yield output.metadata["text/markdown"]["quarto"][0]
        elif printed := data.get("text/plain") or (output.get("name") == "stdout" and output.text):
            fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", printed))])
            inert = prose.unexpanded(printed.rstrip())
            yield f"::: {{.cell-output .printed}}\n{fence}\n{inert}\n{fence}\n:::"
