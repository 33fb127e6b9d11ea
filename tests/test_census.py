"""What the census chapters share."""

import numpy as np
import pytest

from analysis import census, datasets, ecological, fit
from analysis.book import scorecard
from analysis.errors import InputError
from analysis.priors import Flat, Prior, Wishart

ROWS = datasets.census()


def test_a_list_of_states_may_mix_names_codes_and_separators():
    assert census.jim_crow_states("Allowed") == set(datasets.JIM_CROW)
    assert census.jim_crow_states("required,az, ks nm,WY,AL") == set(datasets.JIM_CROW)


@pytest.mark.parametrize(
    ("choice", "message"),
    [
        ("required,XX", "Unknown state 'XX'"),
        ("", "not 0 and 49"),
        ("AL,GA", "not 2 and 47"),
        (" ".join(ROWS.code.unique()[:45]), "not 45 and 4"),
    ],
)
def test_an_unusable_list_of_states_is_refused(choice, message):
    with pytest.raises(InputError, match=message):
        census.jim_crow_states(choice)


def test_a_list_is_refused_if_the_variant_leaves_too_few_of_it():
    kept = set(datasets.subsample(ROWS, 3, whole="state").code)
    eight = " ".join([*sorted(kept)[:7], min(set(ROWS.code) - kept)])
    assert len(census.jim_crow_states(eight)) == 8
    with pytest.raises(InputError, match="not 7 and 32 of the 39 that variant 3 keeps"):
        census.jim_crow_states(eight, 3)


@pytest.mark.parametrize(("name", "areas"), [("1930-black", 39), ("1910-black", 832)])
def test_a_variant_of_a_population_keeps_four_fifths_of_its_areas_whole(name, areas):
    everyone, part = ecological.census(name), ecological.census(name, 3)
    assert len(part.names) == areas
    assert (part.records == everyone.records[everyone.names.get_indexer(part.names)]).all()


def test_a_variant_has_the_same_states_in_every_form_of_the_census():
    states = list(ecological.census("1930-foreign-born", 3).names)
    for frame in (ROWS, datasets.census(["AL"]), datasets.census_states()):
        assert list(datasets.subsample(frame, 3, whole="state").state.unique()) == states


def test_the_wide_form_does_not_depend_on_the_order_of_the_rows():
    wide = census.by_state(ROWS.sample(frac=1, random_state=0), "ill")
    assert wide.loc[1, "Alabama"].tolist() == ROWS[ROWS.code == "AL"].ill.tolist()
    assert (len(wide.loc[0]), len(wide.loc[1])) == (27, 22)


@pytest.mark.parametrize("covariance_by", [None, "jim_crow"])
def test_with_huge_counts_the_sites_of_a_fit_are_the_sample_moments(covariance_by):
    rows = ROWS.assign(people=100 * ROWS.people, ill=100 * ROWS.ill)
    formula = "ill ~ 0 + race + race:jim_crow + (0 + race | state)"
    options = {"family": "binomial", "trials": "people", "covariance_by": covariance_by}
    sites = census.as_sites(fit(formula, rows, method="ml", **options).summary()[["estimate"]].T)
    wide = np.log(census.by_state(rows.eval("odds = ill / (people - ill)"), "odds"))
    effects = wide - wide.groupby("jim_crow").transform("mean")
    parts = [effects.loc[0], effects.loc[1]] if covariance_by else [effects]
    assert np.allclose(sites["beta"] + sites["gamma"], wide.loc[1].mean(), atol=1e-3)
    assert np.allclose(sites["Sigma"][0], [part.cov(ddof=0) for part in parts], atol=1e-3)


@pytest.mark.parametrize("covariance_by", [None, "jim_crow"])
def test_with_huge_counts_the_rough_draws_are_the_posterior(covariance_by):
    rows, prior = ROWS.assign(people=100 * ROWS.people, ill=100 * ROWS.ill), Wishart(5, 2.0)
    formula = "ill ~ 0 + race + race:jim_crow + (0 + race | state)"
    options = {"family": "binomial", "trials": "people", "covariance_by": covariance_by}
    model = fit(formula, rows, method="laplace", prior=Prior(Flat(), prior), **options)
    x, exact = rows.jim_crow.to_numpy()[::3], census.as_sites(model.draws)
    counts = (rows[name].to_numpy().reshape(-1, 3) for name in ("people", "ill"))
    rough = census.rough_draws(x, x * bool(covariance_by), *counts, prior)
    for name in ("beta", "gamma", "precision"):
        assert (abs(rough[name].mean(0) - exact[name].mean(0)) < 0.15 * exact[name].std(0)).all()
        assert np.allclose(rough[name].std(0), exact[name].std(0), rtol=0.1)


def test_published_values_are_those_of_one_chapter_by_id():
    paper = scorecard.published("mcmc")
    assert (paper["ml.beta1"], paper["bayes.gamma1_sd"]) == (-5.32, 0.25)
    assert "median_odds" not in paper
