"""The commands in the README and the docs. Each runs once, and tests share its output."""

import csv
import json
import os
import shlex
import shutil
import signal
import subprocess
from functools import cache

import documentation
import pandas as pd
import pytest
from pages import find_faults, find_numbered_items
from runs import BIN, assert_about_state, command, results, shown_text, snapshot

from analysis import fit
from analysis.book import expected, source
from analysis.paths import EXPECTED, ROOT

pytestmark = pytest.mark.book
# The start of each documented command that a test below runs.
PREFIXES = {
    "parameters": "compendium parameters",
    "notebooks": "compendium notebooks nb",
    "student notebooks": "compendium notebooks notebooks",
    "radon": "compendium run radon",
    "first-model": "compendium run first-model",
    "sweep": "compendium run prediction --sweep",
    "pupils": "compendium run your-data -p data pupils.xlsx",
    "herds": "compendium run your-data --out herds",
    "precincts": "compendium run your-areas",
    "new chapter": "compendium run eda",
    "check": "compendium check eda",
    "help": "papermill --help-notebook",
    "papermill": "papermill nb/radon.ipynb",
}


def list_commands():
    """Return the distinct documented commands, except the one that `make book` has run."""
    text = "".join(documentation.read_code(page, "sh") for page in documentation.PAGES)
    text = text.replace("\\\n", " ").replace(" NAME ", " eda ")
    text = text.replace(" --accept", "")  # a test must not rewrite the expected results
    lines = {shlex.join(shlex.split(line, comments=True)) for line in text.splitlines()}
    commands = {line for line in lines if line.startswith(("compendium ", "papermill "))}
    return commands - {"compendium book"}


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("documented")
    documentation.write_input_files(directory)
    return directory


@pytest.fixture(scope="module")
def run_documented(directory):
    """A function that runs the command under a key of `PREFIXES` once, and returns its stdout."""

    @cache
    def run_documented(key):
        (line,) = [line for line in list_commands() if line.startswith(PREFIXES[key])]
        expected_files = snapshot(EXPECTED)
        environment = os.environ | {"TQDM_DISABLE": "1"}  # or papermill saves the progress bars
        process = command(*shlex.split(line), cwd=directory, env=environment)
        assert process.returncode == 0, process.stderr
        assert snapshot(EXPECTED) == expected_files
        return process.stdout

    return run_documented


@pytest.fixture
def pennsylvania(run_documented, directory):
    run_documented("radon")
    return directory / "pennsylvania"


def test_every_documented_command_has_a_test():
    prefixes = tuple(PREFIXES.values())
    assert [line for line in list_commands() if not line.startswith(prefixes)] == []


def test_parameters_and_notebooks_cover_every_chapter(run_documented, directory):
    listing = run_documented("parameters")
    assert all(f"{name}: {source.read(name).title}" in listing for name in source.chapters())
    for key, output in {"notebooks": "nb", "student notebooks": "notebooks"}.items():
        run_documented(key)
        written = {path.stem for path in (directory / output).glob("*.ipynb")}
        assert written == set(source.chapters())
    assert "The state to analyse" in run_documented("help")


def test_a_rerun_is_about_its_state_and_matches_lme4(pennsylvania):
    report = results(pennsylvania)
    assert {"format", "chapter", "parameters", "versions", "results"} <= set(report)
    assert report["parameters"]["state"] == "PA"
    assert report["results"]["homes"] == 2370
    assert report["results"]["basement"] == pytest.approx(0.794, abs=0.01)
    assert report["results"]["basement_sd"] == pytest.approx(0.075, abs=0.005)
    assert_about_state(shown_text(pennsylvania / "radon.ipynb"), "PA")


def test_a_rerun_is_one_sound_file(chromium, pennsylvania):
    assert find_faults(chromium, pennsylvania / "radon.html") == []
    html = (pennsylvania / "radon.html").read_text()
    assert "state PA</title>" in html
    assert "compendium run radon -p state PA --out DIR" in html
    book_html = (ROOT / "_book/chapters/radon.html").read_text()
    assert find_numbered_items(html) <= find_numbered_items(book_html)
    assert "Exercise 2.1" in find_numbered_items(html)


