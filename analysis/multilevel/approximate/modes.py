"""The most probable effects given the variances, by reweighted least squares, for any family."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray

from analysis.multilevel.approximate.elimination import Arrays, Eliminated, Structure
from analysis.multilevel.families import Family
from analysis.multilevel.rows import Rows
from analysis.multilevel.specification import Draws

MAX_STEPS = 200


class Mode(NamedTuple):
    """The effects at their mode, and the normal approximation there. Rows are (points, rows)."""

    eta: ndarray
    score: ndarray
    weight: ndarray
    standard: Arrays  # each term's u
    beta: ndarray
    eliminated: Eliminated

    @property
    def effects(self) -> Arrays:
        return self.eliminated.scaled(self.standard)

    def linearised(self, rows: Rows) -> Rows:
        """At the first point."""
        return linearised(rows, self.eta[0], self.score[0], self.weight[0])


def linearised(rows: Rows, eta: ndarray, score: ndarray, weight: ndarray) -> Rows:
    """Rows whose normal likelihood, with sigma 1, has this score and weight at `eta`."""
    root = np.sqrt(np.maximum(weight, 1e-12 * rows.trials + 1e-100))
    y = root * (eta - rows.offset) + score / root
    z, offset = tuple(z * root[:, None] for z in rows.z), np.broadcast_to(0.0, len(y))
    return rows._replace(x=rows.x * root[:, None], z=z, y=y, offset=offset, leftover=None)


class Search(NamedTuple):
    """`fixed` is the part of eta that is given. A `penalty` asks for beta too, at one point."""

    structure: Structure
    family: Family
    scales: Arrays
    sigma: ndarray  # (points, 1)
    fixed: ndarray
    penalty: ndarray | None = None

    @np.errstate(all="ignore")  # a step that overflows has overshot, and is cut
    def mode(self, tolerance: float, eta: ndarray | None = None) -> Mode:
        """Newton's method from `eta`, until a step is under sqrt(`tolerance`) SDs in all."""
        rows, before = self.structure.rows, np.inf
        eta = (self.family.link(rows.y, np.maximum(rows.trials, 1)) if eta is None else eta)[None]
        score, weight = self.family.slopes(eta, rows, self.sigma)
        for _ in range(MAX_STEPS):
            found = self.step(eta, score, weight)
            move = found.eta - eta
            change = np.einsum("pr,pr->p", weight * move, move)
            largest = np.nan_to_num(change).max()
            is_stalled = before / 2 <= largest < 1e-8  # by rounding
            if self.family.is_linear or largest < tolerance or is_stalled:
                return found
            eta, before = found.eta, largest
            score, weight = self.family.slopes(eta, rows, self.sigma)
            if (is_past := ~(np.einsum("pr,pr->p", move, score - found.score) > -change / 2)).any():
                # A step that overshot is cut to a length at which it cannot.
                reach = np.maximum(np.abs(move).max(1), 1)
                eta = eta - ((1 - np.log1p(reach) / reach) * is_past)[:, None] * move
                score, weight = self.family.slopes(eta, rows, self.sigma)
        return found._replace(eta=np.where(change[:, None] < 1e-4, found.eta, np.nan))

    def step(self, eta: ndarray, score: ndarray, weight: ndarray) -> Mode:
        """The mode if the log likelihood were the parabola with this score and weight at `eta`."""
        target, fixed = weight * (eta - self.fixed) + score, self.fixed
        weight, x = np.broadcast_to(weight, target.shape), self.structure.rows.x
        tail, beta = target[None], np.empty((len(target), 0))
        if self.penalty is not None:
            tail = np.concatenate([x.T[:, None] * weight, tail])
        eliminated = self.structure.eliminate(weight, tail, self.scales)
        if self.penalty is not None:
            normal = (tail[:, 0] @ x).T - eliminated.explained[0, :-1] + self.penalty[:-1]
            beta = np.linalg.solve(normal[:, :-1], normal[:, -1])[None]
            fixed = fixed + beta @ x.T
        mix = np.column_stack([-beta, np.ones(len(beta))])
        standard = eliminated.standard(mix, [0.0] * len(self.scales))
        found = fixed + self.structure.rows.effects_in_rows(eliminated.scaled(standard))
        return Mode(found, score - weight * (found - eta), weight, standard, beta, eliminated)


def joint_mode(
    structure: Structure,
    family: Family,
    at: Draws,
    penalty: ndarray,
    tolerance: float = 1e-6,
    eta: ndarray | None = None,
) -> Mode:
    """The fixed and group effects together, at one point. Scales of 0 give a plain regression."""
    offset = structure.rows.offset[None]
    return Search(structure, family, at.scales, at.sigma[:, None], offset, penalty).mode(
        tolerance, eta
    )
