"""The arrays of a multilevel model, and ways to say the same in fewer rows."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from analysis.multilevel.formula.matrices import triangular_root


class Rows(NamedTuple):
    """The tuples have an entry for each group term."""

    x: np.ndarray  # (rows, fixed effects)
    z: tuple[np.ndarray, ...]  # (rows, varying columns)
    groups: tuple[np.ndarray, ...]  # each row's group
    classes: tuple[np.ndarray, ...]  # each *group's* class, which says whose covariance it has
    offset: np.ndarray
    y: np.ndarray
    trials: np.ndarray  # ones, unless a row counts several trials or stands for several rows
    # What merging normal rows left over: degrees of freedom, and their sum of squares.
    leftover: tuple[float, float] | None = None

    def take(self, at: np.ndarray | slice) -> Rows:
        def of(matrix: np.ndarray) -> np.ndarray:  # each column stays in one piece of memory
            return matrix[at] if isinstance(at, slice) else matrix.T.take(at, 1).T

        def same_or_some(values: np.ndarray) -> np.ndarray:  # a constant stays one number
            some = values[at]
            return some if values.strides[0] else np.broadcast_to(values[:1], some.shape)

        return self._replace(
            x=of(self.x),
            z=tuple(map(of, self.z)),
            groups=tuple(group[at] for group in self.groups),
            offset=same_or_some(self.offset),
            y=self.y[at],
            trials=same_or_some(self.trials),
        )

    def terms(self, *kept: int) -> Rows:
        z, groups, classes = ([own[k] for k in kept] for own in (self.z, self.groups, self.classes))
        return self._replace(z=tuple(z), groups=tuple(groups), classes=tuple(classes))

    def renumbered(self) -> Rows:
        """Without the groups that have no row here."""
        seen, groups = zip(*(np.unique(g, return_inverse=True) for g in self.groups), strict=True)
        classes = tuple(own[kept] for own, kept in zip(self.classes, seen, strict=True))
        return self._replace(groups=groups, classes=classes)

    def effects_in_rows(self, effects: Sequence[np.ndarray]) -> np.ndarray:
        """z'b in every row, summed over the terms. Effects are (width, points, groups)."""
        parts = (
            column * own.take(group, axis=-1)
            for z, b, group in zip(self.z, effects, self.groups, strict=True)
            for column, own in zip(z.T, b, strict=True)
        )
        return sum(parts, next(parts))

    def parent(self, inner: int, outer: int) -> Grouping | None:
        """The group of one term that each group of another lies in, if each does lie in one."""
        parent = np.zeros(len(self.classes[inner]), int)
        parent[self.groups[inner]] = self.groups[outer]
        is_nested = np.array_equal(parent[self.groups[inner]], self.groups[outer])
        return Grouping(parent, len(self.classes[outer])) if is_nested else None

    def parents(self) -> list[Grouping] | None:
        """Those of each term in the next, if all the terms are nested."""
        each = [self.parent(k, k + 1) for k in range(len(self.z) - 1)]
        return [parent for parent in each if parent] if all(each) else None

    def grouping(self, term: int) -> Grouping:
        return Grouping(self.groups[term], len(self.classes[term]))

    def moments(self, term: int) -> np.ndarray:
        """The mean of zz' over the rows, split by class: (classes, width, width)."""
        z, classes = self.z[term], self.classes[term][self.groups[term]]
        each = [z.T @ (z * (classes == k)[:, None]) for k in range(self.classes[term].max() + 1)]
        return np.array(each) / len(z)

    def predictors(self) -> list[np.ndarray]:
        return [self.offset, *self.x.T, *(column for z in self.z for column in z.T)]

    def cells(self) -> np.ndarray:
        """A number for each combination of groups."""
        cell = self.groups[0]
        for k in range(1, len(self.groups)):
            if not self.parent(0, k):
                cell = pd.factorize(cell * len(self.classes[k]) + self.groups[k])[0]
        return cell


