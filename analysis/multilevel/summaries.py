"""Draws summed up as an estimate, an SD and an interval: of effects, rows, groups and contrasts."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from numpy import ndarray

from analysis.multilevel.approximate import smallmatrix as sm
from analysis.multilevel.approximate.effects import Simulated
from analysis.multilevel.prediction import Predictor
from analysis.multilevel.rows import Grouping, Rows
from analysis.sampling.posterior import describe

BUDGET, FEWEST_DRAWS = 20_000_000, 500  # past so many rows times draws, an average thins its draws


def of_effects(predictor: Predictor, term: int, level: float) -> ndarray:
    """Of shape (groups, width, 4)."""
    parts = [
        np.stack([describe(draws, level, means) for draws, means in zip(*b, strict=True)], 1)
        for b in predictor.in_batches(term, alone=True)
    ]
    return np.concatenate(parts)


def of_rows(predictor: Predictor, rows: Rows, of: str, level: float) -> ndarray:
    family, sigma = predictor.model.family, predictor.draws.sigma
    first, kinds = _distinct(rows, rows.trials)
    rows, table = rows.take(first), np.empty((len(first), 4))
    for at, eta in predictor.linear_predictors(rows, alone=True):
        values = family.mean(eta.draws)
        means = eta.means if family.is_linear else values
        if of == "outcome":
            pairs = zip(eta.draws.T, rows.trials[at], strict=True)
            values = np.array([family.simulate(*row, sigma, predictor.rng(2)) for row in pairs]).T
            means = rows.trials[at] * means
        table[at] = describe(values, level, means)
    return table[kinds]


def of_group_means(predictor: Predictor, term: int, level: float) -> ndarray:
    rows = predictor.model.rows
    draws, means = _averages(predictor, rows, rows.groups[term], new_groups=False)
    parts = sm.batches(draws.shape[1], len(draws))
    return np.vstack([describe(draws[:, at], level, means[:, at]) for at in parts])


def of_contrast(predictor: Predictor, rows: Rows, new_groups: bool, level: float) -> ndarray:
    """Of the first half of the rows and the second. A ratio needs both to be surely positive."""
    draws, means = _averages(predictor, rows, np.repeat([0, 1], len(rows.y) // 2), new_groups)
    (first, second), (a, b) = draws.T, means.mean(0)
    ratio = second / first if (draws > 0).all() else np.full(len(draws), np.nan)
    estimates = np.array([[a, b, b - a, np.median(ratio)]])
    return describe(np.column_stack([draws, second - first, ratio]), level, estimates)


def mean_variance(predictor: Predictor, term: int) -> ndarray:
    """Draws of the variance that one term adds to a row, on average."""
    scale = predictor.draws.scales[term]
    return np.einsum("cab,akdc,bkdc->d", predictor.model.rows.moments(term), scale, scale)


def _distinct(rows: Rows, more: ndarray) -> tuple[ndarray, ndarray]:
    """The first row of each kind, and each row's kind. Rows of one kind share one prediction."""
    kinds = rows.cells()
    for key in (*rows.predictors(), more):
        codes, values = pd.factorize(key)
        kinds = pd.factorize(kinds * len(values) + codes)[0]
    return np.unique(kinds, return_index=True)[1], kinds


def _averages(predictor: Predictor, rows: Rows, sets: ndarray, new_groups: bool) -> Simulated:
    """Draws of the mean outcome in each set, (draws, sets). A row counts once for each trial."""
    weight = rows.trials / np.bincount(sets, rows.trials).clip(1e-300)[sets]
    if predictor.model.family.is_linear:  # the mean of predictions is the prediction at the mean
        kinds = pd.factorize(rows.cells() * (sets.max() + 1) + sets)[0]
        first, total = np.unique(kinds, return_index=True)[1], Grouping(kinds, kinds.max() + 1).sum
        x, offset, *z = (
            total(a.T * weight) / total(weight) for a in (rows.x, rows.offset, *rows.z)
        )
        rows = rows.take(first)._replace(x=x.T, offset=offset, z=tuple(own.T for own in z))
    else:
        first, kinds = _distinct(rows, sets)
        rows = rows.take(first)
    sets, weight = sets[first], np.bincount(kinds, weight)
    predictor = predictor.thinned(max(FEWEST_DRAWS, BUDGET // len(sets)))
    sums = np.zeros((2, sets.max() + 1, predictor.count))
    for at, means in _means(predictor, rows, new_groups):
        seen, place = np.unique(sets[at], return_inverse=True)
        sums[:, seen] += Grouping(place, len(seen)).sum(means * weight[at]).mT
    return Simulated(*sums.mT)


def _means(predictor: Predictor, rows: Rows, new_groups: bool) -> Iterator[tuple[ndarray, ndarray]]:
    """Batches of row positions, each with draws of their means and stand-ins with less noise."""
    family, draws = predictor.model.family, predictor.draws
    if not new_groups:
        for at, eta in predictor.linear_predictors(rows):
            yield at, family.mean(np.array(eta))
        return
    beta = predictor.model.coefficients(draws.beta)
    for part in sm.batches(len(rows.y), predictor.count):
        some, variance = rows.take(part), np.zeros(1)
        for k, scale in enumerate(draws.scales):
            own = sm.of_groups(scale, some.classes[k][some.groups[k]])
            variance = variance + (sm.apply(sm.transpose(own), some.z[k].T[:, None]) ** 2).sum(0)
        eta = some.offset + beta @ some.x.T
        yield np.arange(part.start, part.stop), family.average(eta, variance)[None]
