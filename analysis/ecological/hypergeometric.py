"""The cell that an area's totals hide: k, the number of its cases who are exposed.

Given the totals and a log odds ratio beta, k takes each possible value with probability
proportional to C(M1, k) C(M0, Y - k) exp(beta k), which is Fisher's non-central hypergeometric
distribution. Every likelihood in this package is made from the sum of those terms.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, gammaln

from analysis.ecological.areas import Areas

EXACT = 40  # k is summed over when it has at most this many values above its least


def log_choose(n: np.ndarray, k: np.ndarray) -> np.ndarray:
    return gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)


def baseline(m0: np.ndarray, m1: np.ndarray, y: np.ndarray, beta: np.ndarray) -> np.ndarray:
    """The log odds of the unexposed at which m0 p0 + m1 p1 = y. It solves a quadratic."""
    xp = beta.__array_namespace__()
    ratio = xp.exp(beta)
    a, b = ratio * (m0 + m1 - y), m0 - y + ratio * (m1 - y)
    # Of the two ways to write the root, take the one without a subtraction.
    half = (xp.where(b > 0, b, -b) + xp.sqrt(b**2 + 4 * a * y)) / 2
    return xp.log(xp.where(b > 0, y / half, half / a))


class ExposedCases(NamedTuple):
    """The distribution of k in many areas: exact in the small ones, by saddlepoint in the rest."""

    least: np.ndarray
    first: np.ndarray  # the log of the term for the least k, at beta = 0
    small: np.ndarray  # positions in the flattened areas
    later: np.ndarray  # for each of those, the log of every term relative to the first
    large: np.ndarray
    totals: np.ndarray  # M0, M1 and Y of the large areas
    source: np.ndarray  # where each area's answer lies among [all areas, small ones, large ones]

    @classmethod
    def of(cls, areas: Areas, exact: float = EXACT) -> ExposedCases:
        m0, m1, y, least, most = np.broadcast_arrays(
            areas.unexposed, areas.exposed, areas.cases, *areas.limits
        )
        width, totals = (most - least).ravel(), np.reshape([m0, m1, y], (3, -1))
        small, large = np.flatnonzero((width > 0) & (width <= exact)), np.flatnonzero(width > exact)
        k = least.ravel()[small, None] + np.arange(width[small].max(initial=0))
        n0, n1, cases = totals[:, small, None]
        ratios = np.maximum(n1 - k, 0) * np.maximum(cases - k, 0) / ((k + 1) * (n0 - cases + k + 1))
        with np.errstate(divide="ignore"):
            later = np.pad(np.log(ratios).cumsum(-1), [(0, 0), (1, 0)])
        source = np.arange(width.size)
        source[np.concatenate([small, large])] = width.size + np.arange(len(small) + len(large))
        first = log_choose(m1, least) + log_choose(m0, y - least)
        return cls(least, first, small, later, large, totals[:, large], source.reshape(y.shape))

    def log_sum(self, beta: np.ndarray) -> np.ndarray:
        """The log of the sum of the terms, in NumPy or JAX."""
        xp = beta.__array_namespace__()
        beta = xp.broadcast_to(beta, self.least.shape).ravel()
        first = self.first.ravel() + self.least.ravel() * beta
        terms = self.later + beta[self.small, None] * np.arange(self.later.shape[1])
        top = terms.max(-1)
        exact = first[self.small] + top + xp.log(xp.exp(terms - top[:, None]).sum(-1))
        return xp.concatenate([first, exact, self._saddlepoint(beta[self.large])])[self.source]

    def moments(self, beta: np.ndarray | float) -> tuple[np.ndarray, np.ndarray]:
        """The mean and variance of k, which are the first two derivatives of `log_sum`."""
        beta = np.broadcast_to(beta, self.least.shape).ravel()
        mean, variance = self.least.astype(float).ravel(), np.zeros(beta.size)

        steps = np.arange(self.later.shape[1], dtype=float)
        terms = self.later + beta[self.small, None] * steps
        terms = np.exp(terms - terms.max(-1, keepdims=True))
        total, once, twice = (terms @ steps**power for power in range(3))
        mean[self.small] += once / total
        variance[self.small] = twice / total - (once / total) ** 2

        m0, m1, y = self.totals
        alpha = baseline(m0, m1, y, beta[self.large])
        p0, p1 = expit(alpha), expit(alpha + beta[self.large])
        v0, v1 = m0 * p0 * (1 - p0), m1 * p1 * (1 - p1)
        share = v1 / (v0 + v1)
        # The first terms are those of an infinite area; the others come from the peak's height.
        mean[self.large] = m1 * p1 + share * (1 - share) * (p1 - p0)
        skew = (1 - 2 * share) * (p1 - p0) * (1 - 2 * (p1 * (1 - share) + p0 * share))
        spread = p1 * (1 - p1) * (1 - share) + p0 * (1 - p0) * share
        variance[self.large] = v0 * share + share * (1 - share) * (skew + spread)
        return mean.reshape(self.least.shape), variance.reshape(self.least.shape)

    def _saddlepoint(self, beta: np.ndarray) -> np.ndarray:
        """At the risks that make Y its own mean, its chance is nearly a normal density's peak."""
        xp, (m0, m1, y) = beta.__array_namespace__(), self.totals
        alpha = baseline(m0, m1, y, beta)
        log_odds, people = xp.stack([alpha, alpha + beta]), self.totals[:2]
        p = 1 / (1 + xp.exp(-log_odds))
        each = p * (1 - p)
        k2, k3, k4 = ((people * each * shape).sum(0) for shape in (1, 1 - 2 * p, 1 - 6 * each))
        peak = -xp.log(2 * np.pi * k2) / 2 + k4 / (8 * k2**2) - 5 * k3**2 / (24 * k2**3)
        return peak + (people * xp.logaddexp(0, log_odds)).sum(0) - y * alpha
