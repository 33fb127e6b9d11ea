"""The likelihood of any family, with its group effects integrated out.

It is exactly Laplace's approximation times the mean, under the normal approximation, of the
exponential of what the parabolas leave out. Among nested terms that mean is a sum within a sum, and
Gauss-Hermite quadrature finds it. Among crossed ones, quadrature covers the first term, and
simulation can estimate what is left.
"""

from collections.abc import Callable
from functools import cache
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from analysis import cores
from analysis.multilevel.approximate import smallmatrix as sm
from analysis.multilevel.approximate.elimination import Structure
from analysis.multilevel.approximate.linear import structure
from analysis.multilevel.approximate.modes import Mode, Search, linearised
from analysis.multilevel.approximate.nested import Nested
from analysis.multilevel.families import Family
from analysis.multilevel.rows import Rows
from analysis.multilevel.specification import Draws

PIECE = 2**17  # rows at a time on each core, so that they stay in its cache
RECENTRINGS = 2


class Rule(NamedTuple):
    """Nodes for each column of the first term and of the others. One is Laplace's method."""

    first: int = 1
    others: int = 1
    simulations: int = 0  # in place of the others' nodes, where they are crossed


class Integral:
    def __init__(self, rows: Rows, family: Family) -> None:
        self.rows, self.family, self.structure = rows, family, structure(rows)
        self.eta = family.link(rows.y, np.maximum(rows.trials, 1))  # where each search starts
        self.is_nested = isinstance(self.structure, Nested)
        self._pieces = [(slice(None), self.structure)]
        outermost = rows.groups[-1]  # whose groups are independent, if the terms are nested
        if self.is_nested and len(outermost) > 2 * PIECE and (np.diff(outermost) >= 0).all():
            cuts = np.unique(np.searchsorted(outermost, outermost[::PIECE]))
            parts = [slice(*ends) for ends in pairwise([*cuts, None])]
            self._pieces = [(at, structure(rows.take(at).renumbered())) for at in parts]

    def log_likelihood(self, points: Draws, rule: Rule, tolerance: float) -> ndarray:
        """Less any constant that no parameter affects."""

        def of(at: slice, piece: Structure) -> ndarray:
            total = np.zeros(len(points.sigma))
            for part in sm.batches(len(total), piece.cost, sm.CACHEFUL // 2):
                near = self._near(piece, at, points.take(part), rule, tolerance)
                total[part] = near.log_likelihood(rule)
                if self.family.parameter:
                    total[part] += self.family.constant(piece.rows, near.search.sigma).sum(-1)
            return total

        return np.sum(self._in_pieces(of), axis=0)

    def recentre(self, point: Draws, rule: Rule) -> Rows:
        """Start later searches from this point, and give the linear model that matches it."""

        def of(at: slice, piece: Structure) -> tuple[ndarray, ...]:
            mode = self._near(piece, at, point, rule, 1e-6).mode
            return mode.eta[0], mode.score[0], mode.weight[0]

        self.eta, score, weight = map(np.concatenate, zip(*self._in_pieces(of), strict=True))
        return linearised(self.rows, self.eta, score, weight)

    def nodes(self, rule: Rule) -> int:
        """How many times the rule reads each row."""
        first, *others = (z.shape[1] for z in self.rows.z)
        return rule.first**first * rule.others ** sum(others) * (1 + rule.simulations)

    def tolerance(self, rule: Rule) -> float:
        """Enough for a posterior. Quadrature makes up for a mode that is a little off."""
        return 1e-3 * self.structure.first.count ** (0.5 if rule.first > 1 else -1)

    def cost(self, rule: Rule) -> int:
        return self.structure.cost * 3 + len(self.rows.y) * self.nodes(rule)

    def _in_pieces[Result](self, work: Callable[[slice, Structure], Result]) -> list[Result]:
        work = np.errstate(all="ignore")(work)  # each thread has its own setting
        if len(self._pieces) == 1:
            return [work(*self._pieces[0])]
        with cores.one_thread_each() as pool:
            return list(pool.map(work, *zip(*self._pieces, strict=True)))

    def _near(
        self, piece: Structure, at: slice, points: Draws, rule: Rule, tolerance: float
    ) -> Surroundings:
        fixed = piece.rows.offset + points.beta @ piece.rows.x.T
        search = Search(piece, self.family, points.scales, points.sigma[:, None], fixed)
        near = Surroundings(search, search.mode(tolerance, self.eta[at]))
        # Skew in many small groups carries the outer effects far from the joint mode.
        for _ in range(RECENTRINGS * (rule.first > 1 and len(points.scales) > 1)):
            near = Surroundings(search, search.step(*near.averaged(rule.first)))
        return near


class Surroundings(NamedTuple):
    """The likelihood around a mode. A `shift` is a change in every row's linear predictor."""

    search: Search
    mode: Mode

    def log_likelihood(self, rule: Rule) -> ndarray:
        prior = sum((u**2).sum((0, 2)) for u in self.mode.standard) / 2
        laplace, piece = -prior - self.mode.eliminated.log_root, self.search.structure
        levels = [(self.moves(0, rule.first), piece.first)]
        if isinstance(piece, Nested) and rule.others > 1:
            levels += [(self.moves(k, rule.others), up) for k, up in enumerate(piece.parents, 1)]

        def log_mean(depth: int, shift: ndarray | None) -> ndarray:
            """In each group of a level, over its own effects and all those inside it."""
            if depth < 0:
                return self.excess(shift)
            (moves, grouping), total = levels[depth], 1.0
            centre = grouping.sum(log_mean(depth - 1, shift))
            for at, weight in moves.nodes:
                moved = moves.shift(at) if shift is None else shift + moves.shift(at)
                total += weight * np.exp(grouping.sum(log_mean(depth - 1, moved)) - centre)
            return centre + np.log(total * moves.centre_weight)

        if not rule.simulations:
            return laplace + log_mean(len(levels) - 1, None).sum(-1)
        # Too many effects for a grid, so take the first two cumulants from mirrored draws.
        rng, values = np.random.default_rng(0), []
        for _ in range(rule.simulations // 2):
            noise = [rng.standard_normal(u[:, :1].shape) for u in self.mode.standard[1:]]
            shift = self.shift([0.0, *noise])
            values += [log_mean(0, sign * shift).sum(-1) for sign in (1, -1)]
        return laplace + np.mean(values, axis=0) + np.var(values, axis=0) / 2

    def excess(self, shift: ndarray | None) -> ndarray:
        """Each row's log likelihood, less the rise of its parabola."""
        search, mode = self
        if shift is None:
            return search.family.kernel(mode.eta, search.structure.rows, search.sigma)
        kernel = search.family.kernel(mode.eta + shift, search.structure.rows, search.sigma)
        return kernel - shift * (mode.score - mode.weight * shift / 2)

    def shift(self, noise: list[ndarray | float]) -> ndarray:
        no_outcome = np.zeros(self.mode.eliminated.explained.shape[:2])
        effects = self.mode.eliminated.effects(no_outcome, noise)
        return self.search.structure.rows.effects_in_rows(effects)

    def moves(self, term: int, nodes: int) -> Moves:
        """One SD in each column of a term, in all its groups, with the inner effects following."""
        width, terms = len(self.search.scales[term]), range(len(self.search.scales))
        units = np.eye(width)[..., None, None][: width * (nodes > 1)]
        steps = [self.shift([unit if k == term else 0.0 for k in terms]) for unit in units]
        return Moves(steps, *_gauss_hermite(nodes, width))

    def averaged(self, nodes: int) -> tuple[ndarray, ndarray, ndarray]:
        """Each row's eta, score and weight, averaged over the first term's effects."""
        (search, mode), moves = self, self.moves(0, nodes)
        first, rows = search.structure.first, search.structure.rows
        centre = first.sum(self.excess(None))
        total, sums = 1.0, np.array([mode.eta, *search.family.slopes(mode.eta, rows, search.sigma)])
        for at, weight in moves.nodes:
            shift = moves.shift(at)
            share = weight * np.exp(first.sum(self.excess(shift)) - centre)
            slopes = search.family.slopes(mode.eta + shift, rows, search.sigma)
            sums += share.take(first.index, -1) * np.array([mode.eta + shift, *slopes])
            total += share
        eta, score, weight = sums / np.take(total, first.index, -1)
        return eta, score, weight


class Moves(NamedTuple):
    steps: list[ndarray]
    centre_weight: float
    nodes: list[tuple[ndarray, float]]  # all but the centre, with weights relative to its

    def shift(self, at: ndarray) -> ndarray:
        parts = (distance * step for distance, step in zip(at, self.steps, strict=True))
        return sum(parts, next(parts))


@cache
def _gauss_hermite(nodes: int, width: int) -> tuple[float, list[tuple[ndarray, float]]]:
    at, weights = np.polynomial.hermite_e.hermegauss(nodes)
    middle, grid = nodes // 2, map(list, product(range(nodes), repeat=width))
    relative = weights / weights[middle]
    others = [
        (at[index], float(relative[index].prod())) for index in grid if set(index) != {middle}
    ]
    return relative.sum() ** -width, others
