"""The normal linear model with its group effects integrated out, in units of sigma.

A normal outcome is this model. Any other is close to it near its peak, which gives the other
families their starting values, their coordinates and their degrees of freedom.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from analysis.multilevel.approximate import smallmatrix as sm
from analysis.multilevel.approximate.crossed import Crossed
from analysis.multilevel.approximate.elimination import Arrays, Eliminated, Structure
from analysis.multilevel.approximate.nested import Nested
from analysis.multilevel.rows import Rows, project_out

RIDGE = 1e-14  # the size of rounding error, which must not make the cross-products indefinite


def structure(rows: Rows) -> Structure:
    return Crossed(rows) if (parents := rows.parents()) is None else Nested(rows, parents)


class Linear:
    def __init__(self, rows: Rows) -> None:
        self.rows, self.structure = rows, structure(rows)
        freedom, squares = rows.leftover or (0.0, 0.0)
        self.count, columns = len(rows.y) + freedom, rows.x.shape[1] + 1
        self.cost = self.structure.cost + columns * len(rows.y)
        nested = self.structure if isinstance(self.structure, Nested) else None
        left = np.vstack([*(nested.z if nested else []), rows.x.T, rows.y - rows.offset])
        x_and_y = left[-columns:]
        sums_of_squares = np.vecdot(x_and_y, x_and_y)
        ridge = RIDGE * np.diag(sums_of_squares)
        if nested:
            # What the first term cannot reach does not depend on its covariance. Setting that apart
            # once makes each point cheap, and keeps it exact when the groups are far apart.
            width = len(nested.z[0])
            self.reached = project_out(left, width, nested.first)[:, :, None]
            above, left = left[width:-columns], left[width:]
            self.left_above = np.array([nested.first.sum(one * left) for one in above])
            self._fewer: tuple[ndarray, ...] = (
                self.reached,
                rows.classes[0],
                np.ones(nested.first.count),
            )
            if not len(above):
                self._fewer = _merge_groups(self.reached, rows.classes[0])
            self.cost, left = self._fewer[0].size, left[len(above) :]
        self.within = left @ left.T + ridge
        self.within[-1, -1] += squares
        self.cost += self.within.size

    @cached_property
    def table(self) -> ndarray:
        """D, as (columns, rows)."""
        return np.vstack([self.rows.x.T, self.rows.y - self.rows.offset])

    def marginal(self, scales: Arrays) -> tuple[ndarray, ndarray]:
        """D'V⁻¹D for D = [X y], and half the log determinant of V, the covariance of the rows."""
        parts = sm.batches(scales[0].shape[2], self.cost)
        found = [self._marginal([scale[:, :, part] for scale in scales]) for part in parts]
        products, log_root = map(np.concatenate, zip(*found, strict=True))
        return products, log_root

    def eliminate(self, scales: Arrays, table: ndarray | None = None) -> Eliminated:
        tail = self.table if table is None else table
        return self.structure.eliminate(np.ones((1, tail.shape[1])), tail[:, None], scales)

    def residuals(self, scales: Arrays, columns: ndarray) -> ndarray:
        """V⁻¹ times each column, at one point: what the effects leave of it."""
        eliminated, mixes = self.eliminate(scales, columns), np.eye(len(columns))
        return columns - self.rows.effects_in_rows(eliminated.effects(mixes))

    def _marginal(self, scales: Arrays) -> tuple[ndarray, ndarray]:
        if not isinstance(nested := self.structure, Nested):
            eliminated = self.eliminate(scales)
            return self.within - eliminated.explained, eliminated.log_root
        reached, classes, repeats = self._fewer
        whitened, log_root = whiten(reached, sm.of_groups(scales[0], classes))
        above = len(self.left_above)
        products, log_root = self.within + sm.gram(whitened[:, above:]), log_root @ repeats
        if not above:
            return products, log_root
        upper = self.left_above[:, :, None] + sm.product(
            sm.transpose(whitened[:, :above]), whitened
        )
        rest = nested.climb(nested.parents[0].sum(upper), nested.by_group(scales)[1:])
        return products - rest.explained, log_root + rest.log_root


def whiten(reached: ndarray, scale: ndarray) -> tuple[ndarray, ndarray]:
    """Each group's rows freed of their covariance, and half its log determinant."""
    spread = sm.product(reached[:, : len(scale)], scale)
    low = sm.cholesky_plus_identity(sm.product(spread, sm.transpose(spread)))
    return sm.solve(low, reached[:, len(scale) :]), sm.log_diagonal(low)


