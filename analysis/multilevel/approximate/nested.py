"""Elimination for terms whose groups each lie inside one group of the next."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray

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


class Level(NamedTuple):
    """One term's rows of the Cholesky factor, in each of its groups."""

    low: ndarray
    by_outer: ndarray
    by_tail: ndarray
    scale: ndarray
    parent: Grouping | None


class Nested(Structure):
    def __init__(self, rows: Rows, parents: list[Grouping]) -> None:
        super().__init__(rows)
        self.every_z = np.vstack(self.z) if parents else self.z[0]
        self.parents = parents  # for each term but the last, its groups' groups in the next

    def eliminate(self, weight: ndarray, tail: ndarray, scales: Arrays) -> Eliminated:
        return self.climb(self._products(self.every_z, weight, tail), self.by_group(scales))

    def climb(self, products: ndarray, scales: Arrays) -> Eliminated:
        """Eliminate the last `len(scales)` terms, from the cross-products in the first's groups."""
        levels, log_root, explained = [], np.zeros(1), np.zeros(1)
        parents = [*self.parents[len(self.z) - len(scales) :], None]
        for scale, parent in zip(scales, parents, strict=True):
            width = len(scale)
            low, half = absorb(products[:width], scale)
            by_outer, by_tail = np.split(half, [len(products) - width], axis=1)
            levels.append(Level(low, by_outer, by_tail, scale, parent))
            log_root = log_root + sm.log_diagonal(low).sum(-1)
            explained = explained + sm.gram(by_tail)
            if parent:
                left = products[width:, width:] - sm.product(sm.transpose(by_outer), half)
                products = parent.sum(left)

        def standard(mix: ndarray, noise: Noise) -> Arrays:
            found: list[ndarray] = []
            outer = np.empty(0)  # the effects of each group's parent, grandparent and so on
            for level, own in zip(levels[::-1], noise[::-1], strict=True):
                pull = mixed(level.by_tail, mix) + own
                if level.parent:
                    outer = outer.take(level.parent.index, axis=-1)
                    pull = pull - sm.apply(level.by_outer, outer)
                found.insert(0, sm.solve_transposed(level.low, pull))
                if len(found) < len(levels):
                    b = sm.apply(level.scale, found[0])
                    outer = np.concatenate([b, outer]) if level.parent else b
            return found

        return Eliminated(log_root, explained, scales, standard)
