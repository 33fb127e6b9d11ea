"""What a fit says about its predictors: predictions compared at stated values."""

from collections import deque
from itertools import chain, pairwise, zip_longest
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy import ndarray

from analysis import columns
from analysis.errors import InputError
from analysis.multilevel import Fit, parse_formula
from analysis.reports import outcomes

MAX_COMPARISONS = 20
PROBED = 200  # rows, and values, at which the model is tried to learn its shape
FEW_VALUES = 20  # a column with no more is compared at values that it has, unrounded
QUARTILES, CURVE, ENDS = (0.25, 0.75), (0.1, 0.5, 0.9), (0.0, 1.0)
FIELDS = ["column", "a", "b", "varies", "mean_at_a", "mean_at_b"]
FIELDS += [f"{of}{end}" for of in ("difference", "ratio") for end in ("", "_lower", "_upper")]


class Comparisons(NamedTuple):
    table: pd.DataFrame  # `varies` marks an effect that an interaction or a group can change
    omitted: int  # past MAX_COMPARISONS
    refused: dict[str, str]  # the reason, by column


def names(model: Fit) -> list[str]:
    """The columns behind the fixed and varying terms, but not the groups of ave(x, school)."""
    formula = parse_formula(model.formula)
    groups, found = {part.column for part in formula.factors}, []
    for part in formula.predictors:
        found += [name for name in part.columns if name not in groups or len(part.columns) == 1]
    return list(dict.fromkeys(found))


def combined(model: Fit) -> list[str]:
    """The terms that are worked out from several predictors, as I(weight / height^2) is."""
    own, parts = set(names(model)), parse_formula(model.formula).predictors
    return [part.name for part in parts if len(own.intersection(part.columns)) > 1]


def is_category(model: Fit, values: pd.Series) -> bool:
    return values.dtype.kind not in "iufM" or values.name in parse_formula(model.formula).labels


def bins(values: pd.Series, most: int = 10) -> tuple[ndarray, pd.Index]:
    """Each row's bin, and each bin's mean. Many distinct values are cut at their quantiles."""
    if values.nunique() <= most + 2:
        return pd.factorize(values, sort=True)
    edges = values.quantile(np.arange(1, most) / most).drop_duplicates()
    codes = np.unique(edges.searchsorted(values), return_inverse=True)[1]
    return codes, pd.Index(values.groupby(codes).mean())


def raw_means(model: Fit, frame: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """For each predictor, the outcome's `mean` and its `weight`, by category or by bin."""
    found = {}
    for name in names(model):
        if is_category(model, frame[name]):
            labels = columns.categories(frame[name])
            codes, index = labels.codes, labels.categories.astype(str)
        else:
            codes, index = bins(frame[name])
        weight = pd.Series(np.bincount(codes, outcomes.exposure(model)), index)
        means = np.bincount(codes, model.observed.outcome) / weight
        found[name] = pd.DataFrame({"mean": means, "weight": weight})
    return found


def compare(model: Fit, frame: pd.DataFrame) -> Comparisons:
    """`Fit.contrast` of each category with the baseline, and of numbers at a few quantiles.

    Values that the model does not tell apart are passed over.
    """
    steps, refused = {}, {}
    for name in names(model):
        try:
            steps[name] = [(name, a, b) for a, b in _pairs(model, frame, name)]
        except InputError as error:
            refused[name] = str(error)
    in_turn = deque(filter(None, chain.from_iterable(zip_longest(*steps.values()))))
    rows: list[list] = []
    while in_turn and len(rows) < MAX_COMPARISONS:
        name, a, b = in_turn.popleft()
        try:
            linear = _probe(model, frame, name, [a, b])
            if _differs(gaps := linear[1] - linear[0], linear):
                found = model.contrast(name, a, b)[["estimate", "lower", "upper"]].to_numpy()
                varies = _differs(gaps - gaps[0], linear)
                rows.append([name, a, b, varies, *found[:2, 0], *found[2], *found[3]])
        except InputError as error:
            refused[name] = str(error)
    rows.sort(key=lambda row: list(steps).index(row[0]))
    table = pd.DataFrame(rows, columns=FIELDS, dtype=object)
    return Comparisons(table.astype(dict.fromkeys(FIELDS[4:], float)), len(in_turn), refused)


def _pairs(model: Fit, frame: pd.DataFrame, name: str) -> list[tuple[object, object]]:
    if is_category(model, frame[name]):
        baseline, *others = _baseline_first(model, frame[name])
        return [(baseline, other) for other in others]
    return list(pairwise(_points(model, frame, name)))


def _baseline_first(model: Fit, values: pd.Series) -> list[object]:
    """The baseline is the category in which the model's columns for this predictor are zero."""
    labels = columns.categories(values)
    by_label = model.fixed_columns.groupby(labels.codes)
    low, high = by_label.min(), by_label.max()
    own = low.loc[:, (low == high).all() & (low.nunique() > 1)]
    return labels.categories[np.argsort((own != 0).any(axis=1), kind="stable")].tolist()


def _points(model: Fit, frame: pd.DataFrame, name: str) -> list[object]:
    """The quartiles for a straight line, and three values for a curve."""
    values, parts = frame[name], parse_formula(model.formula).predictors
    choices = [QUARTILES, CURVE, ENDS]
    if all(part.column or name not in part.columns for part in parts):
        return next(found for at in choices if len(found := _quantiles(values, at)) > 1)
    distinct = values.drop_duplicates().sort_values()
    grid = distinct.quantile(np.linspace(0, 1, PROBED), interpolation="nearest").drop_duplicates()
    linear = _probe(model, frame, name, grid.tolist())
    along = ((grid - grid.iloc[0]) / (grid.iloc[-1] - grid.iloc[0])).to_numpy()
    is_curve = _differs(linear - linear[0] - np.outer(along, linear[-1] - linear[0]), linear)
    for at in choices[is_curve:]:
        found = _quantiles(values, at)
        if _differs(np.diff(_probe(model, frame, name, found), axis=0), linear):
            return found
    # The term changes at only a few values, as I(age == 65) does.
    return sorted({grid.tolist()[k] for k in (0, np.abs(linear - linear[0]).sum(1).argmax())})


def _quantiles(values: pd.Series, shares: tuple[float, ...]) -> list[object]:
    """Distinct, and rounded by under a sixth of the gap to the next, if that stays in range."""
    points = values.quantile(shares, interpolation="nearest").drop_duplicates()
    if values.dtype.kind == "M" or values.nunique() <= FEW_VALUES or len(points) < 2:
        return points.tolist()
    gaps = np.fmin(points.diff(), -points.diff(-1))
    decimals = -np.floor(np.log10(gaps / 3)).astype(int)
    rounded = map(round, points.tolist(), decimals.tolist(), strict=True)
    low, high = values.min(), values.max()
    return [r + 0 if low <= r <= high else x for r, x in zip(rounded, points, strict=True)]


def _probe(model: Fit, frame: pd.DataFrame, name: str, values: list[object]) -> ndarray:
    """One draw of the linear predictor in some rows, with the column at each value in turn."""
    some = frame.sample(min(PROBED, len(frame)), random_state=0)
    rows = some.iloc[np.tile(np.arange(len(some)), len(values))]
    rows = rows.assign(**{name: pd.Series(values).repeat(len(some)).array})
    return model.simulate(rows, of="linear", draws=1).reshape(len(values), -1)


def _differs(gaps: ndarray, linear: ndarray) -> bool:
    """From zero, by more than rounding."""
    return bool(np.abs(gaps).max(initial=0) > 1e-8 * np.ptp(linear) + 1e-13 * np.abs(linear).max())
