"""The hybrid as a hierarchical NumPyro model, in which every area has its own odds ratio."""

from dataclasses import dataclass

import jax
import numpy as np
import numpyro
import numpyro.distributions as dist
import pandas as pd
from jax.typing import ArrayLike
from numpyro import handlers
from numpyro.infer.reparam import Reparam

from analysis.ecological import result
from analysis.ecological.areas import Areas
from analysis.ecological.combined import Evidence, sampled_share
from analysis.ecological.conditional import FURTHEST
from analysis.ecological.hypergeometric import ExposedCases, log_choose
from analysis.ecological.regression import PRIOR_SD
from analysis.ecological.result import WITHIN, Interval, Result
from analysis.errors import InputError, check_level
from analysis.sampling.nuts import sample
from analysis.sampling.posterior import describe

MAX_AREAS = 3000


def hybrid_model(areas: Areas, traits: np.ndarray, records: np.ndarray) -> None:
    """beta_i ~ N(mean + traits_i . trend, sd^2), where beta_i is area i's log odds ratio.

    traits: [area, trait]. records: [area, exposed, case].
    """
    mean = numpyro.sample("mean", dist.Normal(0, PRIOR_SD))
    trend = numpyro.sample("trend", dist.Normal(0, 1).expand([traits.shape[1]]).to_event(1))
    sd = numpyro.sample("sd", dist.HalfNormal(1))
    with numpyro.plate("areas", len(areas)):
        beta = numpyro.sample("beta", dist.Normal(mean + traits @ trend, sd))
        numpyro.sample("records", RecordsGivenTotals(areas, beta), obs=records)


class RecordsGivenTotals(dist.Distribution):
    """The table of a random sample from each area, given its size and the area's totals.

    In a large area it is multinomial. Sampling by outcome or by exposure changes only a constant.
    """

    support = dist.constraints.independent(dist.constraints.nonnegative, 2)

    def __init__(self, areas: Areas, beta: np.ndarray) -> None:
        self.areas, self.beta = areas, beta
        super().__init__(batch_shape=(len(areas),), event_shape=(2, 2))

    def log_prob(self, value: np.ndarray) -> np.ndarray:
        areas, rest = self.areas, self.areas.without(value)
        groups, taken = np.stack([areas.unexposed, areas.exposed], -1), value.sum(-1)
        orders = (log_choose(groups, taken) + log_choose(taken, value[..., 1])).sum(-1)
        constant = orders - log_choose(areas.people, taken.sum(-1))
        unseen, everyone = (ExposedCases.of(each).log_sum(self.beta) for each in (rest, areas))
        return constant + self.beta * value[..., 1, 1] + unseen - everyone


@dataclass
class FromRoughPosterior(Reparam):
    """Measure a normal effect in SDs from its approximate posterior mean.

    That is the centred form for an area with much data and the non-centred form for one with none.
    The rough estimates change only the coordinates, not the model.
    """

    guess: ArrayLike
    precision: ArrayLike

    def __call__(self, name: str, fn: dist.Normal, obs: None) -> tuple[None, jax.Array]:
        scale = (self.precision + fn.scale**-2) ** -0.5
        centre = scale**2 * (self.precision * self.guess + fn.loc / fn.scale**2)
        z = numpyro.sample(f"{name}_z", dist.Normal((fn.loc - centre) / scale, fn.scale / scale))
        return None, centre + scale * z


def normal(name: str, sd: float, *shape: int) -> jax.Array:
    """One site of independent normals about zero."""
    return numpyro.sample(name, dist.Normal(0, sd).expand(shape).to_event())


def effects(
    name: str, mean: ArrayLike, sd: ArrayLike, guess: ArrayLike, precision: ArrayLike
) -> jax.Array:
    """Normal effects, sampled in the coordinates of `FromRoughPosterior`."""
    with handlers.reparam(config={name: FromRoughPosterior(guess, precision)}):
        return numpyro.sample(name, dist.Normal(mean, sd))


