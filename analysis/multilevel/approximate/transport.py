"""A map under which a posterior is close to standard normal.

The grid and importance sampling work in these coordinates, which is why neither needs tuning. A
poor map would cost time but not accuracy, since its Jacobian is counted.
"""

import numpy as np
from numpy import ndarray
from scipy.interpolate import PchipInterpolator
from scipy.special import ndtri

from analysis.multilevel.approximate import newton

PROBES = np.array([-40, -14, -6, -3.2, -1.9, -0.9, 0, 0.9, 1.9, 3.2, 6, 14, 40])  # in SDs
FIRST = np.abs(PROBES) == 3.2  # and the only ones, along an axis where they find a normal
NEARLY = 0.03  # normal, as a share of the SD
DEEPEST = 60.0  # a fall in the log density past which nothing is told apart


def normal_axes(curvature: ndarray) -> ndarray:
    """Laplace's normal approximation, with each axis as near to one parameter as it can be."""
    values, vectors = np.linalg.eigh(curvature)
    covariance = vectors / np.maximum(np.abs(values), 0.1) @ vectors.T
    sd = np.sqrt(np.diag(covariance))
    values, vectors = np.linalg.eigh(covariance / np.outer(sd, sd))
    return vectors * np.sqrt(np.abs(values)) @ vectors.T * sd


class Transport:
    """Along each axis, a normal quantile goes to that quantile of the density on the axis.

    So it follows a skewed SD, or the long tail of a coefficient that only its prior holds back.
    """

    def __init__(self, log_density: newton.Batched, mode: newton.Expansion) -> None:
        self.centre, self.axes = mode.at, normal_axes(mode.curvature)

        def falls(distances: ndarray, axes: ndarray) -> ndarray:
            points = (self.centre + distances[:, None, None] * axes).reshape(-1, len(self.centre))
            return mode.value - log_density(points).reshape(len(distances), -1)

        first = falls(PROBES[FIRST], self.axes) / (PROBES[FIRST, None] ** 2 / 2)
        every = PROBES[:, None] ** 2 / 2 * first[(PROBES > 0).astype(int)].clip(max=1e6)
        if (is_odd := ~(np.abs(first - 1).max(0) < 2 * NEARLY)).any():
            every[np.ix_(~FIRST, is_odd)] = falls(PROBES[~FIRST], self.axes[is_odd])
        self._curves = [_quantiles(-own) for own in every.T]

    def __call__(self, standard: ndarray) -> tuple[ndarray, ndarray]:
        """The points, and the log Jacobian up to a constant."""
        pairs = list(zip(self._curves, standard.T.clip(-100, 100), strict=True))
        distances = np.column_stack([curve(z) for curve, z in pairs])
        log_jacobian = sum(np.log(curve(z, 1) + 1e-300) for curve, z in pairs)
        return self.centre + distances @ self.axes, np.asarray(log_jacobian)


def _quantiles(heights: ndarray) -> PchipInterpolator:
    # The signed root of the fall is a straight line for a normal, so it interpolates well.
    falls = np.minimum(heights.max() - heights, 1e6)
    roots = np.sign(np.arange(len(PROBES)) - falls.argmin()) * np.sqrt(2 * falls)
    fine = np.sinh(np.linspace(-1, 1, 801) * np.arcsinh(PROBES[-1]))
    middles = (fine[1:] + fine[:-1]) / 2
    falls = np.minimum(PchipInterpolator(PROBES, roots)(middles) ** 2 / 2, DEEPEST)
    mass = np.exp(-falls) * np.diff(fine)
    z = ndtri((mass.cumsum() / mass.sum())[:-1].clip(1e-300, 1 - 1e-16))
    knots = np.linspace(-3.5, 3.5, 15)
    distances = np.interp(knots, z, fine[1:-1])
    # Beyond the knots it goes on in a straight line.
    slopes = np.diff(distances)[[0, -1]] / (knots[1] - knots[0])
    ends = distances[[0, -1]] + slopes * [-100, 100]
    return PchipInterpolator([-103.5, *knots, 103.5], [ends[0], *distances, ends[1]])
