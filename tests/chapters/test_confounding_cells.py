"""The cells of `confounding`, against closed forms and known truth."""

import re
from types import SimpleNamespace

import in_view
import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from numpyro.infer.util import log_density
from scipy.special import expit

from analysis.book import source

pytestmark = pytest.mark.book

BETWEEN, WITHIN = 0.03, 0.22  # the variances of the true share, and of x around it


@pytest.fixture(scope="module")
def cells():
    return SimpleNamespace(**in_view.run("confounding", odds_ratio=1.5))


@pytest.mark.parametrize("n", [2, 5, 15, 50])
def test_each_estimator_has_the_bias_that_theory_gives_it(cells, n):
    by_ground, by_age = cells.ground_effect * 0.6 / 12, cells.house_effect * 0.4 / 4  # covariances
    theory = {
        ("ground", "Complete pooling"): by_ground / (BETWEEN + WITHIN),
        ("ground", "Fixed effects"): 0,
        ("age", "Complete pooling"): by_age / (BETWEEN + WITHIN),
        ("age", "Fixed effects"): by_age / WITHIN,
    }
    found = cells.slopes.xs(n, level="homes")
    for key, bias in theory.items():
        assert found.estimate[key] == pytest.approx(0.7 + bias, abs=0.01 + 4 * found.sd[key]), key
    ground = found.estimate["ground"]
    assert ground["Mundlak"] == pytest.approx(ground["Fixed effects"])
    assert ground["Complete pooling"] < ground["Random effects"] < ground["Fixed effects"]


def test_the_sample_mean_attenuates_the_context_by_its_reliability(cells):
    true = cells.ground_effect / 0.6
    for share, reliability in {"true_share": 1, "x_bar": 5 / (5 + WITHIN / BETWEEN)}.items():
        found = cells.context[share]
        assert found.estimate == pytest.approx(reliability * true, abs=4 * found.sd)


def test_in_the_census_a_varying_intercept_adjusts_as_fixed_effects_do(cells):
    rows = cells.rows
    x = np.hstack([pd.get_dummies(rows.race, drop_first=True), pd.get_dummies(rows.state)]) * 1.0
    b = np.linalg.lstsq(x, np.log(rows.ill / (rows.people - rows.ill)))[0]
    for _ in range(20):
        p = expit(x @ b)
        information = x.T * (rows.people * p * (1 - p)).to_numpy() @ x
        b += np.linalg.solve(information, x.T @ (rows.ill - rows.people * p))
    assert cells.ladder["2. Varying intercept"] == pytest.approx(b[:2], abs=0.001)


def test_in_the_census_model_4_gives_each_class_its_mean_log_odds_ratios(cells):
    rows = cells.rows.assign(log_odds=lambda r: np.log(r.ill / (r.people - r.ill)))
    means = rows.pivot_table("log_odds", "jim_crow", "race").to_numpy()
    found = [cells.ladder["4. In the other states"], cells.ladder["4. In Jim Crow states"]]
    assert np.array(found) == pytest.approx(means[:, 1:] - means[:, :1], abs=0.02)


def test_shares_have_the_margins_and_the_odds_ratio_asked_for(cells):
    rng = np.random.default_rng(0)
    exposed, old = rng.uniform(0.01, 0.99, (2, 500))
    psi = np.r_[1.0, rng.lognormal(0, 2, 499)]
    with jax.enable_x64():
        table = np.asarray(cells.shares(exposed, old, psi))
    assert (table > 0).all()
    assert table @ cells.X == pytest.approx(exposed)
    assert table @ cells.Z == pytest.approx(old)
    assert table[:, 0] * table[:, 3] / (table[:, 1] * table[:, 2]) == pytest.approx(psi)


def test_the_adjusted_hybrid_covers_the_truth_unless_areas_are_confounded(cells):
    """By the posterior's peak and curvature, which are much quicker than NUTS."""

    def energy(v, seen, rest):
        named = {"beta": v[0], "delta": v[1], "psi": jnp.exp(v[2]), "mu": v[3]}
        named |= {"sigma": jnp.exp(v[4]), "alpha": v[5:]}
        return -log_density(cells.adjusted_hybrid, (seen, rest), {}, named)[0] - v[2] - v[4]

    slope_and_curve = jax.jit(lambda *at: (jax.grad(energy)(*at), jax.hessian(energy)(*at)))

    def peak(number, by_area=0.0):
        seen, rest = cells.arrange(*cells.simulate(number, by_area))
        alpha = np.log(rest["case"] / (rest["people"] - rest["case"])) - 0.9
        v = np.r_[0.4, 1.5, 2, alpha.mean(), np.log(alpha.std()), alpha]
        for _ in range(40):
            with jax.enable_x64():
                slope, curve = map(np.asarray, slope_and_curve(v, seen, rest))
            values, vectors = np.linalg.eigh(curve)
            step = vectors @ (vectors.T @ slope / np.abs(values))
            v = v - step / max(1, np.abs(step).max() / 0.2)
        assert np.abs(step).max() < 1e-6
        return v[0], np.sqrt(np.linalg.inv(curve)[0, 0])

    sampled = cells.posterior.sites["beta"]
    assert peak(cells.population) == pytest.approx((sampled.mean(), sampled.std()), abs=0.02)

    truth = np.log(cells.odds_ratio)
    estimate, sd = np.transpose([peak(number) for number in range(200)])
    assert estimate.mean() == pytest.approx(truth, abs=0.03)
    assert 0.9 <= np.mean(np.abs(estimate - truth) < 1.96 * sd) <= 0.99
    assert cells.crude["log_odds_ratio"].lower > truth
    assert np.mean([peak(number, 0.5)[0] for number in range(40)]) > truth + 0.15


def test_the_shorthand_left_to_the_reader_runs_and_agrees_with_the_records(cells):
    (printed,) = re.findall(r"```python\n(.*?)```", source.read("confounding").text, re.DOTALL)
    exec(printed, names := dict(vars(cells)))
    found, records = names["shorthand"]["log_odds_ratio"], cells.alone.summary().loc["exposed"]
    assert found.estimate == pytest.approx(records.estimate, abs=records.sd)
    assert found.sd == pytest.approx(records.sd, rel=0.2)
