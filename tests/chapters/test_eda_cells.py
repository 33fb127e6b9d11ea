"""The cells of `eda`, against closed forms and simulation."""

from types import SimpleNamespace

import in_view
import numpy as np
import pandas as pd
import pytest
from scipy import stats

from analysis.census import CELLS

pytestmark = pytest.mark.book


@pytest.fixture(scope="module")
def eda():
    return SimpleNamespace(**in_view.run("eda", survey_size=100_000))


def test_analysis_1_is_a_ratio_of_geometric_means(eda):
    rows = eda.rows
    odds = rows.ill / (rows.people - rows.ill)
    cells = [odds[(rows.jim_crow == x) & (rows.race == race)] for x, race in CELLS]
    assert np.allclose(eda.ratios, [stats.gmean(cell) / stats.gmean(cells[0]) for cell in cells])
    assert np.allclose(eda.sds, [np.log(stats.gstd(cell)) for cell in cells])


def test_the_interval_for_a_ratio_of_spreads_is_that_of_a_simulated_pivot(eda):
    normal = np.random.default_rng(0).standard_normal((40_000, 49))
    pivot = normal[:, :22].std(1, ddof=1) / normal[:, 22:].std(1, ddof=1)
    limits = eda.spread.ratio.nbw / np.quantile(pivot, [0.975, 0.025])
    assert np.allclose(eda.spread.loc["nbw", ["lower", "upper"]], limits, rtol=0.01)


def test_divisions_explain_the_chance_share_of_pure_noise(eda):
    block = eda.blocks.ngroup().to_numpy()
    noise = pd.DataFrame(np.random.default_rng(0).standard_normal((49, 400)), eda.wide.index)
    scores = eda.standardise(noise)
    shares = (scores.groupby(block).transform("mean") ** 2).sum() / (scores**2).sum()
    assert shares.mean() == pytest.approx(eda.by_chance, abs=0.015)


def test_working_back_from_a_percentage_gives_round_endings(eda):
    mississippi = (eda.rows.code == "MS") & (eda.rows.race == "nbw")
    assert eda.rebuilt.people[mississippi].item() == round(20_070 / 0.027) == 743_333


def test_a_huge_survey_gives_the_census_effects_under_either_assumption(eda):
    truth = (eda.wide - eda.wide.groupby("jim_crow").transform("mean")).droplevel("jim_crow")
    for found in (eda.correlated, eda.independent):
        assert (found["race[black]"] - truth.black).abs().max() < 0.1