class Grouping:
    """Sums by group, along the last axis."""

    def __init__(self, index: np.ndarray, count: int) -> None:
        self.index, self.count = index, count
        self.sizes = np.bincount(index, minlength=count)
        self._starts = self.sizes.cumsum() - self.sizes
        is_long = len(index) > 8 * count and self.sizes.all()
        self._has_long_runs = is_long and bool((index[1:] >= index[:-1]).all())

    def sum(self, values: np.ndarray) -> np.ndarray:
        if self._has_long_runs:
            return np.add.reduceat(values, self._starts, axis=-1)
        lines = values.size // max(len(self.index), 1)
        bins = self.index + self.count * np.arange(lines)[:, None] if lines > 1 else self.index
        sums = np.bincount(bins.ravel(), values.ravel(), lines * self.count)
        return sums.reshape(*values.shape[:-1], self.count)

    def members(self, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The rows of some groups, and each one's place among those groups."""
        sizes = self.sizes[groups]
        place = np.repeat(np.arange(len(groups)), sizes)
        first = self._starts[groups] - sizes.cumsum() + sizes
        return self._order[first[place] + np.arange(len(place))], place

    @cached_property
    def _order(self) -> np.ndarray:
        return _stable_order(self.index)


def _stable_order(codes: np.ndarray) -> np.ndarray:
    """A stable argsort. NumPy sorts numbers several times faster than it finds their order."""
    return np.sort(codes.astype(np.int64) * len(codes) + np.arange(len(codes))) % len(codes)


def by_groups(rows: Rows) -> np.ndarray:
    """The order that sorts the rows by their last term's groups, then the one before, and so on."""
    order = _stable_order(rows.groups[0])
    for group in rows.groups[1:]:
        order = order[_stable_order(group[order])]
    return order


def add_equal(rows: Rows) -> Rows:
    """Sort the rows by group, and add up the outcomes of those with the same predictors."""
    sample = pd.DataFrame(np.transpose(rows.take(slice(2000)).predictors()))
    if sample.duplicated().mean() > 0.5:
        rows = rows.take(np.lexsort([*rows.predictors(), *rows.groups]))
    else:
        rows = rows.take(by_groups(rows))
    is_first = np.arange(len(rows.y)) == 0
    for key in (*rows.predictors(), *rows.groups):
        is_first[1:] |= key[1:] != key[:-1]
    if is_first.mean() > 0.95:  # not worth a copy
        return rows
    starts = np.flatnonzero(is_first)
    y, trials = (np.add.reduceat(values, starts) for values in (rows.y, rows.trials))
    return rows.take(starts)._replace(y=y, trials=trials)


def rotate(rows: Rows) -> Rows:
    """Fewer rows with the same normal likelihood, which no rotation of the rows can change.

    Under a varying intercept each group becomes one row: its means, times the root of its size.
    The departures from those means fit in a row for each fixed effect, and a sum of squares.
    """
    widths, cell = np.cumsum([z.shape[1] for z in rows.z]), rows.cells()
    (n, p), count = rows.x.shape, int(cell.max()) + 1
    if 2 * (count + p) > n:
        return rows
    table = np.vstack([*(z.T for z in rows.z), rows.x.T, rows.y - rows.offset])
    reached = project_out(table, widths[-1], Grouping(cell, count))
    column, kept = np.nonzero(reached[range(widths[-1]), range(widths[-1])])
    within = triangular_root(table[widths[-1] :].T)
    if n <= len(kept) + p or within[p, p] == 0:
        return rows
    table = np.vstack([reached[column, :, kept], np.pad(within[:p], [(0, 0), (widths[-1], 0)])])
    *z, x, y = np.split(np.asfortranarray(table), [*widths, widths[-1] + p], axis=1)
    example = np.zeros(count, int)
    example[cell] = np.arange(n)
    at = example[np.append(kept, [cell[0]] * p)]
    groups, ones = tuple(group[at] for group in rows.groups), np.ones(len(table))
    leftover = (float(n - len(table)), float(within[p, p] ** 2))
    return Rows(x, tuple(z), groups, rows.classes, 0 * ones, y[:, 0], ones, leftover)


def project_out(table: np.ndarray, width: int, grouping: Grouping) -> np.ndarray:
    """Gram-Schmidt within each group, on the first `width` columns of `table` (columns, rows).

    The table is left with what those columns cannot reach. What they can is returned, as `width`
    rows for each group, in an array of shape (width, columns, groups).
    """
    reached = np.zeros((width, len(table), grouping.count))
    for k in range(width):
        length = np.sqrt(grouping.sum(table[k] ** 2))
        # A small group may not span every column.
        is_new = length > 1e-11 * np.sqrt((reached[:k, k] ** 2).sum(0))
        if is_new.any():
            unit = table[k] * (is_new / np.where(is_new, length, 1))[grouping.index]
            reached[k, k] = length * is_new
            for j in range(k + 1, len(table)):
                reached[k, j] = grouping.sum(unit * table[j])
                table[j] -= unit * reached[k, j][grouping.index]
        table[k] = 0
    return reached
