"""The multilevel model, in NumPyro. NUTS samples it, and the other methods are held to it."""

from collections.abc import Callable, Sequence

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from numpyro import deterministic, plate, sample

from analysis import priors
from analysis.multilevel.defaults import FullPrior
from analysis.multilevel.families import Family
from analysis.multilevel.rows import Rows
from analysis.multilevel.specification import Specification
from analysis.multilevel.terms import Term


def multilevel_model(
    rows: Rows,
    terms: Sequence[Term],
    prior: FullPrior,
    family: Family,
) -> None:
    """For row i, which lies in group j of each term:

        effect[j] ~ Normal(0, scale @ scale.T)
        eta[i] = offset[i] + x[i] @ beta + sum over terms of z[i] @ effect[j]
        y[i] ~ family(eta[i], sigma)

    x is (rows, fixed), z is (rows, width), and effect is (groups, width).
    """
    # How much the groups differ, and how much the rows do.
    scales = list(map(sample_scale, terms, prior.groups, strict=True))
    sigma = np.ones(())
    if family.parameter:
        sigma = sample("sigma", prior.sigma.distribution())

    # The fixed effects, whose default prior is on standardised predictors.
    with plate("coefficients", rows.x.shape[1]):
        standardised = sample("standardised", prior.on_coefficients())
    beta = deterministic("beta", prior.to_beta @ standardised)
    eta = rows.offset + rows.x @ beta

    # The group effects, from the outermost term inwards.
    for k, term in reversed(list(enumerate(terms))):
        scale = scales[k][rows.classes[k] if len(term.classes) > 1 else 0]
        with plate(f"groups_{term.site}", len(term.groups)):
            effect = sample(f"effect_{term.site}", population(scale))
        eta += in_rows(rows.z[k], effect, rows.groups[k])

    with plate("rows", len(rows.y)):
        sample("y", family.distribution(eta, rows, sigma), obs=rows.y)
    if rows.leftover:  # normal rows were merged, and this is their scatter
        freedom, squares = rows.leftover
        sample("squares", dist.Gamma(freedom / 2, 0.5 / sigma**2), obs=squares)


def in_rows(z: np.ndarray, effect: jax.Array, group: np.ndarray) -> jax.Array:
    """z[i] @ effect[group[i]] in every row. A column at a time is quicker than a row at a time."""
    parts = (column * own[group] for column, own in zip(z.T, effect.T, strict=True))
    return sum(parts, next(parts))


def population(scale: jax.Array) -> dist.Distribution:
    if scale.shape[-1] == 1:  # the same distribution, with no matrix to solve
        return dist.Normal(0.0, scale[..., 0]).to_event(1)
    return dist.MultivariateNormal(scale_tril=scale)


def sample_scale(term: Term, prior: priors.OnSD) -> jax.Array:
    """The Cholesky factor of the covariance of a term's effects, for each class of groups."""
    with plate(f"classes_{term.site}", len(term.classes)):
        if isinstance(prior, priors.Wishart):
            precision = sample(f"precision_{term.site}", prior.distribution(term.width))
            scale = jnp.linalg.cholesky(jnp.linalg.inv(precision))
        else:
            each = prior.distribution().expand([term.width]).to_event(1)
            sd, correlation = sample(f"sd_{term.site}", each), jnp.eye(term.width)
            if term.pairs:
                lkj = dist.LKJCholesky(term.width, prior.lkj)
                correlation = sample(f"cor_{term.site}", lkj)
            scale = sd[..., None] * correlation
    root = term.to_data @ scale
    deterministic(f"covariance_{term.site}", root @ root.mT)  # in the data's own units
    return deterministic(f"scale_{term.site}", scale)


def with_data(model: Specification, rows: Rows) -> Callable[[], None]:
    def multilevel() -> None:
        multilevel_model(jax.tree.map(jnp.asarray, rows), model.terms, model.prior, model.family)

    return multilevel
