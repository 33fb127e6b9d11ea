"""The cells of `interpretation`, against closed forms, brute force and known truth."""

from types import SimpleNamespace

import in_view
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, stats
from scipy.special import expit, logit, logsumexp

from analysis import census

pytestmark = pytest.mark.book
quick = settings(derandomize=True, deadline=None, max_examples=40)


@pytest.fixture(scope="module")
def meaning():
    return SimpleNamespace(**in_view.run("interpretation", replicates=50, seed=5))


def test_the_written_model_and_its_shorthand_have_one_posterior(meaning):
    for k, model in meaning.models.items():
        written = meaning.means[k], meaning.sds[k]
        for ours, theirs in zip(
            written, meaning.by_cell(census.as_sites(model.draws)), strict=True
        ):
            assert ((ours.mean() - theirs.mean()).abs() < 0.15 * ours.std()).all()
            assert np.allclose(ours.std(), theirs.std(), rtol=0.15)


@quick
@given(mean=st.floats(-9, 5), sd=st.floats(0, 2))
def test_averaged_log_odds_match_adaptive_integration_and_move_towards_zero(meaning, mean, sd):
    risk = integrate.quad(lambda u: expit(mean + sd * u) * stats.norm.pdf(u), -12, 12)[0]
    found = meaning.averaged_log_odds(mean, sd)
    assert found == pytest.approx(logit(risk), abs=1e-4)
    assert abs(found) <= abs(mean) + 1e-9


def test_standard_errors_match_the_t_tests_and_redrawn_counts(meaning):
    own, errors = meaning.x == 1, meaning.standard_errors([0, 0, 0, -1, 0, 1])
    white, _, black = meaning.log_odds[own].T
    gap = (black - white).mean()
    assert errors.paired == pytest.approx(gap / stats.ttest_rel(black, white).statistic)
    assert errors.unpaired == pytest.approx(gap / stats.ttest_ind(black, white).statistic)
    people = meaning.people[own]
    ill = np.random.default_rng(0).binomial(people, meaning.ill[own] / people, (4000, 22, 3))
    redrawn = logit(ill / people).mean(1) @ [-1, 0, 1]
    assert errors.binomial == pytest.approx(redrawn.std(), rel=0.05)


def test_new_states_expose_a_common_covariance(meaning):
    below = {k: (spreads < meaning.observed).mean() for k, spreads in meaning.replicated.items()}
    assert below[2][0, "nbw"] < 0.02
    assert below[3].between(0.2, 0.8).all()


def test_a_states_density_is_the_binomial_likelihood_with_its_effects_integrated_out(meaning):
    i, sites = list(meaning.states).index("Kansas"), meaning.sites[3]
    proposal = stats.norm(meaning.log_odds[i], 1.2 * np.sqrt(meaning.noise[i]))
    eta = proposal.rvs((40_000, 3), np.random.default_rng(0))
    kind = stats.multivariate_normal(sites["beta"][7] + sites["gamma"][7], sites["Sigma"][7, 1])
    each = stats.binom.logpmf(meaning.ill[i], meaning.people[i], expit(eta)) - proposal.logpdf(eta)
    of_counts = logsumexp(each.sum(1) + kind.logpdf(eta), b=1 / len(eta))
    expected = of_counts - np.log(meaning.noise[i]).sum()
    assert meaning.log_density(sites, i)[7] == pytest.approx(expected, abs=0.02)


def test_leaving_a_state_out_matches_the_conjugate_predictive(meaning):
    """The Jim Crow states' log odds have so little binomial error that a new one is nearly a t."""
    own = pd.DataFrame(meaning.log_odds, meaning.states)[meaning.x == 1]
    for state, (score, error) in meaning.held_out[3].loc[1].iterrows():
        rest = own.drop(state)
        n, df = len(rest), meaning.r + len(rest) - 3
        squares = (n - 1) * rest.cov() + np.linalg.inv(meaning.S)
        exact = stats.multivariate_t(rest.mean(), squares * (1 + 1 / n) / df, df)
        slack = 0.05 + 3 * np.sqrt(meaning.noise[meaning.states == state].max())
        assert abs(score - exact.logpdf(own.loc[state])) < 5 * error + slack, state


@pytest.mark.parametrize(
    ("scenario", "broken"),
    [
        ("right", {}),
        ("skewed", {"skewness": 2}),
        ("unequal", {"sd 0": 0.5, "sd 1": 1.5}),
        ("share", {"correlation": 0.7}),
        ("confounded", {"mean 1": 0.5}),
    ],
)
def test_each_scenario_breaks_one_assumption(meaning, scenario, broken):
    z, mix = np.random.default_rng(0).standard_normal((2, 4000, 49))
    b = meaning.scenarios[scenario](z, mix)
    found = {"skewness": stats.skew(b, None), "correlation": (b * mix).mean()}
    for x in (0, 1):
        own = b[:, meaning.state_x == x]
        found |= {f"mean {x}": own.mean(), f"sd {x}": own.std()}
    right = {"mean 0": 0, "mean 1": 0, "sd 0": 1, "sd 1": 1, "skewness": 0, "correlation": 0}
    assert found == pytest.approx(right | broken, abs=0.05)


def test_the_right_model_is_unbiased_and_confounding_is_passed_on_whole(meaning):
    errors = meaning.trials.groupby(["scenario", "name", "size"]).bias
    bias, error = errors.mean(), errors.sem()
    assert (bias["right"].abs() < 4 * error["right"]).all()
    assert ((bias["confounded", "gamma"] - 0.5).abs() < 4 * error["confounded", "gamma"]).all()
    assert bias["share", "beta", 10] > 0.2 > 5 * abs(bias["share", "beta", 1000])
