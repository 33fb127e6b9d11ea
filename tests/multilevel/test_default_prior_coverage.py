"""Coverage of 95% intervals under the default prior, for predictors on which others fail."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit

from analysis import fit, priors

ROW_COUNT, GROUP_COUNT = 300, 12
KINDS = ["skewed", "mostly zero", "strong", "rare", "separated"]
MIN_COVERAGE = 0.9


def simulate_predictor(kind, rng):
    """Return a predictor, the true intercept and the predictor's true coefficient."""
    index = np.arange(ROW_COUNT)
    return {
        "skewed": (np.exp(rng.normal(0, 2.5, ROW_COUNT)), -1.5, 1),
        "mostly zero": (np.where(index % 8, 0, np.exp(rng.normal(2, 1.5, ROW_COUNT))), -1, 0.2),
        "strong": (rng.normal(size=ROW_COUNT), 0, 5),
        "rare": (index < 5, -2.5, 0),
        "separated": (index < 20, 0, 5),
    }[kind]


def count_covered(kind, replicate_count, create_prior=lambda x: "default"):
    rng = np.random.default_rng(0)
    covered_count = 0
    for _ in range(replicate_count):
        x, intercept, slope = simulate_predictor(kind, rng)
        group = rng.integers(GROUP_COUNT, size=ROW_COUNT)
        effects = rng.normal(0, 0.5, GROUP_COUNT)
        y = rng.binomial(1, expit(intercept + slope * x + effects[group]))
        frame = pd.DataFrame({"x": x, "g": group, "y": y})
        options = {"family": "binomial", "method": "laplace", "draws": 1000}
        interval = (
            fit("y ~ x + (1 | g)", frame, prior=create_prior(x), **options).summary().loc["x"]
        )
        covered_count += int(interval.lower < slope < interval.upper)
    return covered_count


def compute_coverage_interval(covered_count, replicate_count):
    """Return the exact 98% confidence interval, so that each limit is a test at the 1% level."""
    return stats.binomtest(covered_count, replicate_count).proportion_ci(0.98)


def create_sd_scaled_prior(x):
    """A common default, which overshrinks a skewed predictor because its SD is so large."""
    return priors.Prior(priors.Normal(0, [2.5, 2.5 / x.std()]))


@pytest.mark.parametrize("kind", KINDS)
def test_coverage_is_not_grossly_low(kind):
    assert compute_coverage_interval(count_covered(kind, 10), 10).high > MIN_COVERAGE


def test_a_prior_scaled_by_the_predictors_sd_is_rejected():
    covered_count = count_covered("skewed", 10, create_sd_scaled_prior)
    assert compute_coverage_interval(covered_count, 10).high < MIN_COVERAGE


@pytest.mark.long
@pytest.mark.parametrize("kind", KINDS)
def test_coverage_is_significantly_above_the_minimum(kind):
    """It passes only on evidence for the prior: at least 922 intervals of 1,000 must cover."""
    assert compute_coverage_interval(count_covered(kind, 1000), 1000).low > MIN_COVERAGE


@pytest.mark.long
def test_a_prior_of_a_quarter_the_width_is_rejected():
    """It covers only a few points less than the minimum, and must fail the same check."""
    covered_count = count_covered("separated", 1000, lambda x: priors.Prior(width=0.25))
    assert compute_coverage_interval(covered_count, 1000).low < MIN_COVERAGE
