"""The variances of the model as one vector of free numbers, theta.

It holds each term's SDs and correlations, class by class, and then sigma if the family has one.
"""

import numpy as np
from numpy import ndarray

from analysis import priors
from analysis.multilevel.specification import Draws, Specification
from analysis.multilevel.terms import Term

Scales = tuple[ndarray, ...]  # (width, width, points, classes) for each term


class Layout:
    """For posteriors: log SDs in typical units, and the inverse tanh of partial correlations."""

    def __init__(self, model: Specification) -> None:
        self.terms, self.prior, rows = model.terms, model.prior, model.working
        self.has_sigma, self.unit = bool(model.family.parameter), 1.0
        if model.family.is_linear:  # the SD about the least-squares line
            freedom, squares = rows.leftover or (0.0, 0.0)
            squares += ((rows.y - rows.offset) ** 2).sum()
            self.unit = np.sqrt(squares / (len(rows.y) + freedom))
        self.units = [self.unit / _typical(z) for z in model.design.rows.z]
        counts = [(term.width + len(term.pairs)) * len(term.classes) for term in self.terms]
        self._cuts, self.size = np.cumsum(counts), sum(counts) + self.has_sigma

    def start(self, sd: float = 0.6, sigma: float = 0.6) -> ndarray:
        each = [
            np.repeat([self._free(sd)] * term.width + [0.0] * len(term.pairs), len(term.classes))
            for term in self.terms
        ]
        return np.concatenate([*each, [self._free(sigma)] * self.has_sigma])

    def scales(self, theta: ndarray) -> Scales:
        return tuple(
            unit[:, None, None, None] * self._scale(term, free)
            for term, unit, free in zip(self.terms, self.units, self._split(theta), strict=True)
        )

    def sigma(self, theta: ndarray) -> ndarray:
        return self.unit * np.exp(theta[:, -1]) if self.has_sigma else np.ones(len(theta))

    def draws(self, theta: ndarray, beta: ndarray) -> Draws:
        return Draws(beta, self.scales(theta), self.sigma(theta))

    def log_prior(self, theta: ndarray) -> ndarray:
        """With the Jacobian from theta to whatever each prior is placed on."""
        total = np.zeros(len(theta))
        parts = zip(self.terms, self.prior.groups, self.units, self._split(theta), strict=True)
        for term, prior, unit, free in parts:
            sd = unit[:, None, None] * np.exp(free[: term.width])
            correlation_parameters = free[term.width :]
            log_cosh = np.log(np.cosh(correlation_parameters))
            log_sd, log_determinant = np.log(sd).sum(0), -2 * log_cosh.sum(0)  # of the correlations
            density = np.tensordot([j - term.width for _, j in term.pairs], log_cosh, 1)
            if isinstance(prior, priors.Wishart):
                scale = unit[:, None, None, None] * self._scale(term, free)
                inverse = np.linalg.inv(scale.transpose(2, 3, 0, 1))
                density += prior.log_density(inverse.mT @ inverse)
                density -= (term.width + 1) * (log_sd + log_determinant)
            else:
                density += prior.log_density(sd).sum(0) + log_sd + (prior.lkj - 1) * log_determinant
            total += density.sum(-1)
        if self.has_sigma:
            total += self.prior.sigma.log_density(self.sigma(theta)) + theta[:, -1]
        return total

    def _split(self, theta: ndarray) -> list[ndarray]:
        """For each term, (free numbers, points, classes)."""
        parts = zip(np.split(theta, self._cuts, axis=1), self.terms, strict=False)
        return [own.reshape(len(own), -1, len(t.classes)).swapaxes(0, 1) for own, t in parts]

    def _free(self, sd: float) -> float:
        return np.log(sd)

    def _scale(self, term: Term, free: ndarray) -> ndarray:
        scale = np.zeros((term.width, *free[: term.width].shape))
        length_left = np.exp(free[: term.width])
        for (i, j), angle in zip(term.pairs, free[term.width :], strict=True):
            scale[i, j] = length_left[i] * np.tanh(angle)
            length_left[i] /= np.cosh(angle)
        scale[range(term.width), range(term.width)] = length_left
        return scale


class FreeLayout(Layout):
    """For maximum likelihood: the scales' own entries, of either sign, and no prior.

    An SD of zero or a correlation of one is then an ordinary point and not a boundary.
    """

    def __init__(self, model: Specification) -> None:
        super().__init__(model)
        if model.family.is_linear:  # whose sigma is profiled out, and is the unit of the scales
            self.units = [unit / self.unit for unit in self.units]
            self.size, self.has_sigma = self.size - 1, False

    def sigma(self, theta: ndarray) -> ndarray:
        if not self.has_sigma:
            return np.ones(len(theta))
        signed_sigma = np.sinh(theta[:, -1])
        return np.hypot(signed_sigma, 1e-5)

    def log_prior(self, theta: ndarray) -> ndarray:
        return np.zeros(len(theta))

    def _free(self, sd: float) -> float:
        return np.arcsinh(sd)

    def _scale(self, term: Term, free: ndarray) -> ndarray:
        scale = np.zeros((term.width, *free[: term.width].shape))
        places = [(i, i) for i in range(term.width)] + term.pairs
        scale[tuple(zip(*places, strict=True))] = np.sinh(free)
        return scale


def _typical(z: ndarray) -> ndarray:
    """The root mean square of each column's entries that are not zero."""
    return np.sqrt(np.einsum("ik,ik->k", z, z) / np.count_nonzero(z, axis=0))
