"""Regressions and equations, many replicates at once: `x` has the shape (..., rows, terms)."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize.elementwise import find_root
from scipy.special import expit

from analysis.errors import ConvergenceError

PRIOR_SD = 5.0  # of a log odds ratio: negligible, except that an empty cell gives a finite answer
PENALTY = np.array([[1, -1], [-1, 1]]) / PRIOR_SD**2  # the same prior, on the two log odds
STEPS = 200
NO_CROSSING = -1  # a status of SciPy's `find_root`


def cross(x: np.ndarray, weights: np.ndarray) -> np.ndarray:
    weighted = x * weights[..., None]
    return weighted.mT @ x


def solve(matrix: np.ndarray, vector: np.ndarray) -> np.ndarray:
    return np.linalg.solve(matrix, vector[..., None])[..., 0]


def root(
    falling: Callable[[np.ndarray], np.ndarray], low: ArrayLike, high: ArrayLike
) -> np.ndarray:
    """Where each replicate's function falls through zero, or else the end beyond which it does."""
    low, high = np.broadcast_arrays(np.asarray(low, float), np.asarray(high, float))
    at = low.flatten()

    def unfinished(x: np.ndarray, which: np.ndarray) -> np.ndarray:
        at[which] = x
        return np.ravel(falling(at.reshape(low.shape)))[which]

    ends, every = (low.ravel(), high.ravel()), np.arange(at.size)
    found = find_root(unfinished, ends, args=(every,), tolerances={"xatol": 1e-5})
    beyond = np.where(found.f_bracket[1] > 0, ends[1], ends[0])
    return np.where(found.status == NO_CROSSING, beyond, found.x).reshape(low.shape)[()]


def scoring(
    equations: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]], start: np.ndarray
) -> np.ndarray:
    """Fisher scoring on a score and its information, with shorter steps after each overshoot."""
    at, last, damping = start, np.zeros_like(start), np.ones((*start.shape[:-1], 1))
    for _ in range(STEPS):
        score, information = equations(at)
        step = solve(information, score)
        longest = np.abs(step).max(-1, keepdims=True)
        if longest.max() < 1e-7:
            return at + step
        has_overshot = (step * last).sum(-1, keepdims=True) < -0.5 * (last**2).sum(
            -1, keepdims=True
        )
        damping, last = np.where(has_overshot, damping / 2, np.minimum(1, 1.2 * damping)), step
        at = at + damping * step / np.maximum(1, longest / 2)
    raise ConvergenceError(
        f"The estimate was still moving after {STEPS} steps; it may be infinite."
    )


def logistic(
    x: np.ndarray, cases: np.ndarray, trials: np.ndarray, offset: ArrayLike = 0.0
) -> tuple[np.ndarray, np.ndarray]:
    """The log odds of the unexposed and the exposed, whose weights are x, and the fitted risks."""

    def risks(log_odds: np.ndarray) -> np.ndarray:
        return expit(offset + (x * log_odds[..., None, :]).sum(-1))

    def equations(log_odds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        p = risks(log_odds)
        score = (x * (cases - trials * p)[..., None]).sum(-2) - log_odds @ PENALTY
        return score, cross(x, trials * p * (1 - p)) + PENALTY

    log_odds = scoring(equations, np.zeros((*cases.shape[:-1], 2)))
    return log_odds, risks(log_odds)


def sandwich(
    x: np.ndarray, weights: np.ndarray, residuals: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The covariance of weighted least squares from its own residuals, and its degrees of freedom.

    Each residual is enlarged to what it would be had its row been left out (HC3). A few heavy rows
    leave few degrees of freedom, however many light ones there are.
    """
    pull = x @ np.linalg.inv(cross(x, weights)) * weights[..., None]
    leverage = np.minimum((pull * x).sum(-1), 1 - 1e-6)
    covariance = cross(pull, (residuals / (1 - leverage)) ** 2)
    effective_rows = leverage.sum(-1) ** 2 / (leverage**2).sum(-1)
    return covariance, np.maximum(effective_rows - x.shape[-1], 1)
