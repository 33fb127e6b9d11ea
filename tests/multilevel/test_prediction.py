import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from simulate import grouped, layered

from analysis import InputError, fit
from analysis.multilevel import classical, crossvalidation, prediction, scoring

FORMULA = "y ~ x + w + (1 | g)"


@pytest.fixture(scope="module")
def model():
    return fit(FORMULA, grouped(1, groups=15), method="laplace", draws=20_000)


def test_a_new_group_has_the_variance_that_the_model_implies(model):
    rows, draws = pd.DataFrame({"x": [1.0], "w": [0.0], "g": ["unseen"]}), model.draws
    line = draws.Intercept + draws.x
    between, within = (draws["sd(Intercept)"] ** 2).mean(), (draws.sigma**2).mean()
    mean, outcome = model.predict(rows, of="mean").iloc[0], model.predict(rows).iloc[0]
    assert outcome.new_group
    assert outcome.estimate == pytest.approx(line.mean())
    assert mean.sd == pytest.approx(np.sqrt(line.var() + between), rel=0.03)
    assert outcome.sd == pytest.approx(np.sqrt(line.var() + between + within), rel=0.03)


def test_rows_of_one_new_group_share_its_effect(model):
    rows = pd.DataFrame({"x": 0.0, "w": 0.0, "g": [98, 98, 99]})
    first, second, third = model.simulate(rows, of="mean", draws=None).T
    assert np.array_equal(first, second)
    assert np.corrcoef(first, third)[0, 1] < 0.3


def test_a_known_group_is_found_by_its_number_or_its_text(model):
    rows = pd.DataFrame({"x": 0.0, "w": 0.0, "g": [3]}, index=["a"])
    assert not model.predict(rows).new_group["a"]
    assert model.predict(rows).equals(model.predict(rows.assign(g="3")))


@pytest.mark.parametrize("family", ["normal", "binomial"])
def test_intervals_cover_held_out_rows_in_known_and_new_groups(family):
    frame = grouped(2, groups=900, most=9).assign(n=400)
    rng = np.random.default_rng(0)
    frame["k"] = rng.binomial(400, expit(frame.w + rng.normal(size=900)[frame.g]))
    hidden = (frame.g >= 450) | (frame.index % 3 == 0)
    outcome, options = ("y", {}) if family == "normal" else ("k", {"family": family, "trials": "n"})
    formula = "y ~ x + w + (x | g)" if family == "normal" else "k ~ w + (1 | g)"
    predicted = fit(formula, frame[~hidden], method="laplace", draws=1000, **options).predict(
        frame[hidden], of="outcome", level=0.8
    )
    covered = frame[outcome][hidden].between(predicted.lower, predicted.upper)
    assert covered.groupby(predicted.new_group).mean().to_numpy() == pytest.approx(
        [0.8, 0.8], abs=0.05
    )


def test_bad_rows_are_named():
    frame = grouped(1).assign(kind=lambda d: np.where(d.x > 0, "a", "b"))
    fitted = fit("y ~ kind + w + (1 | g)", frame, method="ml")
    with pytest.raises(InputError, match=r"'kind' has 'c'.* row 0"):
        fitted.predict(frame.assign(kind="c"))
    with pytest.raises(InputError, match="Unknown column 'w'"):
        fitted.predict(frame.drop(columns="w"))
    with pytest.raises(InputError, match="'w' must hold numbers"):
        fitted.predict(frame.assign(w="high"))


@pytest.mark.parametrize("method", ["laplace", "ml"])
@pytest.mark.parametrize(
    ("outcome", "options"),
    [("y", {}), ("k", {"family": "binomial", "trials": "n"}), ("count", {"family": "poisson"})],
)
def test_a_prediction_does_not_depend_on_the_rows_beside_it(outcome, options, method):
    frame = layered(1)
    text = f"{outcome} ~ I(x - mean(x)) + I((x / x.std())^2) + (1 | a/b)"
    fitted = fit(text, frame, method=method, draws=1000, **options)
    rows = frame.assign(b=frame.b.mask(frame.index % 5 == 0, 9))
    together = fitted.predict(rows.iloc[::-1], of="outcome")
    for row in (0, 7):
        alone = fitted.predict(rows.loc[[row]], of="outcome").loc[row]
        assert alone.tolist() == pytest.approx(together.loc[row].tolist(), rel=2e-3)


def test_effects_that_were_forgotten_are_drawn_again_the_same(monkeypatch):
    def effects():
        options = {"family": "binomial", "trials": "n", "method": "laplace", "draws": 1000}
        model = fit("k ~ x + (1 | g)", grouped(2, groups=60), **options)
        return model.effect_draws(), model.effect_draws()

    kept, _ = effects()
    monkeypatch.setattr(prediction, "KEPT", 0)
    assert all(np.array_equal(kept, again) for again in effects())
    assert len(np.unique(kept[0])) == 60


def test_a_new_group_in_a_known_one_keeps_what_is_known():
    fitted = fit("y ~ x + (1 | a/b)", layered(2), method="laplace", draws=20_000)
    rows = pd.DataFrame({"x": 0.0, "a": [3, 99], "b": 99})
    draws, effects = fitted.draws, fitted.effect_draws(factor="a")[:, 3, 0]
    inner, outer = ((draws[f"sd(Intercept | {name})"] ** 2).mean() for name in ("a:b", "a"))
    found = fitted.predict(rows, of="mean")
    assert found.new_group.all()
    means = [(draws.Intercept + effects).mean(), draws.Intercept.mean()]
    assert found.estimate.tolist() == pytest.approx(means, abs=0.02)
    variances = [(draws.Intercept + effects).var() + inner, draws.Intercept.var() + inner + outer]
    assert (found.sd**2).tolist() == pytest.approx(variances, rel=0.06)


