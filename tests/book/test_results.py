"""The chapters' results: against independent values, under other seeds, and for other states."""

import re
import subprocess
import tomllib
from pathlib import Path

import in_view
import pytest
from marks import mark_long
from runs import BIN, assert_about_state, shown_text

from analysis import datasets
from analysis.book import execute, expected, notebook, parameters, scorecard, source
from analysis.book.chapter import MONTE_CARLO_ERRORS

INDEPENDENT = tomllib.loads((Path(__file__).parents[1] / "independent.toml").read_text())
SEEDED = [
    name
    for name in source.chapters()
    if "seed" in parameters.declared(source.read(name).parameter_cell)
]
BY_STATE = ["first-model", "radon", "prediction", "checking", "contextual-effects"]
OTHER_STATES = sorted(set(datasets.RADON_STATES) - {"MN"})
QUICK_RESEEDED_CHAPTER = "contextual-effects"


def assert_matches_independent(chapter, results):
    for name, (value, tolerance) in INDEPENDENT.get(chapter, {}).items():
        assert results[name] == pytest.approx(value, abs=tolerance), name


@pytest.mark.parametrize("chapter", INDEPENDENT)
def test_expected_results_match_independent_values(chapter):
    assert_matches_independent(chapter, {k: v["value"] for k, v in expected.read(chapter).items()})


@pytest.mark.book
@pytest.mark.parametrize(
    "chapter",
    [name if name == QUICK_RESEEDED_CHAPTER else mark_long(name) for name in SEEDED],
)
def test_results_hold_under_another_seed(chapter, tmp_path):
    executed = execute.run(source.read(chapter), {"seed": 20270102}, tmp_path, solutions=True)
    report = notebook.report(executed)
    assert not (moved := expected.differences(report)), expected.as_table(moved)
    assert_matches_independent(chapter, report["results"])


@pytest.mark.book
@pytest.mark.long  # the documented commands rerun two of these chapters under `make test-book`
@pytest.mark.parametrize("state", OTHER_STATES)
@pytest.mark.parametrize("chapter", BY_STATE)
def test_a_rerun_is_about_its_own_state_alone(chapter, state, tmp_path):
    executed = execute.run(source.read(chapter), {"state": state}, tmp_path, solutions=True)
    assert_about_state(shown_text(executed), state)
    assert notebook.report(executed)["parameters"]["state"] == state


@pytest.mark.book
@pytest.mark.long
@pytest.mark.parametrize("variant", [1, 2, 3])
@pytest.mark.parametrize(
    "chapter", [n for n in SEEDED if "variant" in source.read(n).parameter_cell]
)
def test_a_variant_has_answers_and_no_published_value(chapter, variant, tmp_path):
    executed = execute.run(source.read(chapter), {"variant": variant}, tmp_path, solutions=True)
    assert notebook.answers(executed)
    assert not re.search(r"Published|\bnan\b", shown_text(executed))


@pytest.mark.parametrize(
    "chapter", sorted(set(source.chapters()) - {"scorecard", "your-data", "your-areas"})
)
def test_the_cells_in_view_need_no_hidden_one(chapter):
    code = "\n".join(block.text for block in in_view.cells(chapter))
    line = [BIN / "ruff", "check", "--isolated", "--select", "F821", "-"]
    done = subprocess.run(line, input=code, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


def test_results_that_move_vanish_or_appear_are_all_reported(tmp_path):
    stored = {"steady": 1.0, "moves": 2.0, "vanishes": 3}
    tolerances = dict.fromkeys(stored, MONTE_CARLO_ERRORS * 0.01)
    expected.accept({"chapter": "c", "results": stored, "tolerances": tolerances}, tmp_path)
    found = {"steady": 1.05, "moves": 2.07, "appears": 0.0}
    moved = expected.differences(
        {"chapter": "c", "results": found, "tolerances": dict.fromkeys(found, 9)}, tmp_path
    )
    assert [line.split()[1:] for line in expected.as_table(moved).splitlines()[1:]] == [
        ["moves", "2", "2.07", "0.06", "moved"],
        ["vanishes", "3", "-", "0.06", "gone"],
        ["appears", "-", "0", "-", "new"],
    ]


@pytest.mark.parametrize(
    ("published", "ours", "verdict"),
    [
        ("0.40", 0.4048, "Agrees"),
        ("0.40", 0.411, "Close"),
        ("0.4", 0.44, "Agrees"),
        ("0.06", 0.069, "Differs"),
    ],
)
def test_the_verdict_follows_the_printed_digits(published, ours, verdict):
    assert scorecard.verdict(published, ours) == verdict


def test_every_difference_from_a_paper_has_its_reason():
    rows = scorecard.scorecard()
    assert rows[(rows.verdict == scorecard.DIFFERS) & (rows.note == "")].id.tolist() == []
    assert not rows.duplicated(["chapter", "id", "where", "quantity"]).any()
