"""The hierarchical model for several groups and outcomes. `crosstab.hierarchical` runs it."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from jax.tree_util import Partial
from scipy.linalg import helmert

from analysis.ecological.models import MAX_AREAS, effects, normal, standardised
from analysis.ecological.result import Interval
from analysis.ecological.totals import Totals
from analysis.errors import InputError, check_level
from analysis.sampling.chains import CHAINS
from analysis.sampling.nuts import sample
from analysis.sampling.posterior import Sites, describe

MAX_CELLS = 12_000  # areas times groups times outcomes
GLOBALS = ("centre", "trend", "own_trend")
KEPT = ("p", "area_sd", "own_sd")
OPTIONS = {"dense_mass": [GLOBALS], "max_tree_depth": (6, 8), "target_accept_prob": 0.95}


class Data(NamedTuple):
    groups: np.ndarray  # [area, group], of the people with no record
    outcomes: np.ndarray  # [area, outcome], likewise
    records: np.ndarray  # [area, group, outcome]
    shares: np.ndarray  # [area, group], of those people, or of everyone if there are none
    traits: np.ndarray  # [area, :], the make-up of the area, in units of the prior SD of a trend
    precision: np.ndarray  # of the totals about an area's effect, roughly, along each of
    axes: np.ndarray  # these directions


def table_model(d: Data) -> None:
    """log p_igo = centre_go + trend_go . traits_i + area_io + own_igo, less a constant.

    Outcomes are coded by orthonormal contrasts, so that their order does not matter.
    """
    (areas, groups, outcomes), traits = d.records.shape, d.traits.shape[1]
    free = outcomes - 1
    trend = normal("trend", 0.7, traits, 1, free) + normal("own_trend", 0.35, traits, groups, free)
    mean = normal("centre", 3, groups, free) + jnp.einsum("it,tgo->igo", d.traits, trend)
    area_sd = numpyro.sample("area_sd", dist.Gamma(4, 9))
    own_sd = numpyro.sample("own_sd", dist.Gamma(4, 12).expand([groups]))
    noise = area_sd * normal("area", 1, areas, 1, free)
    noise += own_sd[:, None] * normal("own", 1, areas, groups, free)
    log_odds = _redrawn(mean, noise, area_sd**2 + jnp.diag(own_sd**2), d)

    log_p = jax.nn.log_softmax(log_odds @ helmert(outcomes))
    p = numpyro.deterministic("p", jnp.exp(log_p))
    rates = (d.shares[..., None] * p).sum(1)
    numpyro.factor("totals", (d.outcomes * jnp.log(rates)).sum())  # multinomial, as are these
    numpyro.factor("records", (d.records * log_p).sum())


def posterior(
    totals: Totals,
    records: np.ndarray | None,
    context: float | None,
    draws: int,
    seed: int,
    level: float,
) -> tuple[Interval, dict[str, float]]:
    check_level(level)
    data, rng = prepare(totals, records, context), np.random.default_rng(seed)

    def derived(sites: Sites) -> Sites:
        return {"share": overall(data, sites.pop("p"), rng)}

    options: dict = {"start": start(data, rng), "nuts": OPTIONS, "keep": KEPT, "derived": derived}
    fitted = sample(Partial(table_model, data), draws=draws, seed=seed, warmup=300, **options)
    shares = fitted.sites["share"]
    return Interval(*describe(shares.reshape(len(shares), -1), level).T), fitted.diagnostics


def prepare(totals: Totals, records: np.ndarray | None, context: float | None = None) -> Data:
    if not 2 <= totals.shape[0] <= MAX_AREAS or np.prod(totals.shape) > MAX_CELLS:
        raise InputError(
            f"The hierarchical model takes 2 to {MAX_AREAS:,} areas, with at most {MAX_CELLS:,} "
            "cells in all their tables."
        )
    records = np.zeros(totals.shape) if records is None else records
    rest = totals.without(records)
    context = float(np.any(records)) if context is None else context
    if not 0 <= context < np.inf:
        raise InputError(f"context must be a number, 0 or more, not {context}.")
    groups, shares = rest.groups.to_numpy(float), totals.shares
    traits = context * standardised(*np.sqrt(shares).T)[:, 1:]
    shares = np.where(groups.any(1, keepdims=True), rest.shares, shares)
    outcomes = rest.outcomes.to_numpy(float)
    seen, contrasts = _rates(outcomes), helmert(outcomes.shape[1])
    covariance = seen[:, :, None] * (np.eye(outcomes.shape[1]) - seen[:, None])
    information = outcomes.sum(1)[:, None, None] * contrasts @ covariance @ contrasts.T
    precision, axes = np.linalg.eigh(information)
    return Data(groups, outcomes, records.astype(float), shares, traits, precision, axes)


def start(d: Data, rng: np.random.Generator) -> Sites:
    """For each chain, a world in which groups and areas differ little."""
    _, groups, outcomes = d.records.shape
    centre = helmert(outcomes) @ np.log(_rates(d.outcomes)).mean(0)
    traits = d.traits.shape[1]
    return {
        "centre": rng.normal(centre, 0.3, (CHAINS, groups, outcomes - 1)),
        "trend": np.zeros((CHAINS, traits, 1, outcomes - 1)),
        "own_trend": np.zeros((CHAINS, traits, groups, outcomes - 1)),
        "own_sd": rng.uniform(0.1, 0.4, (CHAINS, groups)),
    }


def overall(d: Data, p: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """For each draw of p, the share of each group with each outcome, among the actual people.

    Each table gets the noise of a count, and is then scaled until it has its area's margins.
    """
    found = []
    for some in np.array_split(p, -(-p.size // 200_000)):
        expected = np.moveaxis(d.groups[..., None] * some, (2, 3), (0, 1))
        cells = np.ascontiguousarray(rng.gamma(expected) + 1e-9 * expected)
        for _ in range(30):
            cells *= d.outcomes.T[:, None] / (cells.sum(0) + 1e-100)
            cells *= (d.groups.T[:, None] / (cells.sum(1) + 1e-100))[:, None]
        found.append(np.moveaxis(cells.sum(-1), -1, 0) + d.records.sum(0))
    tables = np.concatenate(found)
    return tables / tables.sum(-1, keepdims=True)


def _rates(outcomes: np.ndarray) -> np.ndarray:
    return (outcomes + 0.5) / (outcomes + 0.5).sum(1, keepdims=True)


def _redrawn(mean: jax.Array, noise: jax.Array, covariance: jax.Array, d: Data) -> jax.Array:
    """`mean + noise` in distribution, in coordinates that NUTS can move in.

    A large area's totals all but fix one weighted average of its groups' noise. That average is
    taken out and drawn afresh, as a step from the value that would give the totals.
    """
    contrasts, seen = helmert(d.outcomes.shape[1]), _rates(d.outcomes)

    def towards_totals(log_odds: jax.Array) -> tuple[jax.Array, jax.Array]:
        """How far the area's log odds are from those seen, and each group's pull on them."""
        odds = jnp.exp(log_odds @ contrasts)
        p = odds / odds.sum(-1, keepdims=True)
        rates = (d.shares[..., None] * p).sum(1)
        pull = d.shares * (p * (1 - p) / rates[:, None]).sum(-1) / len(contrasts)
        return jnp.log(seen / rates) @ contrasts.T, jnp.asarray(pull)

    weights = towards_totals(mean)[1]
    weights /= weights.sum(1, keepdims=True)
    variance = (weights @ covariance * weights).sum(1, keepdims=True)
    slope = (weights @ covariance / variance)[..., None]
    rest = mean + noise - slope * (weights[..., None] * noise).sum(1, keepdims=True)
    fitting = jnp.zeros_like(rest[:, 0])
    for _ in range(5):  # Newton's method, with the mean curvature and no step over 2
        miss, pull = towards_totals(rest + slope * fitting[:, None])
        step = miss / (pull[..., None] * slope).sum(1)
        fitting += step / jnp.sqrt(1 + step**2 / 4)
    guess = jnp.einsum("ioa,io->ia", d.axes, fitting)
    average = effects("average", jnp.zeros_like(guess), variance**0.5, guess, d.precision)
    return rest + slope * jnp.einsum("ioa,ia->io", d.axes, average)[:, None]
