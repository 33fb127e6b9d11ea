"""NUTS on `multilevel_model`, in coordinates in which its posterior is close to standard normal.

The model is left as it is. `Reparam` handlers measure the effects in SDs from their conditional
means, and the Laplace fit supplies the start and the mass matrix for the few other parameters. A
poor approximation would cost time but not accuracy.
"""

from collections.abc import Callable
from functools import partial
from typing import cast

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from jax.tree_util import Partial
from numpyro import handlers
from numpyro.infer.reparam import Reparam

from analysis import priors
from analysis.multilevel.approximate.effects import Simulated
from analysis.multilevel.approximate.laplace import Approximation
from analysis.multilevel.approximate.posterior import STRIDE, Joint
from analysis.multilevel.approximate.transport import normal_axes
from analysis.multilevel.guide import Guide
from analysis.multilevel.model import in_rows, multilevel_model
from analysis.multilevel.rows import Rows
from analysis.multilevel.specification import Draws, Specification
from analysis.multilevel.terms import Term
from analysis.sampling import nuts
from analysis.sampling.posterior import Posterior, Sites

WARMUP = 150


class Conditional(Reparam):
    """Sample a site as noise, which `place` turns into its value and the log Jacobian of that.

    Measured from its conditional mean in its conditional SD, an effect is in the centred form if
    its group has much data, and in the non-centred form if little.
    """

    def __init__(self, place: Callable, *, is_exact: bool = False) -> None:
        self.place, self.is_exact = place, is_exact

    def __call__(self, name: str, fn: dist.Distribution, obs: None) -> tuple[None, jax.Array]:
        noise = jnp.zeros(fn.shape())
        # If the conditional distribution is exact, to hold the noise at 0 is to integrate it out.
        if not self.is_exact:
            flat = dist.Normal(noise).to_event(fn.event_dim).mask(False)
            noise = numpyro.sample(f"{name}_noise", flat)
        value, log_jacobian = self.place(noise)
        numpyro.factor(f"{name}_prior", fn.log_prob(value) + log_jacobian)
        return None, value


def standardised_model(model: Specification, rows: Rows, guide: Guide, small: Sites) -> None:
    """`small` has, for each site of SDs, a value that is low in its posterior."""
    terms, is_linear, beta = model.terms, model.family.is_linear, []

    def value(site: str) -> jax.Array:
        return seen[site]["value"]

    def variance() -> jax.Array | float:
        return value("sigma") ** 2 if is_linear else 1.0

    def coefficients(noise: jax.Array) -> tuple[jax.Array, jax.Array]:
        covariance = variance() * guide.uncertainty.noise
        for term, slopes in zip(terms, guide.uncertainty.slopes, strict=True):
            scale = value(f"scale_{term.site}")
            covariance += jnp.einsum("cab,abcij->ij", scale @ scale.mT, slopes)
        root = jnp.linalg.cholesky(covariance)
        beta.append(guide.beta + root @ noise)
        return jnp.dot(guide.to_prior, jnp.append(beta[0], 1)), jnp.log(jnp.diagonal(root))

    def group_effects(k: int, noise: jax.Array) -> tuple[jax.Array, jax.Array]:
        own, scale = guide.pulls[k], value(f"scale_{terms[k].site}")
        pull = jnp.dot(own.by_beta, jnp.append(-beta[0], 1))
        if outer := range(k + 1, len(terms)):
            eta = sum(
                in_rows(guide.z[m], value(f"effect_{terms[m].site}"), rows.groups[m]) for m in outer
            )
            pull -= jax.ops.segment_sum((own.by_row * eta).T, rows.groups[k], len(noise)).T
        information = jnp.asarray(own.information)
        if k == 0 and guide.one_sided:
            pull, information = guide.one_sided.adjusted(scale, pull, information)
        precision = jnp.linalg.inv(scale @ scale.mT)
        precision = (precision[rows.classes[k]] if len(scale) > 1 else precision).T
        precision = precision + information / variance()
        placed, log_jacobian = _normal(precision, pull / variance(), noise.T)
        return placed.T, log_jacobian

    config = {"standardised": Conditional(coefficients)} | {
        f"effect_{term.site}": Conditional(partial(group_effects, k), is_exact=is_linear and k == 0)
        for k, term in enumerate(terms)
    }
    config |= {name: Conditional(partial(_folded, low)) for name, low in small.items()}
    with handlers.trace() as seen, handlers.reparam(config=config):
        multilevel_model(rows, terms, model.prior, model.family)


