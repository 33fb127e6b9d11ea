"""A chapter as a notebook that stock papermill can run and Jupyter can show.

Papermill does not evaluate Quarto's inline expressions. So prose that has one becomes a code cell
with hidden source, whose output is the finished prose.
"""

from copy import deepcopy
from typing import Any

from nbformat import NotebookNode, v4

from analysis.book import prose, source
from analysis.book.plain import Plain
from analysis.book.source import INLINE, Block, Source

KERNEL = {"name": "python3", "display_name": "Python 3", "language": "python"}
FILL_IMPORT = "from analysis.book.prose import fill"
HOW_TO_INSTALL = """\
This is a chapter of *Borrowing Strength*, and it needs the book's Python package, on Python \
{python}. If the package is missing, the next cell installs it. Set `book` to the address of the \
book's site, or to a folder that holds the file `{wheel}`, which the preface links to. A notebook \
downloaded from the site has the address already.

If the cell had to install the package, restart the kernel and run all the cells again."""
# assets/page.html fills in the address. Old Pythons must be able to parse this cell.
INSTALL = """\
from importlib.metadata import distributions
from platform import python_version

book = "."
if not python_version().startswith("{python}."):
    raise RuntimeError(
        f"This notebook needs Python {python}, and its kernel is Python {{python_version()}}. "
        "Install Python {python} and JupyterLab, and open the notebook there."
    )
if not any(distributions(name="borrowing-strength")):
    %pip install --quiet "{{book}}/{wheel}\""""


def create(chapter: Source, *, solutions: bool = False) -> NotebookNode:
    plain, cells, has_imported = Plain(chapter), [], False
    for position, block in enumerate(chapter.blocks):
        if block.is_solution and not solutions:
            continue
        if block.is_code:
            cell = v4.new_code_cell(block.text, metadata={"tags": block.options.get("tags", [])})
            if False in (block.options.get("echo"), block.options.get("include")):
                cell.metadata.jupyter = {"source_hidden": True}
            if block.options.get("include") is False:
                cell.source += ";"  # or Jupyter would show the value of the last line
        elif INLINE.search(block.text):
            cell = _prose_cell(block, plain)
            if not has_imported and not block.is_solution:
                cell.source, has_imported = cell.source.replace("\n", f"\n{FILL_IMPORT}\n", 1), True
        elif text := plain.block(block):
            cell = v4.new_markdown_cell(text)
        else:
            continue
        cell.id, cell.metadata.block = f"block-{position}", position
        cells.append(cell)
    return v4.new_notebook(
        cells=cells, metadata={"kernelspec": KERNEL, "language_info": {"name": "python"}}
    )


def for_readers(executed: NotebookNode, chapter: Source, *, solutions: bool) -> NotebookNode:
    """Without the paths and timings of its run, or the cells that only the web page can show."""
    kept = deepcopy(executed)
    kept.metadata.pop("papermill", None)
    hidden = {
        position
        for position, block in enumerate(chapter.blocks)
        if (block.is_code and block.is_for_web_only) or (block.is_solution and not solutions)
    }
    kept.cells = [cell for cell in kept.cells if cell.metadata.get("block") not in hidden]
    _mark_solutions(kept, chapter)
    kept.cells[0].source = f"# {title(executed, chapter, solutions=solutions)}"
    names = {"wheel": source.wheel(), "python": source.get_python_version()}
    kept.cells[1:1] = [
        v4.new_markdown_cell(HOW_TO_INSTALL.format(**names), id="how-to-install"),
        v4.new_code_cell(INSTALL.format(**names), id="install"),
    ]
    for cell in kept.cells:
        cell.metadata.pop("papermill", None)
        cell.metadata.pop("execution", None)
        if "outputs" in cell:
            cell.outputs = [out for out in cell.outputs if _has_something_to_say(out)]
        for output in cell.get("outputs", []):
            if "text/markdown" in output.get("data", {}):
                output.data.pop("text/plain", None)
                output.metadata.pop("text/markdown", None)
                output.metadata.pop("modules", None)
    return kept


def report(executed: NotebookNode) -> dict[str, Any]:
    """The contents of results.json."""
    return _left_in(executed, "report")[0]


def answers(executed: NotebookNode) -> dict[str, float]:
    return {name: value for some in _left_in(executed, "answers") for name, value in some.items()}


def get_modules(executed: NotebookNode) -> list[str]:
    """Return the package's files that the run imported, relative to the package."""
    return [name for names in _left_in(executed, "modules") for name in names]


def title(executed: NotebookNode, chapter: Source, *, solutions: bool) -> str:
    """As Markdown. Once the chapter has run, it names any parameter that was changed."""
    is_key = chapter.stem(solutions=solutions) != chapter.name
    return "Answer key. " * is_key + prose.text([*_left_in(executed, "title"), chapter.title][0])


def _mark_solutions(notebook: NotebookNode, chapter: Source) -> None:
    headings, cells = Plain(chapter).solution_titles(), []
    for cell in notebook.cells:
        position = cell.metadata.get("block")
        if position in headings:
            cells.append(v4.new_markdown_cell(f"#### {headings[position]}", id=f"key-{position}"))
        if position is not None and chapter.blocks[position].is_solution:
            cell.metadata.tags = [*cell.metadata.get("tags", []), "solution"]
        cells.append(cell)
    notebook.cells = cells


def _has_something_to_say(output: NotebookNode) -> bool:
    is_progress = output.get("name") == "stderr" and "\r" in output.text
    return not is_progress and "answers" not in output.get("metadata", {})


def _left_in(executed: NotebookNode, key: str) -> list[Any]:
    """What `Chapter` left under this key, in the metadata of outputs."""
    outputs = [output for cell in executed.cells for output in cell.get("outputs", [])]
    return [out.metadata[key] for out in outputs if key in out.get("metadata", {})]


def numbered(text: str) -> str:
    """Prose with ⟦0⟧, ⟦1⟧ and so on for its inline expressions."""
    places = iter(range(len(text)))
    return INLINE.sub(lambda _: f"⟦{next(places)}⟧", text)


def _prose_cell(block: Block, plain: Plain) -> NotebookNode:
    template = plain.block(Block(False, numbered(block.text), block.divs, block.is_solution))
    values = "".join(f"    ({expression}),\n" for expression in INLINE.findall(block.text))
    code = f'# Text, with this run\'s numbers\nfill(\n    r"""{template}\n""",\n{values})'
    # Until it has run, the cell shows its prose with gaps.
    waiting = template
    for place in range(len(INLINE.findall(block.text))):
        waiting = waiting.replace(f"⟦{place}⟧", "…")
    outputs = [v4.new_output("display_data", {"text/markdown": waiting})]
    return v4.new_code_cell(code, metadata={"jupyter": {"source_hidden": True}}, outputs=outputs)
