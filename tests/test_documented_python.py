"""Each page's Python examples, run in order, give values that an independent calculation does."""

import ast

import documentation
import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats
from scipy.special import expit

from analysis import datasets
from analysis.paths import DATA

pytestmark = pytest.mark.book


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    documentation.write_input_files(tmp_path)
    monkeypatch.chdir(tmp_path)


def run_examples(page):
    """Return the value of each expression statement, by its source, and the variables."""
    values, namespace = {}, {}
    for statement in ast.parse(documentation.read_code(page, "python")).body:
        code = ast.unparse(statement)
        if isinstance(statement, ast.Expr):
            values[code] = eval(code, namespace)
        else:
            exec(code, namespace)
    return values, namespace


def compute_within_county_slope(homes):
    """Return the coefficient of `basement` from least squares with an intercept per county."""
    columns = homes[["basement", "log_radon"]]
    deviations = columns - columns.groupby(homes.fips).transform("mean")
    return stats.linregress(deviations.basement, deviations.log_radon).slope


def test_no_other_page_has_python_examples():
    pages = {page for page in documentation.PAGES if documentation.read_code(page, "python")}
    assert pages == {"README.md", "index.qmd", "docs/python.md", "docs/ecological.md"}


def test_the_readme():
    values, _ = run_examples("README.md")
    summary = values["model.summary()"]
    expected = compute_within_county_slope(datasets.radon(None))
    assert summary.estimate.basement == pytest.approx(expected, abs=summary.sd.basement)
    assert {"sd(Intercept | state)", "sd(Intercept | state:fips)"} < set(summary.index)


def test_the_preface(capsys):
    run_examples("index.qmd")
    printed = capsys.readouterr().out.splitlines()
    (row,) = [line.split() for line in printed if line.startswith("basement")]
    estimate, sd = map(float, row[1:3])
    assert estimate == pytest.approx(compute_within_county_slope(datasets.radon("MN")), abs=sd)


def test_the_python_page(capsys):
    values, namespace = run_examples("docs/python.md")
    homes = datasets.radon("MN")
    assert "log_uranium" in capsys.readouterr().out

    # JAGS gives 0.668 and 0.722 for the two slopes, and 0.760 for sigma.
    saved = values["xarray.open_datatree('draws.nc').posterior.beta.mean(['chain', 'draw'])"]
    assert saved.to_numpy()[1:] == pytest.approx([0.668, 0.722], abs=0.01)
    predicted = values["model.predict(homes.head())"]
    assert predicted.sd.to_numpy() == pytest.approx(np.full(5, 0.76), abs=0.05)
    assert predicted.estimate[1] - predicted.estimate[0] == pytest.approx(0.668, abs=0.01)
    call = "arviz_stats.compare({'uranium': model.to_arviz(), 'none': simpler.to_arviz()})"
    assert values[call].index.tolist() == ["uranium", "none"]

    # Maximum likelihood with a free intercept per state reproduces the groups' total cases.
    totals = datasets.census().pivot_table(["people", "ill"], "state", "race", "sum")
    people, cases = (totals[name][["nbw", "fbw", "black"]].to_numpy() for name in ("people", "ill"))

    def compute_risks(parameters):
        return expit(parameters[2:, None] + np.r_[0, parameters[:2]])

    def compute_scores(parameters):
        residuals = cases - people * compute_risks(parameters)
        return np.r_[residuals.sum(0)[1:] / cases.sum(0)[1:], residuals.sum(1) / cases.sum(1)]

    solution = optimize.root(compute_scores, np.r_[2, 2, np.full(len(totals), -4.0)]).x
    first, second, _ = np.average(compute_risks(solution), axis=0, weights=people.sum(1))
    fixed = values["census.contrast('race', 'nbw', 'fbw')"]
    expected = [first, second, second - first, second / first]
    assert fixed.estimate.tolist() == pytest.approx(expected, rel=0.005)
    averaged = values["census.contrast('race', 'nbw', 'fbw', groups='new')"]
    assert averaged.lower.difference < second - first < averaged.upper.difference
    assert averaged.sd.difference > 10 * fixed.sd.difference

    def compute_loss(parameters):
        level, slope, sigma = parameters
        return -stats.t.logpdf(homes.log_radon, 4, level + slope * homes.basement, sigma).sum()

    maximum = optimize.minimize(compute_loss, [1, 0, 1], method="Nelder-Mead").x
    robust = values["posterior.summary()"].loc[["level", "slope", "sigma"]]
    assert ((robust.estimate - maximum).abs() < 0.25 * robust.sd).all()

    call = "numpyro.infer.Predictive(unobserved, mcmc.get_samples())(jax.random.key(1))['y']"
    replicated = np.asarray(values[call])
    assert replicated.shape == (200, len(homes))
    assert replicated.std(0).mean() == pytest.approx(0.76, abs=0.05)
    assert namespace["mcmc"].get_samples()["beta"][:, 1].mean() == pytest.approx(0.668, abs=0.03)


def test_the_ecological_page():
    values, _ = run_examples("docs/ecological.md")
    # The example files are the 1930 census by race, so the true cells are known.
    totals = datasets.census().groupby("race")[["ill", "people"]].sum()
    true_risk = totals.ill.black / totals.people.black
    areas = pd.read_csv(DATA / "examples/areas.csv")

    bounds = values["ecological.bounds(areas).summary()"].loc["risk_exposed"]
    most_cases = np.minimum(areas.exposed, areas.cases).sum()
    assert (bounds.lower, bounds.upper) == pytest.approx((0, most_cases / areas.exposed.sum()))

    hybrid = values["ecological.hybrid(areas, records).summary()"]
    table = values["crosstab.hierarchical(totals, totals.tally(sample))"]
    for interval in (hybrid.loc["risk_exposed"], table.loc["exposed", "cases"]):
        assert interval.lower < true_risk < interval.upper < interval.lower + 0.06

    # The example's confounder is unrelated to the outcome, so adjusting for it changes little.
    adjusted, crude = values["found['log_odds_ratio']"], hybrid.loc["within_log_odds_ratio"]
    assert adjusted.estimate == pytest.approx(crude.estimate, abs=crude.sd)