class Posterior(Result):
    """A result that also has an effect for each area, and the sampler's diagnostics."""

    by_area: pd.DataFrame
    diagnostics: dict[str, float]

    @classmethod
    def of(
        cls,
        quantities: dict[str, np.ndarray],
        by_area: np.ndarray,
        names: pd.Index,
        diagnostics: dict[str, float],
        level: float,
    ) -> Posterior:
        """From draws."""
        rows = describe(np.column_stack(list(quantities.values())), level)
        found = cls((name, Interval(*row)) for name, row in zip(quantities, rows, strict=True))
        found.by_area = pd.DataFrame(describe(by_area, level), names, Interval._fields)
        found.diagnostics = diagnostics
        return found


def hierarchical(
    areas: Areas, records: np.ndarray, *, draws: int = 4000, seed: int = 1, level: float = 0.95
) -> Posterior:
    """The posterior under any of the three designs, whose likelihoods are one.

    Beside the quantities of `hybrid` it gives the mean of the areas' log odds ratios, their trend
    with the share exposed, and their SD about that trend.
    """
    check_level(level)
    if np.ndim(records) > 3 or not 2 <= len(areas) <= MAX_AREAS:
        raise InputError(
            f"The hierarchical model takes one set of records from 2 to {MAX_AREAS:,} areas."
        )
    evidence, x = Evidence(areas, records), traits(areas)
    model = handlers.reparam(hybrid_model, {"beta": rough_posterior(evidence)})
    options = {"target_accept_prob": 0.9}
    fitted = sample(model, areas, x, evidence.records, draws=draws, seed=seed, nuts=options)
    sites = fitted.sites
    other_trends = (sites["trend"][:, 1:] @ x[:, 1:].T).var(1)
    quantities = overall(areas, evidence.records, sites["beta"], np.random.default_rng(seed)) | {
        "mean(log_odds_ratio)": sites["mean"],
        "trend(log_odds_ratio)": sites["trend"][:, 0],
        "sd(log_odds_ratio)": np.sqrt(sites["sd"] ** 2 + other_trends),
    }
    return Posterior.of(quantities, sites["beta"], areas.names, fitted.diagnostics, level)


def traits(areas: Areas) -> np.ndarray:
    """The logit of the share exposed, the logit of the rate, and the log of the population.

    They decide how heavily a design samples an area, so a model that left them out would take the
    well-sampled areas for typical.
    """
    share = np.log((areas.exposed + 0.5) / (areas.unexposed + 0.5))
    rate = np.log((areas.cases + 0.5) / (areas.people - areas.cases + 0.5))
    return standardised(share, rate, np.log(areas.people))[:, 1:]


def standardised(*traits: np.ndarray) -> np.ndarray:
    """A column of ones, then each trait with its trend in those before removed, and an SD of 1."""
    x = np.ones((len(traits[0]), 1))
    for trait in traits:
        rest = trait - x @ np.linalg.lstsq(x, trait)[0]
        x = np.column_stack([x, rest / rest.std() if rest.std() > 1e-6 else 0 * rest])
    return x


def overall(
    areas: Areas, records: np.ndarray, betas: np.ndarray, rng: np.random.Generator
) -> dict[str, np.ndarray]:
    """The quantities of `hybrid`, for each draw of the areas' log odds ratios."""
    unseen, everyone = ExposedCases.of(areas.without(records)), ExposedCases.of(areas)
    mean, variance = np.transpose([np.sum(unseen.moments(beta), axis=1) for beta in betas])
    exposed_cases = records[:, 1, 1].sum() + rng.normal(mean, np.sqrt(np.maximum(variance, 0)))
    grid = np.linspace(-FURTHEST, FURTHEST, 601)
    implied = np.array([everyone.moments(beta)[0].sum() for beta in grid])
    exposed_cases = np.clip(exposed_cases, implied[0], implied[-1])
    within = np.interp(exposed_cases, implied, grid)
    return result.overall(areas.pooled().filled(exposed_cases[:, None])) | {WITHIN: within}


def rough_posterior(evidence: Evidence) -> FromRoughPosterior:
    """One scoring step for each area, away from the odds ratio that fits them all."""
    scores, tables, variance = evidence.at(evidence.unweighted)
    likeliest = max(evidence.designs().values(), key=lambda each: each.support)
    informations = variance * sampled_share(tables, likeliest.taken)
    return FromRoughPosterior(
        evidence.unweighted + np.clip(scores / informations, -3, 3), informations
    )
