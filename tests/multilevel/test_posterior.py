"""The Bayesian methods against brute force and each other, with which they share no likelihood."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from marks import mark_long
from scipy import stats
from scipy.special import expit, softmax
from simulate import assert_same_posterior, dense_covariance, grouped, layered

from analysis import ConvergenceError, datasets, fit, priors
from analysis.multilevel.approximate import importance, newton
from analysis.multilevel.approximate.transport import Transport

RADON = "log_radon ~ basement + log_uranium + (1 | county)"
CENSUS = "ill ~ 0 + race + race:jim_crow + (0 + race | state)"
WAKEFIELD = priors.Prior(priors.Flat(), priors.Wishart.from_odds(10, 3))


def assert_moments(draws, values, weights):
    mean = (weights * values).sum()
    sd = np.sqrt((weights * (values - mean) ** 2).sum())
    assert draws.mean() == pytest.approx(mean, abs=0.04 * sd)
    assert draws.std() == pytest.approx(sd, rel=0.04)


@pytest.mark.parametrize("method", ["laplace", "nuts"])
def test_a_normal_posterior_matches_a_dense_grid(method):
    frame = grouped(1, groups=6).assign(y=lambda d: 50 + 10 * d.y)
    prior = priors.Prior(priors.Normal([45, 0], [8, 2]), priors.HalfNormal(9), priors.HalfT(4, 5))
    x, group = np.column_stack([np.ones(len(frame)), frame.x]), frame.g.to_numpy()
    sds, sigmas = np.meshgrid(np.arange(0.25, 45, 0.5), np.arange(4, 30, 0.4))
    log_density, slope = np.zeros(sds.shape), np.zeros(sds.shape)
    for at in np.ndindex(sds.shape):
        dense = dense_covariance(group, x[:, :1], np.array([[sds[at] ** 2]]), sigmas[at])
        dense, gap = dense + x * [64, 4] @ x.T, frame.y.to_numpy() - 45
        solved = np.linalg.solve(dense, gap)
        log_density[at], slope[at] = (
            -(gap @ solved + np.linalg.slogdet(dense)[1]) / 2,
            4 * x[:, 1] @ solved,
        )
    weights = softmax(
        log_density + stats.halfnorm.logpdf(sds, 0, 9) + stats.t.logpdf(sigmas, 4, 0, 5)
    )
    draws = fit("y ~ x + (1 | g)", frame, prior=prior, method=method, draws=20_000).draws
    assert_moments(draws["sd(Intercept)"], sds, weights)
    assert_moments(draws.sigma, sigmas, weights)
    assert draws.x.mean() == pytest.approx((weights * slope).sum(), abs=0.04 * draws.x.std())


@pytest.mark.parametrize("method", ["laplace", "nuts"])
def test_a_sparse_binomial_posterior_and_its_group_effects_match_a_dense_grid(method):
    frame = pd.DataFrame(
        {"g": range(10), "k": [0, 0, 0, 1, 0, 2, 3, 0, 1, 4], "n": [2, 3, 5, 2, 4, 2, 4, 1, 5, 4]}
    )
    prior = priors.Prior(priors.Normal(0, 2), priors.HalfNormal(2))
    level, sd, u = np.meshgrid(
        np.arange(-7, 6, 0.1), np.arange(0.05, 9, 0.1), np.arange(-6, 6, 0.05), sparse=True
    )
    each = [
        stats.binom.pmf(k, n, expit(level + sd * u)) * stats.norm.pdf(u)
        for k, n in zip(frame.k, frame.n, strict=True)
    ]
    integrals = [part.sum(-1, keepdims=True) for part in each]
    weights = np.prod(integrals, 0) * stats.norm.pdf(level, 0, 2) * stats.halfnorm.pdf(sd, 0, 2)
    weights /= weights.sum()
    model = fit(
        "k ~ 1 + (1 | g)",
        frame,
        family="binomial",
        trials="n",
        prior=prior,
        method=method,
        draws=20_000,
    )
    assert_moments(model.draws.Intercept, level, weights)
    assert_moments(model.draws["sd(Intercept)"], sd, weights)
    assert_moments(model.effect_draws()[:, 2, 0], sd * u, weights * each[2] / integrals[2])
    if method == "laplace":
        assert model.diagnostics["quadrature_nodes"] > 1


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("y ~ x + (1 | ab) + (x | c)", {"prior": priors.Prior(priors.StudentT(3, 0, 0.1))}),
        ("count ~ x + offset(log(n)) + (1 | a/b)", {"family": "poisson"}),
        mark_long("y ~ x + (x | a) + (1 | a:b)", {}),
        mark_long("k ~ x + (1 | a/b)", {"family": "binomial", "trials": "n"}),
        mark_long("k ~ x + (1 | ab) + (1 | c)", {"family": "binomial", "trials": "n"}),
        mark_long(
            "count ~ x + offset(log(n)) + (1 | a) + (1 | c)", {"family": "negative-binomial"}
        ),
    ],
)
def test_the_methods_agree_on_several_factors_and_on_their_effects(text, options):
    frame = layered(1, outer=10, raters=10)
    quick, slow = (fit(text, frame, method=m, draws=12_000, **options) for m in ("laplace", "nuts"))
    assert_same_posterior(quick, slow, sd=0.1)
    first, second = quick.group_effects(), slow.group_effects()
    assert ((first.estimate - second.estimate) / second.sd).abs().max() < 0.1
    assert (first.sd / second.sd - 1).abs().max() < 0.1


@pytest.mark.parametrize("term", ["(x | g)", mark_long("(x || g)")])
def test_the_methods_agree_on_varying_slopes(term):
    arguments = (f"y ~ x + w + {term}", grouped(2, groups=30))
    assert_same_posterior(
        fit(*arguments, method="laplace", draws=10_000), fit(*arguments, draws=10_000)
    )


@pytest.mark.long
@pytest.mark.parametrize("by", [None, "jim_crow"])
def test_laplace_matches_a_long_nuts_run_on_the_census(by):
    options = {"family": "binomial", "trials": "people", "prior": WAKEFIELD, "covariance_by": by}
    long_run = fit(CENSUS, datasets.census(), draws=20_000, **options)
    assert long_run.diagnostics["attempts"] == 1
    assert_same_posterior(
        fit(CENSUS, datasets.census(), method="laplace", **options), long_run, 0.1, 0.05
    )


@pytest.mark.long
def test_laplace_corrects_itself_for_many_sparse_binary_groups():
    rng, group = np.random.default_rng(0), np.repeat(np.arange(600), 3)
    x = rng.normal(size=len(group))
    frame = pd.DataFrame(
        {"g": group, "x": x, "y": rng.random(len(x)) < expit(x - 1 + rng.normal(0, 2, 600)[group])}
    )
    arguments, options = ("y ~ x + (1 | g)", frame), {"family": "binomial"}
    reference = fit(*arguments, **options, draws=8000)
    assert_same_posterior(fit(*arguments, **options, method="laplace"), reference, 0.15, 0.1)
    uncorrected, sd = (
        fit(*arguments, **options, method="ml", nodes=1).summary(),
        reference.summary().loc["sd(Intercept)"],
    )
    assert uncorrected.estimate["sd(Intercept)"] < sd.estimate - sd.sd
    assert sd.ess > 3000  # most of these groups are one-sided, and NUTS's coordinates allow for it


def test_laplace_refuses_where_its_quadrature_cannot_settle(monkeypatch):
    monkeypatch.setattr("analysis.multilevel.approximate.peak.MAX_NODES", 3)
    frame = grouped(0, groups=200, most=3, sd=(3, 0)).assign(k=lambda d: d.y > 0)
    with pytest.raises(ConvergenceError, match="method='nuts'"):
        fit("k ~ x + (1 | g)", frame, family="binomial", method="laplace")


def test_importance_sampling_refuses_tails_that_it_cannot_cover():
    def cauchy(points):
        return -np.log1p(points**2).sum(1)

    with pytest.raises(ConvergenceError, match="Pareto k"):
        importance.sample(cauchy, 12, 2000, np.random.default_rng(0))


def test_laplace_refuses_crossed_factors_that_are_both_sparse():
    rng = np.random.default_rng(0)
    a, b = np.arange(450) // 3, rng.permutation(450) // 3
    y = rng.random(450) < expit(rng.normal(0, 2, 150)[a] + rng.normal(0, 2, 150)[b])
    frame = pd.DataFrame({"a": a, "b": b, "y": y})
    with pytest.raises(ConvergenceError, match="method='nuts'"):
        fit("y ~ (1 | a) + (1 | b)", frame, family="binomial", method="laplace")


def test_unweighted_draws_are_used_only_for_a_normal_density():
    rng, normal = (
        np.random.default_rng(0),
        stats.multivariate_normal([0.2, 0, -0.1], np.eye(3) + 0.1),
    )
    found = importance.sample_unweighted(normal.logpdf, 3, 3, 40_000, rng)
    assert found.points.mean(0) == pytest.approx(normal.mean, abs=0.02)
    assert np.cov(found.points.T) == pytest.approx(normal.cov, abs=0.03)
    assert importance.sample_unweighted(lambda z: -np.abs(z).sum(1), 3, 3, 1000, rng) is None


@pytest.mark.parametrize("text", ["y ~ x + (1 | a/b)", "y ~ x + (1 | ab) + (1 | c)"])
def test_the_short_cuts_for_large_data_give_the_same_posterior(text, monkeypatch):
    arguments = (text, layered(2, outer=40, most=12, raters=30))
    usual = fit(*arguments, method="laplace")
    effects = usual.group_effects()
    monkeypatch.setattr("analysis.multilevel.approximate.laplace.COSTLY", 0)
    monkeypatch.setattr("analysis.multilevel.approximate.effects.MANY_CROSSED", 0)
    short = fit(*arguments, method="laplace")
    assert_same_posterior(short, usual)
    assert ((short.group_effects() - effects).abs().div(effects.sd, axis=0))[
        ["estimate", "sd"]
    ].max(axis=None) < 0.08


@pytest.mark.parametrize("method", ["laplace", "nuts"])
def test_a_seed_repeats_and_another_differs(method):
    first, again, other = (
        fit(RADON, datasets.radon(), prior="flat", method=method, seed=s).draws for s in (1, 1, 2)
    )
    assert first.equals(again)
    assert not first.equals(other)


def test_laplace_and_ml_do_not_import_jax_and_nuts_leaves_its_precision_alone():
    script = f"""
