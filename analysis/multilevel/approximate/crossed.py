"""Elimination for terms that are not all nested: the first group by group, the rest together.

The effects of every term but the first have a place in one series. A link is a group of the first
term and a place that share a row.
"""

import numpy as np
from numpy import ndarray
from scipy.linalg import cholesky, solve_triangular
from scipy.sparse import csr_array

from analysis.multilevel.approximate import smallmatrix as sm
from analysis.multilevel.approximate.elimination import (
    Arrays,
    Eliminated,
    Noise,
    Structure,
    absorb,
    mixed,
)
from analysis.multilevel.rows import Grouping, Rows

MANY_CROSSED = 200  # places, past which a factorisation is worth avoiding


class Crossed(Structure):
    def __init__(self, rows: Rows) -> None:
        super().__init__(rows)
        self.size, self.shapes, each = 0, [], []
        for z, group, classes in zip(self.z[1:], rows.groups[1:], rows.classes[1:], strict=True):
            each.append(self.size + len(classes) * np.arange(len(z))[:, None] + group)
            self.shapes.append((len(z), len(classes)))
            self.size += len(z) * len(classes)
        places, size = np.vstack(each), self.size
        self.places = Grouping(places.ravel(), size)
        self.pair_at, self.pairs = _distinct(places[:, None] * size + places)
        self.link_at, self.links = _distinct(rows.groups[0] * size + places)
        self.link_group = Grouping(self.link_at // size, self.first.count)
        self.link_place = Grouping(self.link_at % size, size)
        self.cost = 3 * self.cost + size**2 + size**3 // 1000

    def eliminate(self, weight: ndarray, tail: ndarray, scales: Arrays) -> Eliminated:
        scales, group = self.by_group(scales), self.link_group.index
        low, by_tail = absorb(self._products(self.z[0], weight, tail), scales[0])
        first, *rest = (
            sm.apply(sm.transpose(sm.of_groups(scale, own)), z[:, None])
            for scale, z, own in zip(scales, self.z, self.rows.groups, strict=True)
        )
        others = np.concatenate(rest).swapaxes(0, 1)  # Z scale: (points, columns, rows)
        points, weighted = len(others), others * weight[:, None]
        linked = self.links.sum((first[:, :, None] * weighted).reshape(len(first), points, -1))
        by_others = sm.solve(low[..., group], linked)

        precision = self._taken(by_others)
        direct = self.pairs.sum((others[:, None] * weighted[:, :, None]).reshape(points, -1))
        precision.reshape(points, -1)[:, self.pair_at] += direct
        precision.reshape(points, -1)[:, :: self.size + 1] += 1
        root = cholesky(precision.mT, lower=True, overwrite_a=True, check_finite=False)
        pulls = [
            self.places.sum((others * column[:, None]).reshape(points, -1))
            - self.link_place.sum((by_others * own[..., group]).sum(0))
            for column, own in zip(tail, sm.transpose(by_tail), strict=True)
        ]
        half = _solve(root, np.stack(pulls, -1), "N")

        def standard(mix: ndarray, noise: Noise) -> Arrays:
            pull = (half @ mix[..., None])[..., 0]
            for part, own in zip(self._by_term(pull), noise[1:], strict=True):
                part += own
            u = _solve(root, pull[..., None], "T")[..., 0]
            pushed = self.link_group.sum(by_others * u[:, self.link_place.index])
            own = sm.solve_transposed(low, mixed(by_tail, mix) - pushed + noise[0])
            return [own, *self._by_term(u)]

        log_root = sm.log_diagonal(low).sum(-1) + np.log(np.linalg.diagonal(root)).sum(-1)
        return Eliminated(log_root, sm.gram(by_tail) + half.mT @ half, scales, standard)

    def _by_term(self, series: ndarray) -> list[ndarray]:
        """Views of (points, places) as (width, points, groups) for each term."""
        parts = np.split(series, np.prod(self.shapes, axis=1).cumsum()[:-1], axis=1)
        pairs = zip(parts, self.shapes, strict=True)
        return [part.reshape(-1, *shape, copy=False).swapaxes(0, 1) for part, shape in pairs]

    def _taken(self, by_others: ndarray) -> ndarray:
        """The change in the precision of the other effects when the first term's are eliminated."""
        by_point, shape = by_others.swapaxes(0, 1), (self.first.count, self.size)
        if 30 * len(self.link_at) < np.prod(shape):
            width, starts = len(by_others), self.link_group.sizes.cumsum()
            starts = np.append(0, starts + starts[-1] * np.arange(width)[:, None])
            pattern = (
                np.tile(self.link_place.index, width).astype(np.int32),
                starts.astype(np.int32),
            )
            taken = np.empty((len(by_point), self.size, self.size))
            for own, out in zip(by_point, taken, strict=True):
                links = csr_array((own.ravel(), *pattern), (width * shape[0], shape[1]))
                (-links.T.tocsr() @ links).toarray(out=out)
            return taken
        dense = np.zeros((*by_point.shape[:2], np.prod(shape)))
        dense[..., self.link_at] = by_point
        dense = dense.reshape(len(dense), -1, self.size)
        return -dense.mT @ dense


def _distinct(keys: ndarray) -> tuple[ndarray, Grouping]:
    distinct, index = np.unique(keys.ravel(), return_inverse=True)
    return distinct, Grouping(index, len(distinct))


def _solve(root: ndarray, b: ndarray, trans: str) -> ndarray:
    if len(root) == 1 < len(b):  # one factor for all the points
        return _solve(root, b.T, trans).T
    return solve_triangular(root, b, trans=trans, lower=True, check_finite=False)
