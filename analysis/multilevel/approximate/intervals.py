"""Intervals for the fixed effects of a likelihood fit that allow for its variances being estimates.

With few groups, a normal interval from the usual standard error is too short for two reasons.
Maximum likelihood makes the variances too small, so we take one scoring step towards REML's. And
they are uncertain, so we use Student's t with Satterthwaite's degrees of freedom. In a balanced
design the result is the classical exact interval.
"""

from itertools import product
from typing import NamedTuple

import numpy as np
from numpy import ndarray
from scipy.special import stdtrit

from analysis.multilevel.approximate import smallmatrix as sm
from analysis.multilevel.approximate.likelihood import Maximum
from analysis.multilevel.approximate.linear import Uncertainty
from analysis.multilevel.specification import Draws, Specification

STEP = 1e-3  # of a finite difference, as a share of what the data can see of a component


class Component(NamedTuple):
    """A direction in which one covariance can grow. Sigma², if there is one, is the last."""

    term: int
    label: int  # its class
    matrix: ndarray


class Intervals:
    def __init__(self, model: Specification, maximum: Maximum, *, restricted: bool) -> None:
        self.estimate, self.linear = maximum.estimate, maximum.linear
        self.has_sigma = model.family.is_linear
        self.scales = self.estimate.relative if self.has_sigma else self.estimate.scales
        self.components, slopes = [], []
        uncertainty = Uncertainty.near(self.linear, self.scales, 0 * self.linear.within)
        for k, term in enumerate(model.terms):
            for label, pair in product(range(len(term.classes)), [*range(term.width), *term.pairs]):
                grows = np.isin(np.arange(term.width), pair)
                self.components.append(Component(k, label, own := np.outer(grows, grows)))
                slopes.append(np.tensordot(own, uncertainty.slopes[k][:, :, label]))
        # The linear model's covariance of beta, and its slope in each component.
        self.matched = uncertainty.covariance(self.scales, np.ones(1))[0]
        self.slopes = np.array([*slopes, *[uncertainty.noise] * self.has_sigma])
        self.shares = np.einsum("ij,kji->k", np.linalg.inv(self.matched), self.slopes)
        self.of_components = self._covariance_of_components()
        self.covariance = maximum.covariance
        if not restricted:
            extra = np.tensordot((self.of_components @ self.shares / 2).clip(0), self.slopes, 1)
            self.covariance = self.covariance + extra * self.estimate.sigma ** (2 * self.has_sigma)

    def freedom(self, contrasts: ndarray) -> ndarray:
        """For each row of `contrasts`, a combination of the working beta."""
        variances = (contrasts @ self.matched * contrasts).sum(-1)
        slopes = (contrasts @ self.slopes * contrasts).sum(-1) / variances
        return np.maximum(2 / (self.of_components @ slopes * slopes).sum(0).clip(1e-12), 1)

    def margins(self, contrasts: ndarray, level: float) -> ndarray:
        errors = np.sqrt((contrasts @ self.covariance * contrasts).sum(-1))
        return stdtrit(self.freedom(contrasts), (1 + level) / 2) * errors

    def draws(self, count: int, rng: np.random.Generator) -> Draws:
        """Beta from its sampling distribution, in mirrored pairs so that the mean is exact.

        The directions that rest on the groups get their few degrees of freedom, and the rest many.
        """
        root = np.linalg.cholesky(self.covariance)
        inverse, between = np.linalg.inv(root), slice(len(self.components))
        from_groups = np.tensordot(1 / self.shares[between].clip(1e-300), self.slopes[between], 1)
        vectors = np.linalg.eigh(inverse @ from_groups @ inverse.T)[1]
        slices = rng.permuted(np.indices((count // 2, len(root)))[0], axis=0)
        half = stdtrit(self.freedom(vectors.T @ inverse), (slices + 0.5) / len(slices))
        standard = np.vstack([half, -half, np.zeros((count % 2, len(root)))])
        beta = self.estimate.beta + standard @ (root @ vectors).T
        return self.estimate.take(np.zeros(count, int))._replace(beta=beta)

    def _covariance_of_components(self) -> ndarray:
        """The inverse of REML's expected information: the curvature of its log determinants."""
        rows, size = self.linear.rows, len(self.slopes)
        counts, guesses = np.full(size, self.linear.count), np.ones(size)
        for own, (k, _, _) in enumerate(self.components):
            counts[own] = len(rows.classes[k])
            guesses[own] = (self.scales[k] ** 2).max() + counts[own] / (rows.z[k] ** 2).sum()
        base, *moved = self._log_determinant(STEP * np.vstack([np.zeros(size), np.diag(guesses)]))
        rises = np.subtract(moved, base).clip(1e-300)
        moves = np.diag(STEP * guesses * np.clip(STEP * counts / rises, 1e-6, 1e3))
        i, j = np.tril_indices(size)
        pair_moves = moves[i] + moves[j]
        all_moves = np.vstack([moves, pair_moves])
        values = self._log_determinant(all_moves) - base
        information = np.zeros((size, size))
        information[i, j] = information[j, i] = (values[i] + values[j] - values[size:]) / 2
        return moves @ np.linalg.pinv(information, rtol=1e-9, hermitian=True) @ moves

    def _log_determinant(self, moves: ndarray) -> ndarray:
        """log |V| + log |X'V⁻¹X|, with each component larger by so much."""
        variance, scales = 1 + moves[:, -1] * self.has_sigma, []
        grown = [sm.product(a, sm.transpose(a)).T.repeat(len(moves), 1) for a in self.scales]
        for (k, label, matrix), move in zip(self.components, moves.T, strict=False):
            grown[k][label] += move[:, None, None] * matrix
        for covariance in grown:
            values, vectors = np.linalg.eigh(covariance / variance[:, None, None])
            scales.append((vectors * np.sqrt(values.clip(0))[..., None, :]).transpose(2, 3, 1, 0))
        products, log_root = self.linear.marginal(scales)
        of_sigma = (self.linear.count - len(self.matched)) * np.log(variance)
        return 2 * log_root + np.linalg.slogdet(products[:, :-1, :-1])[1] + of_sigma
