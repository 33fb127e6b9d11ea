"""Adaptive importance sampling of a density that is roughly standard normal."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray
from scipy.special import softmax

from analysis.errors import ConvergenceError
from analysis.multilevel.approximate.newton import Batched
from analysis.sampling.verdict import MIN_EFFECTIVE

MAX_PARETO_K = 0.7  # above it, weighted averages converge too slowly to trust
PILOT = 1000
EVEN = 0.1  # an SD of log weights under which they could move no mean by as many SDs


class Sample(NamedTuple):
    points: ndarray
    effective: float
    pareto_k: float


def sample(log_density: Batched, dimension: int, draws: int, rng: np.random.Generator) -> Sample:
    """Equally weighted draws. If the weights are poor, adapt with heavier tails, then refuse."""
    from arviz_stats.base import array_stats
    from scipy.stats import multivariate_t

    def weigh(count: int) -> tuple[ndarray, ndarray]:
        proposal = multivariate_t(mean, covariance, df)
        points = proposal.rvs(count, rng).reshape(count, dimension)
        return points, log_density(points) - proposal.logpdf(points)

    mean, covariance, df = np.zeros(dimension), np.eye(dimension), 8.0 + dimension
    points, log_weights = weigh(PILOT)
    for df in (8.0 + dimension, 6.0, 4.0, 3.0):
        for _ in range(4):
            before = effective_size(log_weights) / len(points)
            if before > 0.7 and df > 6:
                break
            mean, covariance = _adapted(covariance, points, log_weights)
            points, log_weights = weigh(PILOT + 20 * dimension)
            if effective_size(log_weights) / len(points) < 1.25 * before or before > 0.5:
                break
        # With this many, few points are drawn twice when they are resampled.
        while len(points) < 12 * draws:
            if (short := 1.4 * draws / float(effective_size(log_weights)) - 1) <= 0:
                break
            more = weigh(int(min(1.1 * short * len(points), 4 * draws)) + 100)
            points, log_weights = np.vstack([points, more[0]]), np.append(log_weights, more[1])
        is_possible = np.isfinite(log_weights)
        smoothed, k = array_stats.psislw(-log_weights[is_possible])  # it takes their negatives
        chosen = resample(smoothed, draws, rng)
        effective = draws**2 / (np.bincount(chosen) ** 2).sum()
        if k <= MAX_PARETO_K and effective >= max(MIN_EFFECTIVE, draws / 4):
            return Sample(points[is_possible][chosen], float(effective), float(k))
    raise ConvergenceError(
        f"The Laplace approximation is too poor for these data (Pareto k {k:.2f}, limit "
        f"{MAX_PARETO_K}; {effective:.0f} effective draws of {draws}). Use method='nuts'."
    )


def sample_unweighted(
    log_density: Batched, dimension: int, coupled: int, draws: int, rng: np.random.Generator
) -> Sample | None:
    """Plain normal draws, if a pilot shows that weighting them would change nothing.

    On large data each weight is costly, and the posterior is normal to within Monte Carlo error.
    Only the first `coupled` coordinates may be correlated with others.
    """
    i, j = np.tril_indices(dimension)
    i, j = (index[(j < coupled) | (i == j)] for index in (i, j))
    points, log_weights = np.empty((0, dimension)), np.empty(0)
    # A small pilot is enough if it finds the weights far more even than they need to be.
    for pairs, allowed in ((len(i) + 6 + dimension // 10, EVEN / 3), (24 + dimension // 2, EVEN)):
        half = rng.standard_normal((pairs, dimension))
        points = np.vstack([points, more := np.vstack([half, -half])])
        log_weights = np.append(log_weights, log_density(more) + (more**2).sum(1) / 2)
        if not np.isfinite(log_weights).all():
            return None
        terms = np.column_stack([np.ones(len(points)), points, points[:, i] * points[:, j]])
        fitted, squares, rank, _ = np.linalg.lstsq(terms, log_weights - log_weights.mean())
        if (variance := squares.sum() / (len(points) - rank)) < allowed**2:
            break
    bend = np.zeros((dimension, dimension))
    bend[i, j] = fitted[1 + dimension :]
    values, vectors = np.linalg.eigh(np.eye(dimension) - bend - bend.T)
    mean = vectors / values @ vectors.T @ fitted[1 : 1 + dimension]
    if not (variance < EVEN**2 and 0.5 < values[0] <= values[-1] < 2 and np.abs(mean).max() < 0.5):
        return None
    points = mean + rng.standard_normal((draws, dimension)) / np.sqrt(values) @ vectors.T
    return Sample(points, draws * float(np.exp(-variance)), np.nan)


def effective_size(log_weights: ndarray) -> ndarray:
    return 1 / (softmax(log_weights, axis=0) ** 2).sum(0)


def resample(log_weights: ndarray, draws: int, rng: np.random.Generator) -> ndarray:
    """Systematic resampling, shuffled so that the order carries no information."""
    marks = (np.arange(draws) + rng.random()) / draws
    chosen = np.searchsorted(softmax(log_weights).cumsum(), marks).clip(max=len(log_weights) - 1)
    return rng.permutation(chosen)


def _adapted(covariance: ndarray, points: ndarray, log_weights: ndarray) -> tuple[ndarray, ndarray]:
    """Move towards the weighted moments, as far as the effective sample can justify."""
    while effective_size(log_weights) < len(points) / 50:
        log_weights = 0.7 * log_weights
        if np.ptp(log_weights[np.isfinite(log_weights)]) < 1:
            break
    weights, effective = softmax(log_weights), effective_size(log_weights)
    trust, mean = effective / (effective + 3 * len(covariance)), weights @ points
    return mean, trust * ((points - mean).T * weights @ (points - mean)) + (1 - trust) * covariance
