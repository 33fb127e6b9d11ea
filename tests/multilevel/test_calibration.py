"""Simulation-based calibration (SBC): a truth drawn from the prior has a uniform posterior rank.

The short tests catch gross faults. The `long` ones also show which faults they would catch.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit

from analysis import fit, priors
from analysis.multilevel import nuts

DRAW_COUNT = 1000  # after thinning
FALSE_ALARM_RATE = 0.001
LONG_REPLICATE_COUNTS = {"laplace": 1000, "nuts": 300}
X = np.random.default_rng(0).normal(size=40)


@pytest.fixture(autouse=True)
def double_precision():
    """Under single precision every NUTS fit clears JAX's caches, which slows the replicates."""
    with jax.enable_x64():
        yield


class Replicate(NamedTuple):
    formula: str
    data: pd.DataFrame
    options: dict
    parameters: list  # the true values, in the order of the fit's `draws`
    first_effects: dict  # by grouping factor, the true effects of its first group
    eta: np.ndarray  # the true linear predictor


def simulate_slopes(family, rng, prior_scale):
    """Eight groups with correlated intercepts and slopes. The outcome is normal or binomial."""
    group = np.repeat(np.arange(8), 4)
    x = X[: len(group)]
    beta = rng.normal(size=2)
    sigma = rng.gamma(5, 1 / 4) ** -0.5
    if family == "normal":
        group_prior = priors.HalfNormal(1.0)
        sd = np.abs(rng.normal(size=2))
        correlation = 2 * rng.beta(2, 2) - 1
        covariance = np.outer(sd, sd) * [[1, correlation], [correlation, 1]]
    else:
        group_prior = priors.Wishart(6.0, 0.5)
        covariance = np.linalg.inv(stats.wishart.rvs(6, 0.5 * np.eye(2), random_state=rng))
        sd = np.sqrt(np.diag(covariance))
    effects = rng.multivariate_normal([0, 0], covariance, 8)
    eta = beta[0] + effects[group, 0] + (beta[1] + effects[group, 1]) * x
    y = rng.normal(eta, sigma) if family == "normal" else rng.binomial(6, expit(eta))
    prior = priors.Prior(priors.Normal(0, prior_scale), group_prior, priors.Gamma(5, 4))
    return Replicate(
        formula="y ~ x + (x | g)",
        data=pd.DataFrame({"g": group, "x": x, "y": y, "n": 6}),
        options={"prior": prior, "trials": "n" if family == "binomial" else None},
        parameters=[*beta, *[sigma] * (family == "normal"), *sd, covariance[0, 1] / sd.prod()],
        first_effects={"g": effects[0]},
        eta=eta,
    )


