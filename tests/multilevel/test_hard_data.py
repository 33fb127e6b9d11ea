"""Hard data get the right answer, or one line that names the cause."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from marks import mark_long
from simulate import assert_same_posterior, grouped

from analysis import InputError, fit

FORMULA = "y ~ x + (1 | g)"
BINOMIAL = {"family": "binomial", "trials": "n"}
DATA = grouped(1, groups=20)


def with_value(column, value, row=7):
    frame = DATA.astype({column: object if isinstance(value, str) else float})
    frame.loc[row, column] = value
    return frame


@pytest.mark.parametrize(
    ("text", "frame", "options", "message"),
    [
        (FORMULA, with_value("y", np.nan), {}, "'y' has a missing value in row 7"),
        (FORMULA, with_value("g", np.nan), {}, "'g' has a missing value in row 7"),
        (FORMULA, with_value("x", np.inf), {}, "'x' is infinite or undefined in row 7"),
        (FORMULA, with_value("x", "<0.5"), {}, "'x' holds numbers, but has '<0.5' in row 7"),
        (FORMULA, with_value("y", "n/a"), {}, "'y' must hold numbers, but has 'n/a' in row 7"),
        (FORMULA, DATA.astype({"x": str}), {}, "numbers stored as text"),
        ("y ~ center(x) + (1 | g)", with_value("x", np.nan), {}, "'x' has a missing value in row 7"),
        ("log(n) ~ x + (1 | g)", with_value("n", 0), {}, "undefined in row 7"),
        ("y ~ X + (1 | g)", DATA, {}, "Unknown column 'X'. Did you mean 'x'"),
        ("yy ~ x + (1 | g)", DATA, {}, "Did you mean 'y'"),
        (FORMULA, DATA.assign(g="a"), {}, "'g' has only one group"),
        (FORMULA, DATA.head(0), {}, "no rows"),
        (FORMULA, DATA.assign(g=DATA.index), {}, "No group of 'g' has more rows"),
        (FORMULA, DATA.assign(x=3.0), {}, "'x' is constant"),
        (FORMULA, DATA.assign(x="a"), {}, "'x' is constant"),
        ("y ~ x + w + v + (1 | g)", DATA.assign(v=2 * DATA.x - 1), {}, "'v' is collinear with 'Intercept', 'x';"),
        (FORMULA, DATA.assign(y=2.0), {}, "'y' has the same outcome"),
        (FORMULA, DATA.assign(y=2 * DATA.x), {}, "residual variance 0"),
        (FORMULA, DATA.assign(y=DATA.w), {}, "residual variance of 0 within"),
        (FORMULA, DATA.assign(x=pd.Timestamp("2020-01-01")), {}, "'x' holds dates"),
        (FORMULA, pd.concat([DATA, DATA.x], axis=1), {}, "more than one column called 'x'"),
        (FORMULA, DATA[DATA.g < 3], {"prior": "flat"}, "too few groups in 'g' for a flat prior"),
        ("y ~ x + (x | g)", DATA.assign(x=DATA.x + 2000), {"prior": "flat"}, "'x' is far from zero"),
        ("y ~ x + (1 | g/h)", DATA.assign(h=DATA.g + 1), {}, "'g' and 'g:h' make the same groups"),
        ("y ~ x + (1 | g) + (1 | row)", DATA.assign(row=DATA.index), {}, "No group of 'row' has more rows"),
        ("y ~ (1 | a) + (1 | b)", pd.DataFrame({"a": np.arange(20_000) // 3, "b": np.arange(20_000) % 5001, "y": np.arange(20_000)}), {}, "crossed factors is 5,000"),
        ("y ~ x", DATA, {}, "needs a group term"),
        ("y ~ x * (1 | g)", DATA, {}, "with '\\+'"),
        ("y ~ x w + (1 | g)", DATA, {}, "backticks"),
        ("y ~ x + nothing(w) + (1 | g)", DATA, {}, "nothing"),
        ("k ~ x + (1 | g)", with_value("k", 99), BINOMIAL, "'k' is above the trials in 'n' in row 7"),
        ("k ~ x + (1 | g)", with_value("k", 0.5), BINOMIAL, "fraction in row 7"),
        ("k ~ x + (1 | g)", with_value("n", -1), BINOMIAL, "'n' is negative in row 7"),
        ("k ~ x + (1 | g)", DATA, {"family": "binomial"}, "no `trials` column"),
        ("k ~ x + (1 | g)", DATA.assign(k=DATA.n * (DATA.g % 2)), BINOMIAL, "both outcomes"),
        ("k ~ w + x + (1 | g)", DATA.assign(k=DATA.n * (DATA.x > 0)), BINOMIAL | {"method": "ml"}, "'x' predicts 'k' perfectly"),
        ("k ~ x + r + (1 | g)", DATA.assign(r=(DATA.k == 0) & (DATA.x < 0)), BINOMIAL | {"method": "ml"}, "'r' predicts 'k' perfectly"),
        (FORMULA, DATA, {"covariance_by": "n"}, "'n' changes within a group"),
        (FORMULA, DATA, {"method": "mcmc"}, "nuts, laplace, ml, reml"),
        (FORMULA, DATA, {"family": "gamma"}, "normal, binomial, poisson, negative-binomial"),
        (FORMULA, DATA, {"family": "poisson"}, "'y' is negative in row"),
        ("k ~ x + (1 | g)", DATA, {"family": "poisson", "method": "reml"}, "REML is for a normal outcome"),
        ("k ~ x + (1 | g)", DATA, {"family": "poisson", "trials": "n"}, "only with family='binomial'"),
        ("k ~ x + (1 | g)", DATA, {"family": "poisson", "method": "ml", "nodes": 4}, "odd number"),
        ("k ~ offset(log(n)) + (1 | g)", with_value("n", 0), {"family": "poisson"}, "undefined in row 7"),
        ("k / 20 ~ x + (1 | g)", DATA, BINOMIAL, "not a whole number out of 'n'"),
        ("k / n ~ x + (1 | g)", DATA, {"family": "binomial"}, "name the column of totals as `trials`"),
        (FORMULA, DATA, {"draws": 10}, "draws must be"),
        (FORMULA, DATA, {"method": "ml", "prior": "flat"}, "takes no prior"),
        (FORMULA, grouped(0, 300).assign(x=lambda d: "id" + d.index.astype(str)), {}, "the limit is 200"),
    ],
)  # fmt: skip
def test_is_refused_in_one_line(text, frame, options, message):
    with pytest.raises(InputError, match=message) as caught:
        fit(text, frame, **{"method": "laplace"} | options)
    assert "\n" not in str(caught.value)


def test_separation_is_noted_when_a_proper_prior_keeps_it_finite():
    frame = DATA.assign(rare=(DATA.k == 0) & (DATA.x < 0))
    model = fit("k ~ x + rare + (1 | g)", frame, method="laplace", **BINOMIAL)
    assert "'rare' predicts 'k' perfectly" in repr(model)
    assert model.summary().upper["rare"] < 0


@pytest.mark.parametrize("method", ["ml", "laplace"])
@settings(max_examples=8, derandomize=True, deadline=None)
@given(seed=st.integers(0, 1000), y_power=st.integers(-9, 9), x_power=st.integers(-9, 9))
def test_units_order_and_labels_change_nothing(method, seed, y_power, x_power):
    frame, y_unit, x_unit = grouped(seed, groups=25), 10.0**y_power, 10.0**x_power
    changed = frame.sample(frac=1, random_state=seed).assign(
        y=lambda d: (d.y + 1000) * y_unit,
        x=lambda d: (d.x + 2000) * x_unit,
        g=lambda d: "id" + (-d.g).astype(str),
    )
    first, second = (
        fit("y ~ x + (x | g)", data, method=method).summary() for data in (frame, changed)
    )
    units = pd.Series({"x": y_unit / x_unit, "sigma": y_unit, "sd(x)": y_unit / x_unit})
    allowed = 1e-4 if method == "ml" else 0.1 * first.sd[units.index]
    assert ((second.estimate / units - first.estimate)[units.index].abs() < allowed).all()


def test_an_uncentred_year_and_its_square_fit_as_well_as_centred_ones():
    frame = grouped(2, groups=30).assign(t=lambda d: (3 * d.x).round())
    centred, raw = (
        fit("k ~ t + I(t**2) + (1 | g)", data, method="laplace", **BINOMIAL)
        for data in (frame, frame.assign(t=frame.t + 2000))
    )
    assert raw.predict().estimate.to_numpy() == pytest.approx(centred.predict().estimate, abs=0.01)


def test_groups_far_apart_are_fitted_as_fixed_effects_would_be():
    frame = grouped(3, groups=30, sd=(1e4, 0))
    within = frame[["x", "y"]] - frame.groupby("g")[["x", "y"]].transform("mean")
    for method in ("ml", "laplace"):
        found = fit(FORMULA, frame, method=method).summary()
        assert found.estimate.x == pytest.approx(
            within.x @ within.y / (within.x @ within.x), abs=0.01
        )
        assert found.estimate["sd(Intercept)"] == pytest.approx(
            frame.groupby("g").y.mean().std(), rel=0.06
        )


@pytest.mark.parametrize("groups", [mark_long(2), 5])
def test_very_few_groups_fit_by_default(groups):
    frame = grouped(4, groups=groups, most=12)
    first, second = (
        fit(FORMULA, frame, method=method, draws=20_000) for method in ("nuts", "laplace")
    )
    assert_same_posterior(first, second, sd=0.15)


def test_a_fit_remembers_nothing_of_an_earlier_one():
    frame = DATA.assign(kind=np.array(list("abc"))[DATA.index % 3])
    fit("y ~ kind + center(x) + (1 | g)", frame, method="ml")
    later = frame[frame.kind != "a"].assign(x=lambda d: d.x + 5)
    found = fit("y ~ kind + center(x) + (1 | g)", later, method="ml").summary().estimate
    by_hand = fit("y ~ kind + x + (1 | g)", later.assign(x=later.x - later.x.mean()), method="ml")
    assert found.to_numpy() == pytest.approx(by_hand.summary().estimate.to_numpy(), abs=1e-5)


def test_rows_with_no_trials_change_nothing():
    padded = pd.concat([DATA, DATA.head(9).assign(k=0, n=0), DATA.head(1).assign(k=0, n=0, g=99)])
    first, second = (fit("k ~ x + (1 | g)", d, method="ml", **BINOMIAL) for d in (DATA, padded))
    assert first.log_likelihood == pytest.approx(second.log_likelihood)


@pytest.mark.parametrize("family", ["binomial", "poisson"])
@pytest.mark.parametrize("level", list("abc"))
@pytest.mark.parametrize("tried_first", [10, 20_000])
def test_separation_names_the_level_even_if_it_is_the_baseline(
    level, family, tried_first, monkeypatch
):
    monkeypatch.setattr("analysis.multilevel.separation.SOME", tried_first)
    frame = DATA.assign(kind=np.array(list("abc"))[DATA.index % 3])
    frame = frame.assign(k=frame.k.mask(frame.kind == level, 0))
    options = BINOMIAL if family == "binomial" else {"family": family}
    (note,) = fit("k ~ x + kind + (1 | g)", frame, method="laplace", **options).notes
    assert f"'kind' predicts 'k' perfectly where kind = '{level}' (separation)" in note


def test_overdispersed_counts_in_the_millions_are_fitted_as_their_logs_would_be():
    frame = DATA.assign(k=np.round(1e6 * np.exp(DATA.y / 5)))
    counts = fit("k ~ x + (1 | g)", frame, family="negative-binomial", method="laplace").summary()
    logs = fit("log(k) ~ x + (1 | g)", frame, method="laplace").summary()
    assert counts.estimate.x == pytest.approx(logs.estimate.x, abs=0.3 * logs.sd.x)


def test_a_steep_dose_is_not_taken_for_separation():
    dose = np.tile([0, 1, 3, 10, 30, 1e3, 1e6], 10)
    k = np.random.default_rng(0).binomial(10, 1 / (1 + np.exp(2 - 0.2 * dose)))
    frame = pd.DataFrame({"g": np.arange(70) // 7, "dose": dose, "k": k, "n": 10})
    model = fit("k ~ dose + (1 | g)", frame, method="ml", **BINOMIAL)
    assert model.summary().estimate.dose == pytest.approx(0.2, abs=0.06)


@pytest.mark.parametrize(
    ("text", "frame", "words"),
    [
        (FORMULA, DATA.assign(y=DATA.y > 0), "use the binomial family"),
        ("y ~ x + (x || g)", DATA.assign(x=DATA.x + 2000), "Write center(x)"),
        ("y ~ x + (1 | g) + (0 + x | g)", DATA.assign(x=DATA.x + 2000), "Write center(x)"),
    ],
)
def test_a_doubtful_model_is_remarked_on(text, frame, words):
    assert words in repr(fit(text, frame, method="laplace"))
    assert not fit(text, DATA, method="laplace").notes
