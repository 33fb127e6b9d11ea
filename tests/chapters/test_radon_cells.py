"""The cells of Part I's radon chapters, run without the hidden ones, against other calculations."""

from types import SimpleNamespace

import in_view
import numpy as np
import numpyro
import pytest
from marks import mark_long
from scipy import stats

from analysis import datasets, fit
from analysis.book import execute, expected, notebook, source
from analysis.multilevel import crossvalidation

pytestmark = pytest.mark.book


@pytest.fixture(autouse=True)
def undo_the_chapters_settings(monkeypatch):
    monkeypatch.setenv("XLA_FLAGS", "")
    yield
    numpyro.enable_x64(False)


def assert_same_posterior(draws, reference):
    assert np.mean(draws) == pytest.approx(reference.mean(), abs=0.15 * reference.std())
    assert np.std(draws) == pytest.approx(reference.std(), rel=0.12)


def loaded(name, variant):
    """The homes that a chapter's first cells load."""
    names = {}
    for block in in_view.cells(name):
        exec(block.text, names)
        names["variant"] = variant
        if "homes" in names:
            return names["homes"]


@pytest.mark.parametrize(
    "name",
    ["first-model", "radon", "prediction", "checking", "contextual-effects", "more-levels"],
)
def test_a_variant_has_four_fifths_of_the_homes_and_every_county(name):
    every, one, other = (loaded(name, variant) for variant in (0, 1, 2))
    assert len(one) == pytest.approx(0.8 * len(every), rel=0.01)
    assert set(one.fips) == set(every.fips) and not one.equals(other)


def test_checking_has_a_zero_to_censor_where_other_chapters_have_none():
    homes = datasets.radon("MN")
    variant = next(
        k for k in range(1000) if datasets.subsample(homes, k, keep="county").radon.min() > 0
    )
    assert loaded("checking", variant).radon.min() == 0


def test_the_first_model_matches_its_posterior_on_a_grid():
    cells = SimpleNamespace(**in_view.run("first-model"))
    n, averages = cells.counties.homes.to_numpy(), cells.counties.average.to_numpy()
    mu, between, within = np.meshgrid(
        np.linspace(1, 1.6, 40), np.linspace(0.1, 0.6, 40), np.linspace(0.7, 0.9, 40)
    )
    spread = np.sqrt(between[..., None] ** 2 + within[..., None] ** 2 / n)
    log_density = (
        stats.norm.logpdf(averages, mu[..., None], spread).sum(-1)
        - (n.sum() - len(n)) * (np.log(within) + cells.within / (2 * within**2))
        - (mu**2 / 4 + between**2 + within**2) / 2
    )
    weights = np.exp(log_density - log_density.max())
    for name, grid in {"mu": mu, "sigma_alpha": between, "sigma_y": within}.items():
        mean = np.average(grid, weights=weights)
        exact = stats.norm(mean, np.sqrt(np.average((grid - mean) ** 2, weights=weights)))
        assert_same_posterior(cells.sites[name], exact)
        assert_same_posterior(cells.run.posterior[name].values, exact)
    assert np.abs(cells.by_hand - cells.sites["alpha"].mean(0)).max() < 0.05


@pytest.mark.parametrize(("state", "prior"), [("MN", "half-normal(0.05)"), mark_long("MA", "flat")])
def test_numpyro_and_the_gibbs_sampler_find_the_posterior_of_the_formula(state, prior):
    cells = SimpleNamespace(**in_view.run("radon", state=state, prior=prior))
    flat = fit(cells.formula, cells.homes, prior="flat", method="laplace", draws=40_000).draws
    for site, name in zip(["beta", "gamma1", "sigma_y", "sigma_alpha"], cells.gibbs, strict=True):
        assert_same_posterior(cells.posterior.sites[site], cells.shorthand.draws[name])
        assert_same_posterior(cells.gibbs[name], flat[name])


def test_reweighted_draws_predict_as_exact_refits_do():
    cells = SimpleNamespace(**in_view.run("prediction"))
    model = fit(cells.formula, cells.homes, **cells.settings)
    exact = crossvalidation.leave_one_out(model)
    assert np.sqrt(np.mean((cells.held_out.error - exact.error) ** 2)) < 0.01
    assert np.abs(cells.held_out.pit - exact.pit).max() < 0.04
    rows = cells.counties.iloc[cells.pair].reset_index().assign(basement=1)
    for drawn, asked in ((cells.surveyed, rows), (cells.unseen, rows.assign(county="Nowhere"))):
        typical = drawn["alpha"][:, cells.pair] + cells.posterior.sites["beta"][:, None]
        assert typical.std(0) == pytest.approx(model.predict(asked, of="mean").sd.values, rel=0.08)


def test_a_hidden_trait_biases_the_contextual_coefficient_by_the_omitted_variable_formula():
    values = {"trait_effect": 0.4, "trait_correlation": 0.5, "replicates": 60}
    cells = SimpleNamespace(**in_view.run("contextual-effects", **values))
    found = cells.simulated.groupby("trait").estimate
    theory = [0.4 * 0.5 / cells.counties.basement.std(), 0]
    assert (np.abs(found.mean() - theory) < 4 * found.sem()).all()


@pytest.mark.parametrize(
    ("name", "result"),
    [
        mark_long("radon", "sigma_county"),
        mark_long("prediction", "house_rmse.multilevel"),
        ("contextual-effects", "slope.between"),
    ],
)
def test_taking_uranium_out_moves_the_results_and_breaks_no_cell(name, result, tmp_path):
    text = source.read(name).text
    for old, new in {
        '    gamma1 = numpyro.sample("gamma1", flat)\n': "",
        " + gamma1 * u": "",
        " + log_uranium": "",
    }.items():
        text = text.replace(old, new)
    executed = execute.run(source.parse(name, text), {}, tmp_path, solutions=False)
    moved = {row.result: row.problem for row in expected.differences(notebook.report(executed))}
    assert moved[result] == "moved"
