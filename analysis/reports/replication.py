"""Predictive checks: the real data beside data sets simulated from the fit."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy import ndarray

from analysis.multilevel import Fit, parse_formula
from analysis.reports import outcomes, predictors

BUDGET = 10_000_000  # rows times data sets
TAIL, MAX_TRENDS, STRAYS = 0.025, 5, 2
DISPERSION, UNEQUAL_SDS = "Dispersion", "Inequality of groups' SDs"
Statistics = dict[str, float]


class Check(NamedTuple):
    observed: pd.Series  # a value for each statistic
    simulated: pd.DataFrame  # a row for each simulated data set

    def misfits(self) -> list[str]:
        """The statistics whose real value is outside the central 95% of the simulated ones."""
        above, below = self.simulated >= self.observed, self.simulated <= self.observed
        return list(self.observed.index[np.minimum(above.mean(), below.mean()) < TAIL])


class Replicated(NamedTuple):
    data_sets: int
    rows: Check
    groups: dict[str, Check]  # by factor, if new groups of it can be simulated
    trends: dict[str, pd.DataFrame]  # by predictor and bin: gap, and the model's lower and upper

    def off_trend(self) -> list[str]:
        """The predictors with more bins outside the model's range than chance would put there."""
        outside = {k: (t.gap < t.lower) | (t.gap > t.upper) for k, t in self.trends.items()}
        return [name for name, own in outside.items() if own.sum() > STRAYS]


def replicate(model: Fit, frame: pd.DataFrame) -> Replicated:
    """Statistics of the groups come from simulated *new* groups, or they could hardly fail."""
    count = int(np.clip(BUDGET // len(frame), 50, 500))
    real, statistics = model.observed.outcome.to_numpy(), _Statistics(model)
    strangers, renewed = _in_new_groups(model, frame)
    sets = [real, *model.simulate(strangers, draws=count)]
    groups = {name: _check([statistics.of_groups(y, name) for y in sets]) for name in renewed}
    sets = [real, *model.simulate(draws=count)]
    rows = _check([statistics.of_rows(y) for y in sets])
    return Replicated(count, rows, groups, dict(_trends(model, frame, sets)))


def _check(each: list[Statistics]) -> Check:
    found = pd.DataFrame(each)
    found = found.loc[:, np.isfinite(found).all() & (found.round(9).nunique() > 1)]
    return Check(found.iloc[0], found.iloc[1:])


def _in_new_groups(model: Fit, frame: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """The rows with their groups renamed, and the factors that this renews.

    A column that is also a predictor cannot be renamed.
    """
    formula = parse_formula(model.formula)
    parts = [*formula.outcomes, *formula.predictors, *formula.offsets]
    parts += [part for part in formula.factors if not part.column]
    free = {part.column for part in formula.factors} - {c for part in parts for c in part.columns}
    renamed = {name: "\0" + frame[name].astype(str) for name in frame if name in free}
    renewed = [
        name
        for name, term in zip(formula.factor_names, formula.groups, strict=True)
        if any(part.column in renamed for part in term.factor)
    ]
    return frame.assign(**renamed), [name for name in model.factors if name in renewed]


class _Statistics:
    """Each is the same function of a real outcome as of a simulated one."""

    def __init__(self, model: Fit) -> None:
        self.family, self.is_count = model.family, outcomes.is_count(model)
        self.link = model.design.family.link
        self.trials, self.fixed = model.observed.trials.to_numpy(), outcomes.without_groups(model)
        self.groups = {name: model.groups(name).cat.codes.to_numpy(int) for name in model.factors}
        # Groups of one row each would leave nothing within them to look at.
        self.sizable = [g for g in self.groups.values() if g.max() + 1 < 0.9 * len(g)]
        self.sizable.sort(key=np.max)

    def of_groups(self, y: ndarray, factor: str) -> Statistics:
        total, fixed, trials = (
            np.bincount(self.groups[factor], own) for own in (y, self.fixed, self.trials)
        )
        gaps = self.link(total, trials) - self.link(fixed, trials)
        gaps -= gaps.mean()
        found = {"Spread": gaps.std(), "Skewness": _moment(gaps, 3)}
        found["Farthest group"] = np.abs(gaps).max()
        if self.family == "binomial":
            found["Share that are one-sided"] = ((total == 0) | (total == trials)).mean()
        return found

    def of_rows(self, y: ndarray) -> Statistics:
        expected = self.fixed
        for group in self.sizable:  # match each group's total: by scaling counts, or else shifting
            weight = expected if self.is_count else self.trials
            gaps = np.bincount(group, y - expected) / np.bincount(group, weight).clip(1e-300)
            expected = expected + weight * gaps[group]
        residuals = y - expected
        if self.family == "normal":
            found = {"Skewness": _moment(residuals, 3), "Kurtosis": _moment(residuals, 4)}
            if self.sizable:
                found[UNEQUAL_SDS] = _inequality(residuals, self.sizable[-1])
            return found
        if not self.is_count and self.trials.max() == 1:  # a yes or no has no scatter of its own
            return {}
        variance = expected if self.is_count else self.trials
        dispersion = (residuals**2 / variance.clip(1e-9)).mean()
        return {DISPERSION: dispersion, "Share of zeros": (y == 0).mean()}


def _moment(centred: ndarray, power: int) -> float:
    squares = centred * centred
    top = squares @ (centred if power == 3 else squares) / len(centred)
    return top / squares.mean() ** (power / 2) if squares.any() else 0.0


def _inequality(residuals: ndarray, group: ndarray) -> float:
    sizes = np.bincount(group)
    sds = np.sqrt(np.bincount(group, residuals**2)[sizes > 1] / (sizes[sizes > 1] - 1))
    return sds.std() / sds.mean() if sds.any() else 0.0


def _trends(
    model: Fit, frame: pd.DataFrame, sets: list[ndarray]
) -> Iterator[tuple[str, pd.DataFrame]]:
    """Mean residuals, in bins of each numerical predictor and of the groups' sizes."""
    numbers = [frame[name] for name in predictors.names(model)]
    axes = [x for x in numbers if not predictors.is_category(model, x) and x.nunique() > 2]
    finest = max(map(model.groups, model.factors), key=pd.Series.nunique).cat.codes
    sizes = pd.Series(np.bincount(finest)[finest], dtype=float, name="Rows in the group")
    exposure = outcomes.exposure(model)
    for values in [*axes[:MAX_TRENDS], *[sizes] * (sizes.nunique() > 1)]:
        codes, centres = predictors.bins(values)
        means = np.array([np.bincount(codes, y) for y in sets])
        means /= np.bincount(codes, exposure).clip(1e-300)
        gaps = means - means[1:].mean(0)
        lower, upper = np.quantile(gaps[1:], [TAIL, 1 - TAIL], axis=0)
        yield values.name, pd.DataFrame({"gap": gaps[0], "lower": lower, "upper": upper}, centres)
