"""Newton's method for a function that is cheapest to evaluate at many points at once."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from analysis.errors import ConvergenceError

Batched = Callable[[ndarray], ndarray]
MAX_STEPS = 200
REACH = 1.5  # the longest step in any coordinate


class Expansion(NamedTuple):
    at: ndarray
    value: float
    gradient: ndarray
    curvature: ndarray  # minus the Hessian


@np.errstate(all="ignore")
def expand(
    function: Batched, at: ndarray, coupled: int | None = None, step: float = 5e-4
) -> Expansion:
    """Finite differences, in one call. Coordinates after the first `coupled` count as unrelated."""
    d = len(at)
    moves = step * np.eye(d)
    i, j = np.nonzero(np.tri(d, coupled, k=-1))
    pair_moves = moves[i] + moves[j]
    stencil = np.vstack([np.zeros(d), moves, -moves, pair_moves])
    values = function(at + stencil)
    up, down, both = np.split(values[1:] - values[0], [d, 2 * d])
    hessian = np.diag(up + down)
    hessian[i, j] = hessian[j, i] = both - up[i] - up[j]
    return Expansion(at, values[0], (up - down) / (2 * step), -hessian / step**2)


def maximise(
    function: Batched, start: ndarray, tolerance: float = 1e-6, coupled: int | None = None
) -> Expansion:
    return climb(function, expand(function, start, coupled), tolerance, coupled)


@np.errstate(all="ignore")
def climb(function: Batched, here: Expansion, tolerance: float, coupled: int | None) -> Expansion:
    """Until the maximum is within sqrt(`tolerance`) standard errors, and then step onto it."""
    for _ in range(MAX_STEPS):
        if not np.isfinite(here.curvature).all():
            break
        values, vectors = np.linalg.eigh(here.curvature)
        slopes, noise = vectors.T @ here.gradient, 1e-14 * abs(here.value)
        moves = slopes / np.maximum(np.abs(values), 1e-6)
        if slopes @ moves < tolerance + noise:
            if values[0] > -1e-2 - 1e8 * noise:
                moves *= (values > 0) & (np.abs(moves) < REACH / 3)
                return here._replace(
                    at=here.at + vectors @ moves, value=here.value + slopes @ moves / 2
                )
            moves[0] = REACH / 3  # a saddle, such as an SD of exactly zero: step off it
        step = vectors @ moves
        step /= max(1, np.abs(step).max() / REACH)
        for share in 0.4 ** np.arange(20):
            at, lowest = here.at + share * step, here.value - noise
            if share == 1 or function(at[None])[0] >= lowest:  # a whole step seldom fails
                there = expand(function, at, coupled)
                if there.value >= lowest and np.isfinite(there.curvature).all():
                    break
        else:
            if slopes @ moves < 1e-3:
                return here  # rounding error hides what little rise is left
            break
        here = there
    raise ConvergenceError(
        "No maximum was found. The data may not identify the model: try fewer varying terms, or "
        "a Bayesian method with the default prior."
    )
