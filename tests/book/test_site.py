"""The built book, opened from file:// in Chromium and Firefox. `make test-book` builds it first."""

import json
import re
from html import unescape
from zipfile import ZipFile

import nbformat
import pytest
from marks import long_in_firefox, mark_long
from pages import LEFTOVERS, find_faults, find_numbered_items
from runs import shown_text

from analysis.book import prose, scorecard, source
from analysis.book.notebook import report
from analysis.paths import CHAPTERS, ROOT

pytestmark = pytest.mark.book
BOOK, INSTRUCTOR = ROOT / "_book", ROOT / "_instructor"
PAGES = ["index.html", *(f"chapters/{name}.html" for name in source.pages())]
INTERACTIVE_PAGES = [f"chapters/{name}.html" for name in ("first-model", "priors", "decisions")]
SCORECARD = scorecard.scorecard()
DECKS = [f"slides/{deck.stem}.html" for deck in sorted(CHAPTERS.glob("slides/*.qmd"))]
WITH_EXERCISES = [name for name in source.chapters() if "#exr-" in source.read(name).text]
NOT_PROSE = re.compile(r"`[^`]*`|\\\$|\$\$.*?\$\$|\$[^$]*\$|@[\w-]+", re.DOTALL)
PLAIN_WORDS = re.compile(r"[A-Za-z]+(?:,? [A-Za-z]+){4,}")


@pytest.mark.parametrize("name", PAGES)
def test_a_page_is_sound_on_a_phone(chromium, name):
    assert find_faults(chromium, BOOK / name) == []


@pytest.mark.parametrize("name", [n if n in INTERACTIVE_PAGES else mark_long(n) for n in PAGES])
def test_a_page_is_sound_in_firefox(firefox, name):
    assert find_faults(firefox, BOOK / name) == []


@pytest.mark.parametrize("name", PAGES)
def test_an_instructors_page_is_sound_on_a_phone(chromium, name):
    assert find_faults(chromium, INSTRUCTOR / name) == []


@long_in_firefox
@pytest.mark.parametrize(
    "path",
    [*(BOOK / deck for deck in DECKS), INSTRUCTOR / "chapters/instructor-guide.html"],
    ids=lambda path: path.stem,
)
def test_teaching_material_is_sound(either, path):
    assert find_faults(either, path, width=1280) == []


def test_the_inspection_finds_each_kind_of_fault(either, tmp_path):
    (tmp_path / "bad.html").write_text(
        "<script>missing()</script><img src='http://localhost:8009/a.png'><a href='#nowhere'>"
        "{python} x, np.float64(1), ?@fig-a, \\sigma</a><div style='width: 900px'>.</div>"
        "<main><pre style='overflow: auto; width: 9px'>a long line</pre></main>"
    )
    kinds = {fault.split(":")[0] for fault in find_faults(either, tmp_path / "bad.html")}
    assert kinds >= {
        "script error", "outside request", "leftover", "raw TeX", "broken link",
        "image without alt text", "wider than the screen", "cut off with no cue",
    }  # fmt: skip


@pytest.mark.parametrize("name", source.chapters())
def test_a_notebook_reads_cleanly(name):
    notebook = nbformat.read(BOOK / "notebooks" / f"{name}.ipynb", as_version=4)
    nbformat.validate(notebook)
    text = re.sub(r"```.*?```|\$\$.*?\$\$", "", shown_text(notebook), flags=re.DOTALL)
    assert not LEFTOVERS.search(text)
    assert not re.search(r"\{#|\{=html\}|(?<![\w\\])@[a-z]+\d{4}|Warning", text)
    assert str(ROOT) not in json.dumps(notebook)
    blocks, cells = source.read(name).blocks, [c for c in notebook.cells if "block" in c.metadata]
    unseen = [c for c in cells if blocks[c.metadata.block].options.get("include") is False]
    assert not any(cell.outputs for cell in unseen)
    assert find_numbered_items(text) == find_numbered_items(
        (BOOK / "chapters" / f"{name}.html").read_text()
    )
    assert not re.search(r"\b(slider|picker|dial by hand)\b", text)


def letters(text):
    return re.sub(r"[^a-zA-Z]", "", text)


def solution_phrases(name):
    """From each passage of a solution, its longest run of plain words that no student is shown."""
    public = letters(
        " ".join(b.text for n in source.pages() for b in source.read(n).blocks if not b.is_solution)
    )
    phrases = []
    for block in source.read(name).blocks:
        if block.is_solution and not block.is_code:
            runs = PLAIN_WORDS.findall(NOT_PROSE.sub("|", block.text))
            private = [run for run in map(letters, runs) if run not in public]
            phrases += sorted(private, key=len)[-1:]
    return phrases


