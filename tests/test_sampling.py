"""`sample` on models whose posteriors are known."""

import threading
import time

import arviz_stats
import jax
import numpy as np
import numpyro
import numpyro.distributions as dist
import pandas as pd
import pytest
from numpyro.infer import MCMC, NUTS
from scipy import stats

from analysis import ConvergenceError, InputError, sample
from analysis.sampling import verdict

COUNTS = np.array([3, 0, 7, 4, 2, 9])
KINDS = np.array([0, 0, 1, 1, 0, 1])


def rates(kind, y=None):
    with numpyro.plate("kinds", len(np.unique(kind))):  # NumPy on an argument, as tutorials do
        rate = numpyro.sample("rate", dist.Gamma(2, 0.5))
    numpyro.deterministic("ratio", rate[1] / rate[0])
    numpyro.sample("y", dist.Poisson(rate[kind]), obs=y)


def test_a_conjugate_posterior_and_its_loo():
    posterior = sample(rates, pd.Series(KINDS), y=pd.Series(COUNTS))
    exact = stats.gamma(2 + np.bincount(KINDS, COUNTS), scale=1 / 3.5)
    summary = posterior.summary()
    assert summary.index.tolist() == list(posterior.draws) == ["rate[0]", "rate[1]", "ratio"]
    assert summary.estimate[:2].tolist() == pytest.approx(exact.mean(), rel=0.03)
    assert summary.sd[:2].tolist() == pytest.approx(exact.std(), rel=0.06)
    assert posterior.sites["rate"].dtype == np.float64
    others = 2 + np.bincount(KINDS, COUNTS)[KINDS] - COUNTS
    tree = posterior.to_arviz()
    assert arviz_stats.loo(tree).elpd == pytest.approx(
        stats.nbinom.logpmf(COUNTS, others, 2.5 / 3.5).sum(), abs=0.2
    )
    assert tree.prior.rate.mean() == pytest.approx(4, rel=0.1)
    assert tree.posterior_predictive.y.mean() == pytest.approx(exact.mean().mean(), rel=0.05)


def test_stock_numpyro_can_use_the_same_arrays_before_and_after():
    def model():
        rates(KINDS, COUNTS)

    def in_single_precision():
        mcmc = MCMC(NUTS(model), num_warmup=10, num_samples=10, progress_bar=False)
        mcmc.run(jax.random.key(0))
        return mcmc.get_samples()["rate"].dtype

    with jax.enable_x64(False):  # whatever a chapter's cells have set
        found = in_single_precision(), sample(model).sites["rate"].dtype, in_single_precision()
    assert found == (np.float32, np.float64, np.float32)


def test_chains_that_never_meet_are_refused_unless_asked_for():
    def two_peaks():
        x = numpyro.sample("x", dist.Normal(0, 10))
        numpyro.sample("y", dist.Normal(x**2, 0.1), obs=25.0)

    options = {"start": {"x": [-5.0, 5.0]}, "draws": 1000, "warmup": 100}
    with pytest.raises(ConvergenceError, match=r"3 attempts.*R-hat of x"):
        sample(two_peaks, **options)
    assert "NOT CONVERGED" in repr(sample(two_peaks, check=False, **options))


@pytest.mark.parametrize(
    "options",
    [
        {"dense_mass": True},
        {"dense_mass": [("c", "a")], "init_strategy": numpyro.infer.init_to_median},
        {"inverse_mass_matrix": np.array([1.0, 1, 1, 4, 4, 9]), "adapt_mass_matrix": False},
    ],
    ids=["dense", "block", "given"],
)
def test_each_form_of_mass_matrix_keeps_the_sites_apart(options):
    def three():
        numpyro.sample("c", dist.Normal(30, 3))
        numpyro.sample("a", dist.Dirichlet(np.array([2.0, 4, 6, 8])))
        numpyro.sample("b", dist.Normal(np.array([[-10.0, 10]]), 2))

    summary = sample(three, nuts=options).summary()
    errors = (summary.estimate - [30, 0.1, 0.2, 0.3, 0.4, -10, 10]) / summary.sd
    assert (errors.abs() < 4 / summary.ess**0.5).all()


def test_chains_that_are_only_too_short_go_on(monkeypatch):
    monkeypatch.setattr(verdict, "MIN_EFFECTIVE", 3000)
    assert sample(rates, KINDS, COUNTS, draws=2000, check=False).faults
    posterior = sample(rates, KINDS, COUNTS, draws=2000)
    assert (posterior.diagnostics["attempts"], len(posterior.draws)) == (1, 4000)
    exact = stats.gamma(2 + np.bincount(KINDS, COUNTS), scale=1 / (0.5 + np.bincount(KINDS)))
    assert posterior.sites["rate"].mean(0) == pytest.approx(exact.mean(), abs=0.08)


def test_a_poor_first_attempt_is_tried_again():
    posterior = sample(rates, KINDS, COUNTS, nuts={"max_tree_depth": 1, "target_accept_prob": 0.99})
    assert posterior.diagnostics["attempts"] == 2
    assert not posterior.faults


@pytest.mark.parametrize(
    ("y", "message"), [(None, "discrete site 'y'"), (COUNTS * np.nan, "missing values")]
)
def test_a_model_that_cannot_be_sampled_is_named(y, message):
    with pytest.raises(InputError, match=message):
        sample(rates, KINDS, y)


def test_a_missing_value_that_only_the_gradient_sees_is_named():
    tracing_lock, collisions = threading.Lock(), []

    def masked(y):
        collisions.append(tracing_lock.locked())  # NumPyro's handlers are not thread-safe
        with tracing_lock:
            time.sleep(0.3)
        level = numpyro.sample("level", dist.Normal())
        numpyro.factor("y", jax.numpy.where(np.isnan(y), 0, -((y - level) ** 2)))

    with pytest.raises(InputError, match="no finite gradient in 'level'"):
        sample(masked, np.array([0.3, np.nan]))
    assert not any(collisions)


def test_one_stuck_quantity_is_found_among_thousands():
    draws = pd.DataFrame(np.random.default_rng(0).normal(size=(4000, 2000)))
    assert not verdict.faults(verdict.diagnose(verdict.slowest(draws), 4))
    draws.loc[:999, 1234] += 0.5
    assert "R-hat of 1234" in verdict.faults(verdict.diagnose(verdict.slowest(draws), 4))[0]
