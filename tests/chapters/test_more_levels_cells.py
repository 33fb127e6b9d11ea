"""The cells of `more-levels`, against lme4, glmmTMB, the homes one by one, and a known truth."""

from types import SimpleNamespace

import in_view
import jax
import numpy as np
import pandas as pd
import pytest
from numpyro import handlers
from scipy import stats

from analysis import InputError, fit, priors

pytestmark = pytest.mark.book


@pytest.fixture(scope="module")
def cells():
    return SimpleNamespace(**in_view.run("more-levels", retested=300, replicates=100))


def test_counties_in_states_match_lme4(cells):
    model = fit(cells.shorthand.formula, cells.homes, method="ml")
    wanted = [-0.0104, 0.7361, 0.5896, 0.9420, 0.5102, 0.3439]
    assert model.summary().estimate.tolist() == pytest.approx(wanted, abs=2e-4)
    assert model.log_likelihood == pytest.approx(-15742.531, abs=2e-3)


def test_states_in_divisions_match_glmmtmb(cells):
    model = fit(cells.divisions.formula, cells.census, **cells.binomial, method="ml", nodes=1)
    found = model.summary().estimate
    wanted = [-5.2179, -2.4913, -3.1270, 1.3369, -0.1261, 1.1270, 0.7225, 0.4327, 0.4428, 0.3104]
    assert found[~found.index.str.startswith("cor")].tolist() == pytest.approx(wanted, abs=1e-3)
    assert model.log_likelihood == pytest.approx(-1341.643, abs=5e-3)


def test_merging_changes_the_likelihood_by_a_constant(cells):
    homes, rng, gaps = cells.homes, np.random.default_rng(0), []
    county, x = cells.counties.index.get_indexer(homes.fips), homes.basement - homes.basement.mean()
    for _ in range(5):
        alpha, beta, sigma = rng.normal(size=len(cells.counties)), rng.normal(), rng.uniform(0.3, 3)
        model = handlers.substitute(cells.nested, {"alpha": alpha, "beta": beta, "sigma_y": sigma})
        with jax.enable_x64():
            sites = handlers.trace(handlers.seed(model, 0)).get_trace(**cells.data)
            merged = sum(
                float(sites[name]["fn"].log_prob(sites[name]["value"]).sum())
                for name in ("y", "squares")
            )
        gaps.append(
            merged - stats.norm.logpdf(homes.log_radon, alpha[county] + beta * x, sigma).sum()
        )
    assert np.ptp(gaps) < 1e-6


def test_numpyro_finds_the_posterior_of_the_formula(cells):
    # With seven states the prior on their SD matters, so the formula gets the chapter's own.
    prior = priors.Prior(priors.Normal(0, 5), priors.HalfNormal(1), priors.HalfNormal(1))
    formula = fit(cells.shorthand.formula, cells.homes, method="laplace", prior=prior)
    for site, name in {
        "beta": "basement",
        "gamma": "log_uranium",
        "sigma_y": "sigma",
        "sigma_alpha": "sd(Intercept | state:fips)",
        "sigma_delta": "sd(Intercept | state)",
    }.items():
        ours, theirs = cells.posterior.sites[site], formula.draws[name]
        assert ours.mean() == pytest.approx(theirs.mean(), abs=0.15 * theirs.std())
        assert ours.std() == pytest.approx(theirs.std(), rel=0.15)


def test_second_readings_recover_the_truth_and_are_needed(cells):
    names = ["sd(Intercept | county)", "sd(Intercept | county:house)", "sigma"]
    truth = [cells.sd_county, cells.sd_house, cells.sd_reading]
    found, one = cells.repeated[300][names], cells.recovered.loc[names]
    assert ((found.mean() - truth).abs() < 4 * found.sem()).all()
    assert ((one.estimate - truth).abs() < 4 * one.sd).all()
    assert one.sd.to_numpy() == pytest.approx(found.std().to_numpy(), rel=0.3)
    assert cells.repeated[30].sigma.std() > 2 * found.sigma.std()
    with pytest.raises(InputError):
        fit(cells.readings, cells.invent(0), method="reml")


def test_the_months_are_those_of_least_squares_where_tests_are_many(cells):
    homes = cells.homes
    columns = pd.get_dummies(homes.month, drop_first=True).join(homes[["basement", "log_radon"]])
    within = columns.astype(float) - columns.groupby(homes.fips).transform("mean")
    outcome = within.pop("log_radon")
    wanted = pd.Series(np.linalg.lstsq(within, outcome)[0], within.columns)
    common = [2, 3, 4, 5, 6, 11, 12]
    found = np.log(cells.against_january[common]).mean()
    assert found.tolist() == pytest.approx(wanted.loc[common].tolist(), abs=0.03)


@pytest.mark.parametrize("origin", [0.5, 1, -3])
def test_moving_the_origin_gives_the_correlation_of_a_refit(cells, origin):
    moved = cells.local.assign(basement=cells.local.basement - origin)
    refit = fit(cells.slopes.formula, moved, method="laplace", seed=7).draws
    found = cells.correlation(origin)
    wanted = refit["cor(Intercept, basement)"].mean()
    assert found.mean() == pytest.approx(wanted, abs=0.12 * found.std())


def test_shrinkage_by_hand_is_near_the_posterior_and_undoes_to_the_raw_means(cells):
    posterior = cells.slopes.group_effects().estimate.unstack()[["Intercept", "basement"]]
    assert cells.pooled.to_numpy() == pytest.approx(posterior.to_numpy(), abs=0.04)
    means = cells.local.groupby(["county", "basement"]).r.mean().unstack().dropna()
    assert cells.unpooled.a.to_numpy() == pytest.approx(means[0].to_numpy())
    assert cells.unpooled.b.to_numpy() == pytest.approx((means[1] - means[0]).to_numpy())