import sys
from analysis import datasets, fit
for method in ("laplace", "ml"):
    fit({RADON!r}, datasets.radon(), method=method).predict()
assert "jax" not in sys.modules
import jax.numpy as jnp
jnp.ones(1)
fit({RADON!r}, datasets.radon(), prior="flat")
print(jnp.ones(1).dtype)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout == "float32\n", done.stderr


@pytest.mark.parametrize("distribution", [stats.norm(3, 2), stats.loggamma(1.5), stats.t(3)])
def test_the_transport_gives_a_densitys_own_quantiles(distribution):
    def log_density(points):
        return distribution.logpdf(points[:, 0])

    mapping = Transport(log_density, newton.maximise(log_density, np.ones(1), 1e-2))
    z = np.array([-2.0, -1, 0, 1, 2])
    assert distribution.cdf(mapping(z[:, None])[0][:, 0]) == pytest.approx(
        stats.norm.cdf(z), abs=0.005
    )


def test_the_transport_probes_further_only_where_a_density_is_not_normal():
    asked = []

    def log_density(points):
        asked.extend(points)
        return stats.norm.logpdf(points[:, 0]) + stats.t(4).logpdf(points[:, 1])

    mode = newton.maximise(log_density, np.ones(2))
    asked.clear()
    mapped = Transport(log_density, mode)(np.full((1, 2), 2.0))[0][0]
    normal, heavy = (np.abs(asked) > 0.1).sum(0)
    assert (normal, heavy) == (2, 12)
    assert mapped == pytest.approx([2, stats.t(4).ppf(stats.norm.cdf(2))], rel=0.03)
