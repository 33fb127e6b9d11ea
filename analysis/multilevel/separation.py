"""Separation: rows that the predictors fit perfectly, so that no finite coefficient is best."""

import numpy as np
import pandas as pd

from analysis.multilevel.approximate.linear import structure
from analysis.multilevel.approximate.modes import joint_mode
from analysis.multilevel.families import Family
from analysis.multilevel.formula import matrices
from analysis.multilevel.rows import Rows
from analysis.multilevel.specification import Draws, Specification

CERTAIN = 1e-6  # a weight so small that its row is predicted perfectly
SOME = 20_000  # rows that are tried first


def separation(model: Specification) -> str:
    """Where a plain regression would run off to infinity, in words, or nothing if it would not."""
    rows = model.working.terms(0)
    # If some of the rows hold every coefficient back, more of them can only do the same.
    for step in dict.fromkeys([1 + len(rows.y) // SOME, 1]):
        free, beta = _unbounded(rows.take(slice(None, None, step)), model.family)
        if not free.size:
            return ""
    moves = np.linalg.norm(model.rows.x @ (model.basis @ free), axis=1)
    places, is_left = _one_sided_cells(model, moves > 1e-6 * moves.max())
    if is_left.any():
        pull = np.abs(model.basis @ free @ free.T @ beta) * model.rows.x.std(0)
        places[model.design.fixed.names[pull.argmax()]] = "in some rows"
    outcome = model.design.outcome
    each = (f"{name!r} predicts {outcome!r} perfectly {where}" for name, where in places.items())
    return f"Column {', and '.join(each)} (separation)"


def _unbounded(rows: Rows, family: Family) -> tuple[np.ndarray, np.ndarray]:
    """The directions of beta that nothing holds back and, if there are any, how far it ran."""
    is_open, p = family.is_inside(rows.y, rows.trials), rows.x.shape[1]
    if not (free := _unseen(rows.x[is_open])).size:
        return free, np.zeros(p)
    pooled = Draws(np.empty(0), (np.zeros((rows.z[0].shape[1],) * 2 + (1, 1)),), np.full(1, 0.1))
    mode = joint_mode(structure(rows), family, pooled, 1e-14 * np.eye(p + 1), 1e-8)
    return _unseen(rows.x[is_open | (mode.weight[0] > CERTAIN * rows.trials)]), mode.beta[0]


def _unseen(x: np.ndarray) -> np.ndarray:
    """The directions of beta that change none of these rows."""
    _, lengths, directions = np.linalg.svd(matrices.triangular_root(x))
    return directions[lengths <= 1e-9 * max(lengths[0], 1)].T


def _one_sided_cells(model: Specification, is_separated: np.ndarray) -> tuple[dict, np.ndarray]:
    """For each term, its levels that are wholly separated; and the rows that none explains."""
    rows, places = model.rows, {}
    is_left = is_separated & (rows.trials > 0)
    for parts in dict.fromkeys(model.design.fixed.terms):
        if (cells := matrices.cells(parts, model.design.values)).empty:
            continue
        facts = {"open": ~is_separated, "left": is_left, "y": rows.y, "trials": rows.trials}
        by_cell = pd.DataFrame(facts).groupby([cells[name] for name in cells], observed=True)
        sums = by_cell.sum()
        is_found = (sums.open == 0) & (sums.left > 0) & ~model.family.is_inside(sums.y, sums.trials)
        if is_found.any():
            where = pd.MultiIndex.from_frame(sums.index[is_found].to_frame()).tolist()
            places[":".join(cells)] = f"where {matrices.in_words(list(cells), where)}"
            is_left = is_left & ~is_found.to_numpy()[by_cell.ngroup()]
    return places, is_left
