"""A cache entry is reused until an input that it depends on changes, or it is damaged."""

import os
import shutil

import pytest

from analysis.book import cache, dependencies, execute, notebook, plain, source
from analysis.book.dependencies import Dependencies

CHAPTER = source.read("radon")
IMPORTED_MODULES = ["datasets.py", "figures/radon.py"]


@pytest.fixture
def root(tmp_path, monkeypatch):
    """A copy of the sources, which `Dependencies` reads in place of the checkout's."""
    for name in ("PACKAGE", "CHAPTERS", "DATA"):
        original = getattr(dependencies, name)
        ignored = shutil.ignore_patterns("__pycache__", "katex")
        copy = shutil.copytree(original, tmp_path / original.name, ignore=ignored)
        monkeypatch.setattr(dependencies, name, copy)
    monkeypatch.setattr(dependencies, "EXPECTED", tmp_path / "data/expected")
    return tmp_path


def compute_key(chapter=CHAPTER, modules=IMPORTED_MODULES, extra_input=""):
    return Dependencies(chapter, extra_input).compute_key(modules)


def append_line(path):
    with path.open("a") as file:
        file.write("\n")


@pytest.mark.parametrize(
    ("file", "is_dependency"),
    [
        ("analysis/figures/radon.py", True),
        ("analysis/book/execute.py", True),
        ("data/raw/srrs2.dat", True),
        ("data/added.csv", True),
        ("analysis/figures/counts.py", False),
        ("analysis/book/slides.py", False),
        ("chapters/assets/pooling.js", False),
        ("data/README.md", False),
        ("data/expected/radon.json", False),
    ],
)
def test_the_key_changes_only_with_a_dependency(root, file, is_dependency):
    before = compute_key()
    append_line(root / file)
    assert (compute_key() != before) == is_dependency


def test_an_interactive_figure_depends_on_its_script(root):
    modules = ["figures/interactive.py"]
    before = compute_key(modules=modules)
    append_line(root / "chapters/assets/pooling.js")
    assert compute_key(modules=modules) != before


def test_deleting_an_imported_module_changes_the_key(root):
    before = compute_key()
    (root / "analysis/figures/radon.py").unlink()
    assert compute_key() != before


def test_an_edit_during_a_run_leaves_its_entry_stale(root):
    snapshot = Dependencies(CHAPTER)
    append_line(root / "analysis/figures/radon.py")
    assert snapshot.compute_key(IMPORTED_MODULES) != compute_key()


def test_the_source_the_extra_input_and_the_libraries_change_the_key(monkeypatch):
    edited = source.parse("radon", CHAPTER.text + ".")
    keys = {compute_key(), compute_key(edited), compute_key(extra_input="1")}
    monkeypatch.setattr(dependencies, "list_libraries", lambda: ["numpy==0"])
    assert len(keys | {compute_key()}) == 4


@pytest.mark.parametrize(("label", "is_cited"), [("sec-first-model", True), ("sec-eda", False)])
def test_another_chapters_title_matters_only_if_it_is_cited(monkeypatch, label, is_cited):
    before = compute_key()
    titles = plain.section_titles() | {label: "the chapter “Renamed”"}
    monkeypatch.setattr(plain, "section_titles", lambda: titles)
    assert (compute_key() != before) == is_cited


@pytest.mark.book
@pytest.mark.parametrize(
    ("chapter", "imported", "not_imported"),
    [
        ("radon", "multilevel/fitting.py", "figures/counts.py"),
        ("your-areas", "ecological/combined.py", "multilevel/nuts.py"),
        ("computation", "multilevel/model.py", "figures/radon.py"),  # it prints that model
    ],
)
def test_the_books_runs_list_the_modules_that_they_use(chapter, imported, not_imported):
    modules = notebook.get_modules(execute.load(execute.latest(chapter)))
    assert imported in modules
    assert not_imported not in modules


@pytest.mark.parametrize("damage", [lambda path: path.write_text("x"), os.remove])
def test_an_entry_is_reused_unless_it_is_damaged_or_stale(damage, monkeypatch, tmp_path, capsys):
    written = []

    def get_entry(digit):
        def write_content(directory):
            written.append(digit)
            (directory / "file").write_text(digit)

        return cache.find_or_create_entry("a", lambda _: digit * 20, write_content, "made")

    monkeypatch.setattr(cache, "CACHE", tmp_path)
    (tmp_path / "a.mine").mkdir()
    get_entry("1")
    damage(get_entry("1") / "file")
    assert (get_entry("1") / "file").read_text() == "1"
    assert "is damaged" in capsys.readouterr().err
    get_entry("2")
    assert written == ["1", "1", "2"]
    assert {path.name for path in tmp_path.iterdir()} == {"a.mine", "a." + "2" * 20}