@pytest.mark.parametrize("groups", ["fixed", "new"])
@pytest.mark.parametrize(
    ("outcome", "options"),
    [("y", {}), ("k", {"family": "binomial", "trials": "n"}), ("count", {"family": "poisson"})],
)
def test_a_contrast_is_the_average_of_simulated_rows(outcome, options, groups):
    frame = layered(3, outer=12).assign(kind=lambda d: np.where(d.c % 2, "p", "q"))
    text = f"{outcome} ~ poly(x, 2) * kind + (x | a) + (1 | a:b)"
    fitted = fit(text, frame, method="laplace", **options)
    rows = frame if groups == "fixed" else pd.concat([frame] * 30, ignore_index=True)
    rows = rows if groups == "fixed" else rows.assign(a=rows.index + 100)
    both = fitted.simulate(pd.concat([rows.assign(x=-1), rows.assign(x=1)]), of="mean", draws=2000)
    weights = rows.n if options.get("trials") else None
    low, high = (np.average(half, 1, weights) for half in np.split(both, 2, axis=1))
    found = fitted.contrast("x", -1, 1, groups=groups)
    for name, draws in {"x = -1": low, "difference": high - low, "ratio": high / low}.items():
        if name == "ratio" and outcome == "y":
            assert found.loc[name].isna().all()  # its means cross zero
            continue
        ends = np.quantile(draws, [0.025, 0.975])
        assert found.loc[name, ["lower", "upper"]].tolist() == pytest.approx(
            ends, abs=0.12 * np.ptp(ends)
        )
    assert found.estimate["difference"] == pytest.approx(
        (high - low).mean(), abs=0.1 * (high - low).std()
    )


def test_a_groups_mean_is_that_of_its_rows():
    frame = layered(4)
    fitted = fit(
        "k ~ x + (1 | ab) + (1 | c)", frame, family="binomial", trials="n", method="laplace"
    )
    expected = (fitted.predict().estimate * frame.n).groupby(frame.c).sum() / frame.groupby(
        "c"
    ).n.sum()
    assert fitted.group_means(factor="c").estimate.tolist() == pytest.approx(
        expected.tolist(), abs=0.005
    )


@pytest.mark.parametrize(
    ("formula", "outlier"), [(FORMULA, 0), (FORMULA, 60), ("y ~ x + (x | g)", 0)]
)
def test_cross_validation_equals_real_refits(formula, outlier):
    frame = grouped(3, groups=10)
    frame.loc[4, "y"] += outlier
    prior = "flat" if formula == FORMULA else "default"
    options = {"method": "laplace", "draws": 20_000, "prior": prior}
    fitted = fit(formula, frame, **options)
    by_row, by_group = (
        crossvalidation.leave_one_out(fitted),
        crossvalidation.leave_group_out(fitted),
    )
    for row in (0, 4):
        refit = fit(formula, frame.drop(row), **options).simulate(frame.loc[[row]], draws=None)
        assert by_row.estimate[row] == pytest.approx(refit.mean(), abs=0.04 * refit.std())
        assert by_row.sd[row] == pytest.approx(refit.std(), rel=0.04)
        assert by_row.pit[row] == pytest.approx((refit < frame.y[row]).mean(), abs=0.02)
    for group in (frame.g[4], 7):
        own = frame.g == group
        means = fit(formula, frame[~own], **options).simulate(frame[own], draws=None).mean(1)
        assert by_group.estimate[group] == pytest.approx(means.mean(), abs=0.05 * means.std())
        assert by_group.pit[group] == pytest.approx((means < frame.y[own].mean()).mean(), abs=0.02)


@pytest.mark.parametrize(("pooling", "term"), [("complete", "1"), ("none", "1"), ("none", "x")])
def test_least_squares_leave_one_out_equals_real_refits(pooling, term):
    frame = grouped(5)
    dummies = pd.get_dummies(frame.g).to_numpy(float)
    x = frame[["x"]].to_numpy()
    columns = {
        "complete": [np.ones_like(x), x],
        "none": [dummies, x if term == "1" else dummies * x],
    }
    matrix = np.hstack(columns[pooling])
    found = classical.least_squares(f"y ~ x + ({term} | g)", frame, pooling).leave_one_out()
    for row in frame.index:
        rest = frame.index != row
        beta, _, rank, _ = np.linalg.lstsq(matrix[rest], frame.y[rest])
        is_estimable = rank == np.linalg.matrix_rank(matrix)
        assert found.estimate[row] == pytest.approx(
            matrix[row] @ beta if is_estimable else np.nan, nan_ok=True
        )


def test_complete_pooling_leave_group_out_equals_real_refits():
    frame = grouped(5)
    found = classical.leave_group_out("y ~ x + (1 | g)", frame)
    for group, own in frame.groupby("g"):
        rest = frame.drop(own.index)
        assert found.estimate[group] == pytest.approx(
            np.polyval(np.polyfit(rest.x, rest.y, 1), own.x.mean())
        )


def test_the_error_of_a_difference_in_rmse_matches_the_bootstrap():
    rng, group = np.random.default_rng(0), np.repeat(np.arange(300), 4)
    first = rng.normal(size=1200)
    second = first + rng.normal(0, 0.6, 300)[group]
    frames = {
        "a": pd.DataFrame({"error": first, "pit": 0.5, "group": group}),
        "b": pd.DataFrame({"error": second, "pit": 0.5}),
    }
    picks = rng.integers(300, size=(3000, 300))
    a, b = (
        np.sqrt((errors.reshape(300, 4)[picks] ** 2).mean((1, 2))) for errors in (first, second)
    )
    assert scoring.compare(frames, "a").se["b"] == pytest.approx((b - a).std(), rel=0.06)
