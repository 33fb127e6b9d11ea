"""Cross-validation of any model, by refitting it at its posterior mode without each fold."""

import numpy as np
from numpy import ndarray

from analysis.errors import InputError
from analysis.multilevel.specification import Specification
from analysis.multilevel.validation.poolings import pooled
from analysis.progress import Counter

FEWEST_FOLDS, MOST_FOLDS, BUDGET = 5, 20, 10_000  # small data afford more: rows times folds


def deal(model: Specification, term: int | None) -> ndarray:
    """Each row's fold. Whole groups of `term` are held out, or else rows from every group.

    The folds depend on the data alone: not on a seed, the order of the rows or the groups' names.
    """
    rows, rng = model.rows, np.random.default_rng(0)
    folds = np.clip(BUDGET // len(rows.y), FEWEST_FOLDS, MOST_FOLDS)
    group = rows.groups[term or 0]
    traits = [np.bincount(group, own).round(6) for own in (rows.y, *rows.x.T, rows.trials)]
    rank = np.argsort(np.lexsort(traits))
    if term is not None:
        return (rng.permutation(len(rank)) % folds)[rank][group]
    order = np.lexsort([rows.y, rows.trials, *rows.x.T, rank[group]])
    group_ranks = rank[group[order]]
    shuffle_within_groups = np.lexsort([rng.random(len(order)), group_ranks])
    order = order[shuffle_within_groups]
    return np.argsort(order) % folds


def held_out_means(
    model: Specification, fold: ndarray, poolings: tuple[str, ...]
) -> dict[str, ndarray]:
    """Each row's mean for one trial, from the other folds."""
    means, rows = {pooling: np.empty(len(fold)) for pooling in poolings}, model.rows
    with Counter("Cross-validation") as counter:
        for k in np.unique(fold):
            held, rest = np.flatnonzero(fold == k), rows.take(np.flatnonzero(fold != k))
            if not model.family.is_inside(rest.y.sum(), rest.trials.sum()):
                raise InputError("One fold holds every success, or every failure.")
            refit = Specification(model.design, model.given, rest)
            for pooling, fitted in pooled(refit, poolings, counter).items():
                means[pooling][held] = fitted.means(rows.take(held))
    return means