def simulate_nested(family, rng, prior_scale):
    """Four groups within each of five, with an offset. The outcome is normal or Poisson."""
    inner = np.repeat(np.arange(20), 2)
    exposure = np.tile([1.0, 4.0], 20)
    beta = rng.normal(0, 0.7, 2)
    sd = np.abs(rng.normal(0, 0.6, 2))
    sigma = rng.gamma(5, 1 / 4) ** -0.5
    outer_effects = rng.normal(0, sd[0], 5)
    inner_effects = rng.normal(0, sd[1], 20)
    eta = np.log(exposure) + beta[0] + beta[1] * X
    eta += outer_effects[inner // 4] + inner_effects[inner]
    y = rng.normal(eta, sigma) if family == "normal" else rng.poisson(np.exp(eta))
    coefficient_prior = priors.Normal(0, 0.7 * prior_scale)
    prior = priors.Prior(coefficient_prior, priors.HalfNormal(0.6), priors.Gamma(5, 4))
    return Replicate(
        formula="y ~ x + offset(log(e)) + (1 | a/b)",
        data=pd.DataFrame({"a": inner // 4, "b": inner, "x": X, "y": y, "e": exposure}),
        options={"prior": prior},
        parameters=[*beta, *[sigma] * (family == "normal"), *sd],
        first_effects={"a": outer_effects[:1], "a:b": inner_effects[:1]},
        eta=eta,
    )


def compute_misfit(family, y, eta):
    """Return a deviance. Its rank exposes a sampler that ignores `y`, as no parameter's does."""
    if family == "normal":
        return ((y - eta) ** 2).sum(-1)
    if family == "binomial":
        return -2 * stats.binom.logpmf(y, 6, expit(eta)).sum(-1)
    return -2 * stats.poisson.logpmf(y, np.exp(eta)).sum(-1)


def fit_replicates(simulate, family, method, replicate_count, prior_scale=1.0):
    """Return draws [replicate, draw, quantity] and true values [replicate, quantity].

    A `prior_scale` other than 1 fits a prior on the coefficients that did not generate them.
    """
    rng = np.random.default_rng(1)
    draw_count = 2 * DRAW_COUNT if method == "nuts" else DRAW_COUNT
    all_draws, all_truths = [], []
    for seed in range(replicate_count):
        replicate = simulate(family, rng, prior_scale)
        options = {"family": family, "method": method, "draws": draw_count, "seed": seed}
        model = fit(replicate.formula, replicate.data, **options, **replicate.options)
        y = replicate.data.y.to_numpy()
        effects = [model.effect_draws(None, factor=name)[:, 0] for name in replicate.first_effects]
        misfit = compute_misfit(family, y, model.simulate(of="linear", draws=None))
        draws = np.column_stack([model.draws, *effects, misfit])
        all_draws.append(draws[:: len(draws) // DRAW_COUNT])
        true_misfit = compute_misfit(family, y, replicate.eta)
        true_values = [replicate.parameters, *replicate.first_effects.values(), true_misfit]
        all_truths.append(np.hstack(true_values))
    return np.array(all_draws), np.array(all_truths)


def compute_p_value(draws, truths):
    """Test every quantity's ranks for uniformity, with Bonferroni's correction.

    Normal scores of uniform ranks have mean 0 and variance 1. Tests of those two moments detect
    a shifted or misscaled posterior sooner than the Kolmogorov-Smirnov test, which covers the rest.
    """
    replicate_count, draw_count, _ = draws.shape
    ranks = ((draws < truths[:, None]).sum(1) + 0.5) / (draw_count + 1)
    scores = stats.norm.ppf(ranks)
    location = 2 * stats.norm.sf(np.abs(scores.mean(0)) * np.sqrt(replicate_count))
    upper_tail = stats.chi2.sf((scores**2).sum(0), replicate_count)
    scale = 2 * np.minimum(upper_tail, 1 - upper_tail)
    shape = stats.kstest(ranks, stats.uniform.cdf, axis=0).pvalue
    p_values = np.concatenate([location, scale, shape])
    return len(p_values) * p_values.min()


def distort_quantity(draws, index, shift=0.0, scale=1.0):
    """Return `draws` with one quantity's posterior shifted by `shift` SDs and rescaled."""
    values = draws[:, :, index]
    mean = values.mean(1, keepdims=True)
    distorted = draws.copy()
    distorted[:, :, index] = mean + scale * (values - mean) + shift * values.std(1, keepdims=True)
    return distorted


STUDIES = {
    "normal-slopes": (simulate_slopes, "normal"),
    "binomial-slopes": (simulate_slopes, "binomial"),
    "normal-nested": (simulate_nested, "normal"),
    "poisson-nested": (simulate_nested, "poisson"),
}


@pytest.mark.parametrize("study", STUDIES)
def test_laplace_ranks_are_uniform(study):
    assert compute_p_value(*fit_replicates(*STUDIES[study], "laplace", 30)) > FALSE_ALARM_RATE


def test_a_grossly_wrong_prior_is_rejected():
    replicates = fit_replicates(*STUDIES["normal-slopes"], "laplace", 30, prior_scale=0.2)
    assert compute_p_value(*replicates) < FALSE_ALARM_RATE


@pytest.mark.long
@pytest.mark.parametrize("method", ["laplace", "nuts"])
@pytest.mark.parametrize("study", STUDIES)
def test_ranks_are_uniform_and_a_distorted_posterior_is_rejected(study, method):
    draws, truths = fit_replicates(*STUDIES[study], method, LONG_REPLICATE_COUNTS[method])
    assert compute_p_value(draws, truths) > FALSE_ALARM_RATE
    for index in range(draws.shape[2]):
        for distortion in ({"shift": 0.5}, {"shift": -0.5}, {"scale": 0.7}):
            distorted = distort_quantity(draws, index, **distortion)
            assert compute_p_value(distorted, truths) < FALSE_ALARM_RATE, (index, distortion)


@pytest.mark.long
def test_nuts_with_a_prior_of_half_the_scale_is_rejected():
    replicates = fit_replicates(*STUDIES["normal-nested"], "nuts", 60, prior_scale=0.5)
    assert compute_p_value(*replicates) < FALSE_ALARM_RATE


@pytest.mark.long
def test_nuts_without_the_jacobian_of_its_sd_transform_is_rejected(monkeypatch):
    transform = nuts._folded

    def transform_without_jacobian(small, noise):
        sd, log_jacobian = transform(small, noise)
        return sd, jnp.zeros_like(log_jacobian)

    monkeypatch.setattr(nuts, "_folded", transform_without_jacobian)
    replicates = fit_replicates(*STUDIES["normal-nested"], "nuts", 150)
    assert compute_p_value(*replicates) < FALSE_ALARM_RATE
