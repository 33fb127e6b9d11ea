"""What the Laplace fit tells NUTS: roughly where each effect lies, given the other parameters."""

from typing import NamedTuple, cast

import jax
import jax.numpy as jnp
import numpy as np

from analysis.multilevel.approximate.laplace import Approximation
from analysis.multilevel.approximate.linear import Linear, Uncertainty
from analysis.multilevel.approximate.posterior import Joint
from analysis.multilevel.specification import Draws, Specification

LATENT = np.pi**2 / 3  # the variance of the logistic noise behind a yes or no
HALVED = 1 - 2 / np.pi  # the share of its variance that a normal keeps when it is cut in half


class Pulls(NamedTuple):
    """The linear model's evidence on one term's effects, with those inside it integrated out."""

    information: np.ndarray  # (width, width, groups)
    by_beta: np.ndarray  # (width, groups, fixed + 1): times (-beta, 1), the pull of the data
    by_row: np.ndarray  # (width, rows): how the outer terms' effects lessen that pull


class OneSided(NamedTuple):
    """Groups of the first term with no successes, or no failures, or only counts of zero.

    They say only that the effect is past some point. A normal measurement can stand in for that,
    but the more the groups differ, the further out it must lie and the vaguer it must be.
    """

    is_so: np.ndarray  # (groups,)
    pull: np.ndarray  # (width, groups), at the centre of the posterior
    moments: np.ndarray  # (classes, width, width), of the varying columns
    variance: float  # that the term adds to a row, at the centre

    def adjusted(
        self, scale: jax.Array, pull: jax.Array, information: jax.Array
    ) -> tuple[jax.Array, jax.Array]:
        variance = (scale @ scale.mT * self.moments).sum()
        further = jnp.sqrt((LATENT + variance) / (LATENT + self.variance)) - 1
        vaguer = (LATENT + HALVED * variance) / (LATENT + HALVED * self.variance)
        weight = jnp.where(self.is_so, 1 / vaguer, 1)
        return (pull + self.is_so * self.pull * further) * weight, information * weight


class Guide(NamedTuple):
    beta: np.ndarray
    to_prior: np.ndarray
    uncertainty: Uncertainty
    pulls: tuple[Pulls, ...]
    z: tuple[np.ndarray, ...]  # the linear model's
    one_sided: OneSided | None

    @classmethod
    def from_fit(cls, model: Specification, found: Approximation) -> Guide:
        joint, linear = cast(Joint, found.posterior), found.linear
        centre = joint.centre
        scales = centre.relative if model.family.is_linear else centre.scales
        pulls = tuple(_pulls(linear, scales, k) for k in range(len(scales)))
        ends = _one_sided(model, linear, centre)
        return cls(centre.beta[0], model.to_prior, joint.uncertainty, pulls, linear.rows.z, ends)


def _pulls(linear: Linear, scales: tuple[np.ndarray, ...], k: int) -> Pulls:
    rows, z, table = linear.rows, linear.rows.z[k].T, linear.table
    is_inside = [m < k and rows.parent(m, k) is not None for m in range(len(scales))]
    by_row = z
    if any(is_inside):
        by_row = linear.residuals([a * b for a, b in zip(scales, is_inside, strict=True)], z)
    if not all(is_inside[:k]):  # crossed terms that come later stay at their mean given beta
        fitted = linear.eliminate(scales).effects(np.eye(len(table)))
        later = [b * (m < k and not is_inside[m]) for m, b in enumerate(fitted)]
        table = table - rows.effects_in_rows(later)
    total = rows.grouping(k).sum
    information = total(by_row[:, None] * z)
    by_beta = np.stack([total(one * table).T for one in by_row])
    return Pulls((information + information.swapaxes(0, 1)) / 2, by_beta, by_row)


def _one_sided(model: Specification, linear: Linear, centre: Draws) -> OneSided | None:
    if (is_inside := model.is_bounded(0)).all():
        return None
    mix = np.append(-centre.beta, 1)[None]
    own, *outer = linear.eliminate(centre.scales).effects(mix)
    left = mix @ linear.table - linear.rows.effects_in_rows([0 * own, *outer])
    pull = linear.structure.first.sum(linear.structure.z[0] * left)
    moments, scale = model.working.moments(0), centre.scales[0][:, :, 0].transpose(2, 0, 1)
    return OneSided(~is_inside, pull, moments, (scale @ scale.mT * moments).sum())