def test_stock_papermill_and_the_command_line_agree(run_documented, directory, pennsylvania):
    run_documented("notebooks")
    run_documented("papermill")
    _, stock_text = shown_text(directory / "out.ipynb").split("\n", 1)
    title, our_text = shown_text(pennsylvania / "radon.ipynb").split("\n", 1)
    assert stock_text == our_text
    assert title.endswith("state PA")


def test_a_failed_or_interrupted_run_leaves_earlier_output_whole(pennsylvania, tmp_path):
    output_directory = shutil.copytree(pennsylvania, tmp_path / "out")
    (output_directory / "notes.txt").write_text("mine")
    before = snapshot(output_directory)
    arguments = ["run", "radon", "--out", output_directory]

    failed = command("compendium", *arguments, "-p", "prior", "atlantis")
    assert failed.returncode != 0
    assert "atlantis" in failed.stderr
    assert "Traceback" not in failed.stderr

    environment = {name: value for name, value in os.environ.items() if name != "TQDM_DISABLE"}
    line = [BIN / "compendium", *arguments]
    with subprocess.Popen(line, stderr=subprocess.PIPE, env=environment) as process:
        process.stderr.read(1)  # the progress bar appears when the run has started
        process.send_signal(signal.SIGTERM)
        assert process.wait(60) == 130
    assert snapshot(output_directory) == before


@pytest.mark.long
def test_the_prefaces_rerun_is_about_its_state(run_documented, directory):
    run_documented("first-model")
    assert_about_state(shown_text(directory / "first-model-pa/first-model.ipynb"), "PA")


def test_a_sweep_collects_one_row_for_each_value(run_documented, directory):
    run_documented("sweep")
    with (directory / "states/sweep.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert [row["state"] for row in rows] == ["AZ", "ND"]
    for row in rows:
        output_directory = directory / f"states/state={row['state']}"
        rmse = results(output_directory)["results"]["house_rmse.multilevel"]
        assert float(row["house_rmse.multilevel"]) == rmse
        assert_about_state(shown_text(output_directory / "prediction.ipynb"), row["state"])


@pytest.mark.parametrize(
    ("key", "formula", "data", "options"),
    [
        ("pupils", "score ~ hours + (1 | school)", documentation.PUPILS, {}),
        (
            "herds",
            "sick ~ C(period) + (1 | herd)",
            documentation.HERDS,
            {"family": "binomial", "trials": "size"},
        ),
    ],
    ids=["pupils", "herds"],
)
def test_a_report_agrees_with_maximum_likelihood(
    run_documented, directory, key, formula, data, options
):
    run_documented(key)
    assert results(directory / key)["results"]["rows"] == len(data)
    reference = fit(formula, data, method="ml", **options).summary().dropna(subset="sd")
    coefficients = pd.read_csv(directory / key / "coefficients.csv", index_col=0)
    errors = (coefficients.estimate[reference.index] - reference.estimate) / reference.sd
    assert errors.abs().max() < 0.25


def test_renamed_columns_give_the_books_results_for_the_same_areas(run_documented, directory):
    run_documented("precincts")
    actual, stored = results(directory / "areas-report")["results"], expected.read("your-areas")
    for name in ("areas", "bounds.risk_exposed.upper", "goodman.risk_exposed.estimate"):
        assert actual[name] == pytest.approx(stored[name]["value"], rel=1e-6)
    name = "hybrid.log_odds_ratio.estimate"  # the command also states the design
    assert actual[name] == pytest.approx(stored[name]["value"], abs=0.05)


def test_an_authors_trial_run_gives_the_expected_results(run_documented, directory):
    run_documented("new chapter")
    assert "Solution to Exercise" in (directory / "try/eda-key.html").read_text()
    assert expected.differences(json.loads((directory / "try/results.json").read_text())) == []
    assert f"All {len(expected.read('eda'))} results are as expected" in run_documented("check")
