"""A fit in the hands of stock NumPyro and ArviZ."""

import arviz_plots
import arviz_stats
import jax
import numpy as np
import numpyro
import pytest
import xarray
from marks import mark_long
from numpyro.infer import MCMC, NUTS, Predictive
from scipy import stats
from simulate import grouped, layered

from analysis import datasets, fit
from analysis.multilevel.crossvalidation import leave_one_out


@pytest.mark.long  # the examples of docs/python.md do the same with a simpler model
def test_stock_numpyro_samples_simulates_and_draws_the_model():
    frame = layered(0, outer=12, most=20)
    fitted = fit(
        "count ~ x + offset(log(n)) + (x | a) + (1 | a:b)",
        frame,
        family="poisson",
        method="laplace",
    )
    model, summary = fitted.numpyro_model, fitted.summary()
    mcmc = MCMC(NUTS(model), num_warmup=400, num_samples=2000, progress_bar=False)
    mcmc.run(jax.random.key(0))
    sites = mcmc.get_samples()
    sds = np.sqrt(np.diagonal(sites["covariance_a"][:, 0], axis1=1, axis2=2))
    theirs = np.column_stack([sites["beta"], sds])
    assert (np.abs(theirs.mean(0) - summary.estimate[:4]) < 0.25 * summary.sd[:4]).all()
    again = Predictive(numpyro.handlers.uncondition(model), sites)(jax.random.key(1))["y"]
    assert again.mean() == pytest.approx(frame["count"].mean(), rel=0.02)
    assert "effect_a_b -> y" in numpyro.render_model(model).source


@pytest.mark.parametrize("method", [mark_long("laplace"), "nuts"])
def test_arviz_compares_and_plots(method):
    homes = datasets.radon().head(300)
    texts = {"with": "log_radon ~ basement + (1 | county)", "without": "log_radon ~ (1 | county)"}
    fits = {name: fit(text, homes, method=method) for name, text in texts.items()}
    trees = {name: model.to_arviz() for name, model in fits.items()}
    assert arviz_stats.compare(trees).index[0] == "with"
    exact = leave_one_out(fits["with"]).log_density.sum()
    assert arviz_stats.loo(trees["with"]).elpd == pytest.approx(exact, abs=0.5)
    arviz_plots.plot_ppc_dist(trees["with"], num_samples=5)
    arviz_plots.plot_dist(trees["with"], group="prior")
    arviz_plots.plot_prior_posterior(fits["with"].to_arviz(effects=False, rows=False))
    if method == "nuts":
        arviz_plots.plot_energy(trees["with"])


def test_the_log_likelihood_is_that_of_the_exported_draws():
    frame = layered(1)
    fitted = fit(
        "count ~ x + (1 | a) + (x | c)",
        frame,
        family="negative-binomial",
        method="laplace",
        draws=1000,
    )
    tree = fitted.to_arviz(prior=False)
    draw = tree.posterior.isel(chain=0, draw=5)
    eta = draw.beta[0].item() + draw.effect_a.values[frame.a, 0] + draw.effect_c.values[frame.c, 0]
    eta += (draw.beta[1].item() + draw.effect_c.values[frame.c, 1]) * frame.x
    shape = draw["shape"].item()
    expected = stats.nbinom.logpmf(frame["count"], shape, shape / (shape + np.exp(eta)))
    assert tree.log_likelihood.y[0, 5].values == pytest.approx(expected)


def test_draws_survive_a_round_trip_through_netcdf(tmp_path):
    frame = grouped(1).rename(columns={"x": "mg/l"}).assign(g=lambda d: "é/" + d.g.astype(str))
    fitted = fit("y ~ `mg/l` + (`mg/l` | g)", frame, method="laplace")
    fitted.to_arviz().to_netcdf(tmp_path / "draws.nc")
    posterior = xarray.open_datatree(tmp_path / "draws.nc").posterior
    assert list(posterior) == ["beta", "sigma", "sd", "cor", "effect"]
    assert np.array_equal(posterior.beta.sel(coefficient="mg/l")[0], fitted.draws["mg/l"])
    found = posterior.effect.sel(group="é/3", term="Intercept").mean()
    assert found == pytest.approx(fitted.group_effects().estimate["é/3", "Intercept"], abs=0.05)


def test_an_improper_prior_and_a_large_outcome_are_left_out():
    fitted = fit("y ~ x + (1 | g)", grouped(1, groups=2000), method="laplace", prior="flat")
    assert set(fitted.to_arviz().children) == {"posterior", "observed_data"}