def _merge_groups(reached: ndarray, classes: ndarray) -> tuple[ndarray, ...]:
    """Fewer groups with the same likelihood, their classes, and how many each stands for.

    Groups with the same varying columns enter only through the cross-products of their others,
    which a QR decomposition keeps in a few rows. An intercept needs a few for each group *size*.
    """
    (width, columns, _, count), repeats = reached.shape, np.ones(len(classes))
    own = reached[:, :width].reshape(-1, count)
    keys = np.vstack([(own / (np.abs(own).max(1, keepdims=True) + 1e-300)).round(11), classes])
    order = np.lexsort(keys)
    starts = np.flatnonzero(np.append(True, (np.diff(keys[:, order]) != 0).any(0)))
    sizes, rank = np.diff(starts, append=count), width * (columns - width)
    reached, keep = reached[..., order], np.ones(count, bool)
    for start, size in zip(starts[sizes > 2 * rank], sizes[sizes > 2 * rank], strict=True):
        stacked = reached[:, width:, :, start : start + size].reshape(rank, size)
        root = np.linalg.qr(stacked.T, "r").T
        reached[:, width:, :, start : start + rank] = root.reshape(width, -1, 1, rank)
        repeats[start : start + rank], keep[start + rank : start + size] = size / rank, False
    return np.ascontiguousarray(reached[..., keep]), classes[order][keep], repeats[keep]


class Coefficients(NamedTuple):
    """The normal distribution of the fixed effects, from the Cholesky factor of D'V⁻¹D."""

    low: ndarray

    @classmethod
    def given(cls, products: ndarray) -> Coefficients:
        return cls(np.linalg.cholesky(products))

    @property
    def residual_squares(self) -> ndarray:
        return self.low[..., -1, -1] ** 2

    @property
    def log_volume(self) -> ndarray:
        """Half the log determinant of their covariance."""
        return -np.log(np.linalg.diagonal(self.low)[..., :-1]).sum(-1)

    @property
    def covariance(self) -> ndarray:
        root = np.linalg.inv(self.low[..., :-1, :-1])
        return root.mT @ root

    def at(self, standard: ndarray | float) -> ndarray:
        """The coefficients that lie `standard` SDs from their mean, so 0 gives the mean."""
        target = (self.low[..., -1, :-1] + standard)[..., None]
        return np.linalg.solve(self.low[..., :-1, :-1].mT, target)[..., 0]

    def predict(self, x: ndarray) -> tuple[ndarray, ndarray]:
        """The mean and variance of x'beta, for one x to each distribution."""
        solved = np.zeros(self.low.shape[:-1])[..., :-1]
        for k in range(x.shape[-1]):  # forward substitution, which is quicker than batched LAPACK
            known = np.einsum("...i,...i->...", self.low[..., k, :k], solved[..., :k])
            solved[..., k] = (x[..., k] - known) / self.low[..., k, k]
        return (solved * self.low[..., -1, :-1]).sum(-1), (solved**2).sum(-1)


class Uncertainty(NamedTuple):
    """The covariance of the fixed effects, split by where it comes from.

    Hold the weights of generalised least squares where they are at one point. Then the covariance
    is `noise` times sigma², plus `slopes` times each entry of each term's covariance. That is exact
    at the point, and everywhere in a balanced design.
    """

    noise: ndarray  # (fixed, fixed)
    slopes: tuple[ndarray, ...]  # (width, width, classes, fixed, fixed)

    @classmethod
    def near(cls, linear: Linear, scales: Arrays, penalty: ndarray) -> Uncertainty:
        rows, left = linear.rows, linear.residuals(scales, linear.rows.x.T)
        precision = linear.marginal(scales)[0][0, :-1, :-1] + penalty[:-1, :-1]
        covariance, slopes = np.linalg.inv(precision), []
        left = covariance @ left
        for z, group, classes, scale in zip(rows.z, rows.groups, rows.classes, scales, strict=True):
            pulls = np.array([[np.bincount(group, a * b, len(classes)) for b in left] for a in z.T])
            each = [pulls[..., classes == label] for label in range(scale.shape[-1])]
            slopes.append(np.stack([own[:, None] @ own.mT for own in each], 2))
        return cls(left @ left.T + covariance @ penalty[:-1, :-1] @ covariance, tuple(slopes))

    def covariance(self, scales: Arrays, sigma: ndarray) -> ndarray:
        total = sigma[:, None, None] ** 2 * self.noise
        for scale, slopes in zip(scales, self.slopes, strict=True):
            by_point = sm.product(scale, sm.transpose(scale)).transpose(2, 0, 1, 3)
            total += np.tensordot(by_point, slopes, 3)
        return total
