"""Group effects and predictions, drawn a few groups at a time so that memory stays small."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
from numpy import ndarray

from analysis.multilevel.approximate import effects
from analysis.multilevel.approximate import smallmatrix as sm
from analysis.multilevel.approximate.effects import Simulated
from analysis.multilevel.approximate.linear import Linear
from analysis.multilevel.rows import Grouping, Rows
from analysis.multilevel.specification import Draws, Specification

BLOCK = 64  # rows, roughly, whose groups' effects are drawn together
KEPT = 25_000_000  # numbers of those draws that are remembered: 200 MB


class Predictor:
    """Joint draws of everything, given draws of the parameters.

    Where each result is summed up `alone`, all groups get the same random numbers. What is said of
    one row then does not depend on the rows beside it, even by Monte Carlo error. The costly
    effects of a non-normal outcome meet the same end by being drawn in fixed blocks, and kept.
    """

    def __init__(
        self,
        model: Specification,
        linear: Linear,
        draws: Draws,
        seed: int,
        sampled: list[Simulated] | None = None,
    ) -> None:
        self.model, self.linear, self.draws, self.seed = model, linear, draws, seed
        self.count = len(draws.sigma)
        self._sampled = sampled if len(model.terms) > 1 else []
        self._blocks: dict[int, ndarray] = {}
        self._kept = 0  # numbers in those blocks
        self._thinned: dict[int, Predictor] = {}

    @cached_property
    def others(self) -> list[Simulated]:
        """The effects of every term but the first."""
        if self._sampled is not None:
            return self._sampled
        return effects.of_other_terms(self.model, self.linear, self.draws, self.rng(0))

    def rng(self, *purpose: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, *purpose])

    def thinned(self, count: int) -> Predictor:
        if count < self.count and count not in self._thinned:
            at = np.linspace(0, self.count - 1, count).round().astype(int)
            kept = self._sampled and [Simulated(*(a[:, at] for a in b)) for b in self._sampled]
            fewer = Predictor(self.model, self.linear, self.draws.take(at), self.seed, kept)
            self._thinned = {count: fewer}
        return self._thinned.get(count, self)

    def effects(self, term: int, groups: ndarray, classes: ndarray, alone: bool) -> Simulated:
        """Of some groups, (width, draws, groups). One past the fitted ones is a new group."""
        own, rng = self.model.terms[term], self.rng(1, term, 0 if alone else int(groups[0]))
        is_new, shape = groups >= len(own.groups), (own.width, self.count, len(groups))
        found = Simulated(np.empty(shape), np.zeros(shape))
        if is_new.any():
            noise = rng.spawn(1)[0].standard_normal((*shape[:2], 1 if alone else is_new.sum()))
            scale = sm.of_groups(self.draws.scales[term], classes[groups[is_new]])
            found.draws[..., is_new] = sm.apply(scale, noise)
        if (known := groups[~is_new]).size:
            if term:
                drawn = Simulated(*(b[..., known] for b in self.others[term - 1]))
            elif self.model.family.is_linear:
                drawn = self._first(known, rng, alone)
            else:
                drawn = self._from_blocks(known)
            found.draws[..., ~is_new], found.means[..., ~is_new] = drawn
        return found

    def in_batches(self, term: int, *, alone: bool) -> Iterator[Simulated]:
        """The effects of a term's groups, in the data's units."""
        classes, to_data = self.model.rows.classes[term], self.model.terms[term].to_data
        for part in sm.batches(len(classes), self.count):
            found = self.effects(term, np.arange(part.start, part.stop), classes, alone)
            yield Simulated(*(np.tensordot(to_data, b, 1) for b in found))

    def all_effects(self, term: int) -> ndarray:
        return np.concatenate([b.draws for b in self.in_batches(term, alone=False)], -1)

    def linear_predictors(
        self, rows: Rows, *, alone: bool = False
    ) -> Iterator[tuple[ndarray, Simulated]]:
        """Batches of row positions, each with eta of shape (draws, rows)."""
        beta, by_first = self.model.coefficients(self.draws.beta), rows.grouping(0)
        seen, places = zip(*(np.unique(g, return_inverse=True) for g in rows.groups), strict=True)
        outer = [self.effects(k, seen[k], rows.classes[k], alone) for k in range(1, len(seen))]
        for part in sm.batches(len(seen[0]), self.count):
            inner = self.effects(0, seen[0][part], rows.classes[0], alone)
            members, place = by_first.members(seen[0][part])
            for piece in sm.batches(len(members), self.count):
                at = members[piece]
                some = rows.take(at)._replace(groups=(place[piece], *(p[at] for p in places[1:])))
                fixed = some.offset + beta @ some.x.T
                kinds = zip(inner, *outer, strict=True)
                yield at, Simulated(*(fixed + some.effects_in_rows(kind) for kind in kinds))

    def _from_blocks(self, groups: ndarray) -> Simulated:
        shape = (self.model.terms[0].width, self.count)
        found, starts = np.empty((*shape, len(groups))), self._block_starts
        blocks = np.searchsorted(starts, groups, "right") - 1
        for k in np.unique(blocks).tolist():
            if k not in self._blocks:
                while self._kept > KEPT:  # the newest goes, since every pass starts at the oldest
                    self._kept -= self._blocks.popitem()[1].size
                members = np.arange(starts[k], starts[k + 1])
                self._blocks[k] = self._first(members, self.rng(4, k), alone=False).draws
                self._kept += self._blocks[k].size
            found[..., blocks == k] = self._blocks[k][..., groups[blocks == k] - starts[k]]
        return Simulated(found, found)

    def _first(self, groups: ndarray, rng: np.random.Generator, alone: bool) -> Simulated:
        family, shape = self.model.family, (self.model.terms[0].width, self.count, len(groups))
        at, place = self._by_first.members(groups)
        rows, found = self.model.working.take(at), Simulated(np.empty(shape), np.empty(shape))
        own = rows.terms(0)._replace(groups=(place,), classes=(rows.classes[0][groups],))
        above = rows.terms(*range(1, len(rows.z)))
        noise = effects.noise_for(family, (*shape[:2], 1 if alone else len(groups)), rng)

        def given(part: slice, outer: list[ndarray]) -> Simulated:
            beta, scales, sigma = self.draws.take(part)
            fixed = rows.offset + beta @ rows.x.T
            fixed += above.effects_in_rows([b[:, part] for b in outer]) if outer else 0
            return effects.of_one_term(own, family, fixed, scales[0], sigma, noise[:, :, part])

        for part in sm.batches(self.count, len(at)):
            found.draws[:, part], found.means[:, part] = given(part, [b.draws for b in self.others])
            if family.is_linear and self.others:  # so the mean is that at the others' means
                found.means[:, part] = given(part, [b.means for b in self.others]).means
        return found

    @cached_property
    def _block_starts(self) -> ndarray:
        """The first group of each block, and then the number of groups."""
        sizes = self._by_first.sizes
        return np.append(np.unique((sizes.cumsum() - 1) // BLOCK, return_index=True)[1], len(sizes))

    @cached_property
    def _by_first(self) -> Grouping:
        return self.model.working.grouping(0)