def sample(model: Specification, found: Approximation, draws: int, seed: int) -> Posterior:
    joint, mode = cast(Joint, found.posterior), found.mode
    noise = np.random.default_rng(seed).standard_normal((500 + 20 * len(mode.at), len(mode.at)))
    start = _sites(joint, mode.at + (noise @ normal_axes(mode.curvature)).clip(-3, 3))
    small = {name: np.median(start[name], 0) / 2 for name in start if name.startswith("sd_")}
    start |= {f"{name}_noise": np.arcsinh(start.pop(name) / small[name]) for name in small}
    kept = [*parameter_sites(model), *(f"effect_{term.site}" for term in model.terms[1:])]

    def summary_rows(sites: Sites) -> Sites:
        parameters = model.parameters(as_draws(model, sites))
        return {repr(name): values.to_numpy() for name, values in parameters.items()}

    return nuts.sample(
        Partial(
            partial(standardised_model, model),
            model.family.merged(model.rows),
            Guide.from_fit(model, found),
            small,
        ),
        draws=draws,
        seed=seed,
        warmup=WARMUP,
        start=start,
        nuts={"max_tree_depth": 6},  # a longer path has missed its turn, and goes round again
        keep=kept,
        derived=summary_rows,
    )


def parameter_sites(model: Specification) -> list[str]:
    scales = [f"scale_{term.site}" for term in model.terms]
    return ["standardised", *scales, *["sigma"] * bool(model.family.parameter)]


def effects(model: Specification, sites: Sites) -> list[Simulated]:
    """Of every term but the first."""
    each = (sites[f"effect_{term.site}"].transpose(2, 0, 1) for term in model.terms[1:])
    return [Simulated(b, b) for b in each]


def as_draws(model: Specification, sites: Sites) -> Draws:
    linear, shift = model.to_prior[:, :-1], model.to_prior[:, -1]
    beta = np.linalg.solve(linear, (sites["standardised"] - shift).T).T
    scales = tuple(sites[f"scale_{term.site}"].transpose(2, 3, 0, 1) for term in model.terms)
    return Draws(beta, scales, sites.get("sigma", np.ones(len(beta))))


def _folded(small: np.ndarray, noise: jax.Array) -> tuple[jax.Array, jax.Array]:
    """SDs on a scale that is logarithmic above `small`, and below it runs straight through zero.

    The log of an SD that may be near zero has a long tail, in which a chain wanders.
    """
    return jnp.abs(jnp.sinh(noise)) * small, jnp.log(jnp.cosh(noise)).sum(-1)


def _normal(precision: jax.Array, pull: jax.Array, noise: jax.Array) -> tuple[jax.Array, jax.Array]:
    """In every group, the point `noise` SDs from inv(precision) @ pull, a column at a time."""
    pivot, slopes = precision[0, 0], precision[0, 1:] / precision[0, 0]
    first, log_jacobian = pull[0] / pivot + noise[0] / jnp.sqrt(pivot), -jnp.log(pivot) / 2
    if len(pull) == 1:
        return first[None], log_jacobian
    others = precision[1:, 1:] - slopes[:, None] * precision[0, 1:]
    rest, more = _normal(others, pull[1:] - slopes * pull[0], noise[1:])
    return jnp.vstack([first - (slopes * rest).sum(0), rest]), log_jacobian + more


def _sites(joint: Joint, points: np.ndarray) -> Sites:
    """Points of the Laplace fit as values of the model's own sites."""
    model, (theta, beta) = joint.model, np.split(points, [joint.layout.size], axis=1)
    sites = {"standardised_noise": STRIDE * beta}
    if model.family.parameter:
        sites["sigma"] = joint.layout.sigma(theta)
    for own in zip(model.terms, model.prior.groups, joint.layout.scales(theta), strict=True):
        sites |= scale_sites(*own)
    return sites


def scale_sites(term: Term, prior: priors.OnSD, scale: np.ndarray) -> Sites:
    """The inverse of `sample_scale`."""
    scale = scale.transpose(2, 3, 0, 1)
    if isinstance(prior, priors.Wishart):
        return {f"precision_{term.site}": np.linalg.inv(scale @ scale.mT)}
    sd = np.linalg.norm(scale, axis=-1)
    correlation = {f"cor_{term.site}": scale / sd[..., None]} if term.pairs else {}
    return {f"sd_{term.site}": sd} | correlation
