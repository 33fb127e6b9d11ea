"""The cells of `mcmc`, against JAGS, closed forms and nested Laplace."""

from types import SimpleNamespace

import in_view
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpyro.infer.util import log_density
from scipy import stats
from scipy.special import expit, logit

from analysis import fit
from analysis.sampling import verdict

pytestmark = pytest.mark.book
quick = settings(derandomize=True, deadline=None, max_examples=40)
# Posterior means and SDs from 200,000 iterations of JAGS 4.3.
JAGS = pd.DataFrame(
    {
        "mean": [-5.31, -2.583, -3.217, 1.498, 0.033, 1.286, 0.823, 0.54, 0.549],
        "std": [0.159, 0.105, 0.108, 0.237, 0.156, 0.16, 0.086, 0.057, 0.059],
    },
    [f"{name}{j}" for name in ("beta", "gamma", "sigma") for j in (1, 2, 3)],
)


@pytest.fixture(scope="module")
def mcmc():
    return SimpleNamespace(**in_view.run("mcmc", sweeps=50_000, seed=2))


def assert_agrees(chains, reference):
    """Within Monte Carlo error, for a reference that is worth some thousands of draws itself."""
    found = chains[reference.index]
    effective = verdict.diagnose(found, chains=2).ess
    error = np.sqrt(1 / effective + 1 / 3000)
    assert effective.min() > 100
    assert ((found.mean() - reference["mean"]).abs() < 5 * error * reference["std"]).all()
    assert ((found.std() / reference["std"] - 1).abs() < 5 * error).all()


@quick
@given(people=st.integers(100, 10_000_000), level=st.floats(-6, 1), sds=st.floats(-5, 5))
def test_single_precision_is_enough_for_a_jump_of_a_few_sds(mcmc, people, level, sds):
    ill = round(people * expit(level))
    level, jump = np.float32(level), np.float32(sds / np.sqrt(1 + ill))
    after, before = stats.binom.logpmf(ill, people, expit(float(level) + np.array([jump, 0])))
    assert float(mcmc.gain(level, jump, people, ill)) == pytest.approx(after - before, abs=0.005)


def test_the_sweep_as_written_finds_the_posterior_of_a_small_survey(mcmc):
    # Here the second stage matters as much as the counts, so every term of every step is tested.
    ill = np.random.default_rng(0).binomial(300, np.sqrt(mcmc.ill / mcmc.people) / 3)
    survey = mcmc.rows.assign(people=300, ill=ill.ravel())
    exact = fit(mcmc.formula, survey, method="laplace", **mcmc.wakefield).draws.iloc[:, :9]
    chains = mcmc.two_chains(mcmc.sweep, 100_000, counts=(np.full_like(ill, 300), ill))
    assert_agrees(chains, exact.set_axis(mcmc.names, axis=1).agg(["mean", "std"]).T)


def test_the_centred_samplers_agree_with_jags(mcmc):
    assert_agrees(mcmc.quick, JAGS)
    assert_agrees(mcmc.posterior, JAGS)


def test_as_written_it_fails_on_the_census_though_the_fitted_rates_are_right(mcmc):
    assert verdict.faults(verdict.diagnose(mcmc.slow, chains=2))
    ill, people = mcmc.ill[mcmc.largest, 0], mcmc.people[mcmc.largest, 0]
    exact = {"mean": logit(ill / people), "std": np.sqrt(1 / ill + 1 / (people - ill))}
    assert_agrees(mcmc.slow.eval("eta = beta1 + effect"), pd.DataFrame(exact, ["eta"]))


def test_the_two_census_forms_differ_only_by_the_jacobian(mcmc):
    rng, data = np.random.default_rng(0), (mcmc.x, np.full((49, 3), 20), np.full((49, 3), 3))
    (beta, gamma), z = rng.normal(size=(2, 3)), rng.normal(size=(49, 3))
    precision = stats.wishart.rvs(6, np.eye(3), random_state=rng)
    root = np.linalg.cholesky(np.linalg.inv(precision))
    point = {"beta": beta, "gamma": gamma, "precision": precision}
    eta = beta + gamma * mcmc.x[:, None] + z @ root.T
    centred = log_density(mcmc.census_model, data, {}, point | {"eta": eta})[0]
    other = log_density(mcmc.non_centred_model, data, {}, point | {"eta_base": z})[0]
    assert other - centred == pytest.approx(49 * np.log(np.diag(root)).sum(), abs=0.01)


def test_radon_wants_the_form_that_the_census_does_not(mcmc):
    effective = {key: run.diagnostics["effective_draws"] for key, run in mcmc.runs.items()}
    assert effective["Radon", "non-centred"] > 2 * effective["Radon", "centred"]
    assert effective["Census", "non-centred"] < 20
    assert mcmc.runs["Radon", "non-centred"].sites["sigma_alpha"].mean() == pytest.approx(
        0.159, abs=0.008
    )
