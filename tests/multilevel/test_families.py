"""Each family's NumPy methods against the NumPyro distribution that defines it."""

import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from analysis.multilevel.families import FAMILIES
from analysis.multilevel.rows import Rows

ROW_COUNT = 20
pytestmark = pytest.mark.parametrize("family", FAMILIES.values(), ids=FAMILIES)
quick = settings(derandomize=True, deadline=None, max_examples=15)
# The negative binomial switches to Stirling's series where sigma is under 0.032.
cases = given(seed=st.integers(0, 1000), sigma=st.sampled_from([0.01, 0.03, 0.04, 0.5, 3.0]))


@pytest.fixture(autouse=True, scope="module")
def double_precision():
    with jax.enable_x64():
        yield


def create_rows(y, trials):
    return Rows(np.ones((len(y), 1)), (), (), (), np.zeros(len(y)), y, trials)


def simulate_rows(family, seed, sigma):
    """Return rows, and a linear predictor that differs from the one that generated them."""
    rng = np.random.default_rng(seed)
    trials = rng.integers(1, 200 if family.has_trials else 2, ROW_COUNT).astype(float)
    true_eta = rng.uniform(-8, 8, ROW_COUNT)
    y = family.simulate(true_eta, trials, np.array(sigma), rng).astype(float)
    return create_rows(y, trials), true_eta + rng.normal(size=ROW_COUNT)


def compute_derivatives(family, eta, rows, sigma):
    """Return the score and the weight, by automatic differentiation of NumPyro's log density."""

    def compute_log_likelihood(eta):
        return family.distribution(eta, rows, sigma).log_prob(rows.y).sum()

    # The rows are independent, so the Hessian's product with a vector of ones is its diagonal.
    score, curvature = jax.jvp(jax.grad(compute_log_likelihood), [eta], [np.ones_like(eta)])
    return np.asarray(score), -np.asarray(curvature)


@quick
@cases
def test_the_log_likelihood_matches_numpyro(family, seed, sigma):
    rows, eta = simulate_rows(family, seed, sigma)
    actual = family.kernel(eta, rows, np.array(sigma)) + family.constant(rows, np.array(sigma))
    expected = family.distribution(eta, rows, sigma).log_prob(rows.y)
    np.testing.assert_allclose(actual, expected, rtol=1e-9, atol=1e-8)


@quick
@cases
def test_the_score_and_the_weight_match_automatic_differentiation(family, seed, sigma):
    rows, eta = simulate_rows(family, seed, sigma)
    score, weight = family.slopes(eta, rows, np.array(sigma))
    expected_score, expected_weight = compute_derivatives(family, eta, rows, sigma)
    np.testing.assert_allclose(score, expected_score, rtol=1e-9, atol=1e-9)
    np.testing.assert_allclose(weight, expected_weight, rtol=1e-9, atol=1e-9)


def test_the_mean_and_the_simulated_outcomes_match_numpyros_moments(family):
    draw_count, sigma = 100_000, np.array(0.6)
    eta = np.array([-2.0, 0.3, 2.5])
    trials = np.full(3, 7.0 if family.has_trials else 1.0)
    distribution = family.distribution(eta, create_rows(np.zeros(3), trials), sigma)
    np.testing.assert_allclose(trials * family.mean(eta), distribution.mean, rtol=1e-12)

    draws = family.simulate(np.tile(eta, (draw_count, 1)), trials, sigma, np.random.default_rng(0))
    squares = (draws - np.asarray(distribution.mean)) ** 2
    for values, expected in [(draws, distribution.mean), (squares, distribution.variance)]:
        standard_error = values.std(0) / np.sqrt(draw_count)
        assert (np.abs(values.mean(0) - expected) < 4 * standard_error).all()