@pytest.mark.parametrize("name", WITH_EXERCISES)
def test_solutions_reach_the_instructor_alone(name):
    chapter, phrases = source.read(name), solution_phrases(name)
    exercises = chapter.text.count("{#exr-")
    assert 4 <= exercises <= 6
    assert chapter.text.count(source.SOLUTION) == exercises
    assert phrases

    def cells(edition):
        (path,) = (edition / "notebooks").glob(f"{name}{'-key' * (edition == INSTRUCTOR)}.ipynb")
        return nbformat.read(path, 4).cells

    def texts(edition):
        html = (edition / "chapters" / f"{name}.html").read_text()
        yield letters(unescape(re.sub("<[^>]+>", "", html)))
        yield letters("".join(cell.source for cell in cells(edition)))

    assert [p for text in texts(INSTRUCTOR) for p in phrases if p not in text] == []
    search = letters((BOOK / "site_libs/search-index.js").read_text())
    with ZipFile(BOOK / source.wheel()) as wheel:
        packed = letters(wheel.read(f"analysis/_source/chapters/{name}.qmd").decode())
    assert [p for text in (*texts(BOOK), search, packed) for p in phrases if p in text] == []
    positions = [cell.metadata.block for cell in cells(BOOK) if "block" in cell.metadata]
    assert not any(chapter.blocks[position].is_solution for position in positions)
    assert all(text.count("SolutiontoExercise") == exercises for text in texts(INSTRUCTOR))


@pytest.mark.parametrize("deck", DECKS)
def test_the_speakers_notes_reach_the_instructor_alone(deck):
    written = (CHAPTERS / deck).with_suffix(".qmd")
    notes = re.findall(r"::: \{\.notes\}\n(.+?)\n:::", written.read_text(), re.DOTALL)
    phrases = [letters(max(PLAIN_WORDS.findall(note), key=len)) for note in notes]
    with ZipFile(BOOK / source.wheel()) as wheel:
        packed = wheel.read(f"analysis/_source/chapters/slides/{written.name}").decode()
    public, private = letters((BOOK / deck).read_text() + packed), (INSTRUCTOR / deck).read_text()
    assert phrases
    assert [phrase for phrase in phrases if phrase in public] == []
    assert private.count('class="notes"') == len(notes)


@pytest.mark.parametrize("name", SCORECARD.chapter.unique())
def test_the_scorecard_quotes_the_run_that_a_chapter_shows(name):
    def notebook_of(chapter):
        return nbformat.read(BOOK / "notebooks" / f"{chapter}.ipynb", 4)

    results, rows = report(notebook_of(name))["results"], SCORECARD
    lines = shown_text(notebook_of("scorecard")).splitlines()
    for row in rows[rows.chapter == name].itertuples():
        ours = prose.num(results[row.id], scorecard.decimals(row.published))
        own = [line for line in lines if line.startswith(f"| {prose.text(row.quantity)} |")]
        assert prose.text(ours) in [line.split(" | ")[2] for line in own], row.id
    page = (BOOK / "chapters/scorecard.html").read_text()
    assert len(re.findall(rf'<td[^>]*><a href="{name}\.html', page)) == sum(rows.chapter == name)


def test_the_pdf_has_every_chapter_and_no_solution():
    from pypdf import PdfReader

    pages = [page.extract_text() for page in PdfReader(BOOK / "borrowing-strength.pdf").pages]
    text = " ".join(pages)
    squeezed = letters(text)
    assert all(letters(source.read(name).title) in squeezed for name in source.pages())
    contents = squeezed[: squeezed.index("Peoplecomeingroups")]
    last_part = next(page for page in pages[10:] if "Fromplacestopeople" in letters(page))
    assert "Referencesandappendices" in contents
    assert "References" not in last_part
    assert not re.search(r"\bSolution\b(?!\s+to\s+the\s+Ecol)|\{python\}|\?@", text)
    assert [p for name in WITH_EXERCISES for p in solution_phrases(name) if p in squeezed] == []
    assert not re.search(r"\b(slider|picker|dial by hand)\b", text)


@pytest.mark.parametrize("name", ["your-data", "your-areas"])
def test_a_report_is_an_appendix_at_a_chapters_address(name):
    html = (BOOK / "chapters" / f"{name}.html").read_text()
    assert "Appendix" in re.search(r"<title>(.*?)</title>", html)[1]
