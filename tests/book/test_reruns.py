"""The command line and stock papermill, as a reader uses them."""

import csv
import json
import re
import signal

import pytest
from marks import mark_long
from runs import command, compendium, results, shown_text

from analysis.book import build, cli, parameters, publish, quarto, source
from analysis.paths import EXPECTED

BAD_PARAMETERS = [
    (("stat", "PA"), "Did you mean 'state'"),
    (("state", "TX"), "AZ, IN, MA, MN, MO, ND, PA"),
    (("draws", "many"), "draws must be a whole number from 1000 to 100000"),
    (("seed", "1.5"), "seed must be a whole number"),
    (("seed", "nan"), "seed must be a whole number"),
    (("seed", "True"), "seed must be a whole number"),
]


@pytest.fixture(scope="module")
def notebooks(tmp_path_factory):
    folder = tmp_path_factory.mktemp("notebooks")
    compendium("notebooks", folder)
    return folder


@pytest.mark.parametrize(("given", "message"), BAD_PARAMETERS)
def test_a_bad_parameter_stops_the_command_line(given, message, tmp_path):
    done = command("compendium", "run", "radon", "-p", *given, "--out", tmp_path / "out")
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert message in done.stderr
    assert not (tmp_path / "out").exists()


@pytest.mark.book
@pytest.mark.parametrize(
    ("given", "message"), [*BAD_PARAMETERS[:2], *(mark_long(*case) for case in BAD_PARAMETERS[2:])]
)
def test_a_bad_parameter_stops_stock_papermill(given, message, notebooks, tmp_path):
    done = command("papermill", notebooks / "radon.ipynb", "out.ipynb", "-p", *given, cwd=tmp_path)
    assert done.returncode != 0
    assert message in done.stderr


def test_an_unknown_chapter_lists_the_chapters(tmp_path):
    assert "Did you mean 'radon'" in command("compendium", "run", "radn", "--out", tmp_path).stderr


@pytest.mark.parametrize("chapter", source.chapters())
def test_papermill_lists_every_parameter_with_its_help(chapter, notebooks):
    import papermill

    listed = papermill.inspect_notebook(str(notebooks / f"{chapter}.ipynb"))
    declared = parameters.declared(source.read(chapter).parameter_cell)
    assert list(listed) == list(declared)
    assert all(listed[name]["help"].startswith(declared[name].help) for name in declared)


@pytest.mark.book
def test_a_sweep_of_variants_gives_each_student_a_key_with_other_answers(tmp_path):
    compendium("run", "eda", "--sweep", "variant", 1, 2, "--solutions", "--out", tmp_path)
    with (tmp_path / "sweep.csv").open() as file:
        one, other = csv.DictReader(file)
    assert [name for name in one if name.startswith("exercise.8.") and one[name] != other[name]]
    folder = tmp_path / "variant=2"
    assert {path.stem for path in folder.iterdir()} == {"eda-key", "results"}
    assert "<title>Answer key." in (folder / "eda-key.html").read_text()
    text = shown_text(folder / "eda-key.ipynb")
    assert "variant 2" in text.splitlines()[0]
    commands = re.findall(r"compendium run eda [^`]*", text)
    assert commands
    assert all("-p variant 2" in line for line in commands)
    assert not any(name.startswith("exercise") for name in results(folder)["results"])


@pytest.mark.parametrize("work", [["book"], ["run", "radon"]])
def test_an_old_quarto_is_refused_by_name(work, monkeypatch, tmp_path, capsys):
    (old := tmp_path / "quarto").write_text("#!/bin/sh\necho 1.4.557\n")
    old.chmod(0o755)
    monkeypatch.setattr(quarto, "find", lambda: str(old))
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    assert cli.main([*work, "--out", str(tmp_path / "out")]) == 1
    assert "Quarto 1.4.557, and the book needs 1.9" in capsys.readouterr().err


def test_an_edited_notebook_is_not_overwritten(tmp_path):
    build.notebooks(tmp_path, force=False)
    build.notebooks(tmp_path, force=False)
    (tmp_path / "radon.ipynb").write_text("my work")
    assert "has been edited" in command("compendium", "notebooks", tmp_path).stderr
    assert (tmp_path / "radon.ipynb").read_text() == "my work"
    compendium("notebooks", tmp_path, "--force")
    assert json.loads((tmp_path / "radon.ipynb").read_text())["cells"]


@pytest.mark.parametrize("out", [publish.BOOK / "chapters", EXPECTED])
def test_a_rerun_cannot_write_into_the_book_or_its_sources(out):
    done = command("compendium", "run", "radon", "--out", out, "--force")
    assert done.returncode == 2
    assert str(out) in done.stderr
