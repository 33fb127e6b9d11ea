"""Draws of the group effects, given draws of everything else.

Those of the first term, which has the most groups, are drawn for a few groups at a time whenever
they are needed, so that a fit need not store them. Those of the other terms are drawn once.
"""

from typing import NamedTuple

import numpy as np
from numpy import ndarray

from analysis.multilevel.approximate import smallmatrix as sm
from analysis.multilevel.approximate.crossed import MANY_CROSSED, Crossed
from analysis.multilevel.approximate.linear import Linear, structure
from analysis.multilevel.approximate.modes import Search
from analysis.multilevel.families import Family
from analysis.multilevel.rows import Rows
from analysis.multilevel.specification import Draws, Specification
from analysis.progress import Counter

METROPOLIS_STEPS, PROPOSAL_DF = 6, 6
NEAR_ENOUGH = 0.1  # the square of a last step towards the modes, in SDs
SWEEPS = 2
ANCHORS = 100


class Simulated(NamedTuple):
    """Draws, and the mean of each given the other parameters, whose average has less noise."""

    draws: ndarray
    means: ndarray


def noise_for(family: Family, shape: tuple[int, ...], rng: np.random.Generator) -> ndarray:
    """What `of_one_term` needs for effects of this shape, which is (width, draws, groups).

    That is a normal draw, or for each Metropolis step a proposal and a threshold after it.
    """
    if family.is_linear:
        return rng.standard_normal((1, *shape))
    each = (1 + METROPOLIS_STEPS, 1, *shape[1:])
    spread = np.sqrt(PROPOSAL_DF / rng.chisquare(PROPOSAL_DF, each))
    proposals = spread * rng.standard_normal((len(spread), *shape))
    return np.concatenate([proposals, rng.standard_exponential(each)], axis=1)


def of_one_term(
    rows: Rows, family: Family, fixed: ndarray, scale: ndarray, sigma: ndarray, noise: ndarray
) -> Simulated:
    """The effects of the only term of `rows`, given the part of eta that is not theirs.

    For a normal outcome this is partial pooling itself. Any other takes independence Metropolis
    steps from a Student t at each group's mode.
    """
    terms, outcome = structure(rows), np.ones((len(fixed), 1))
    search = Search(terms, family, [scale], sigma[:, None], fixed)
    if family.is_linear:
        mode = search.mode(0)
        (drawn,), (mean,) = mode.eliminated.effects(outcome, [noise[0]]), mode.effects
        return Simulated(drawn, mean)
    # One draw's mode is near every other's, and Metropolis makes up for a mode that is not exact.
    one = Search(terms, family, [scale[:, :, :1]], sigma[:1, None], fixed[:1])
    eliminated = search.mode(NEAR_ENOUGH, one.mode(NEAR_ENOUGH).eta[0]).eliminated
    drawn, height = np.zeros(1), np.full(1, -np.inf)
    for at, threshold in zip(noise[:, :-1], noise[:, -1], strict=True):
        (u,) = eliminated.standard(outcome, [at])
        (b,) = eliminated.scaled([u])
        kernel = family.kernel(fixed + rows.effects_in_rows([b]), rows, sigma[:, None])
        proposal = -(PROPOSAL_DF + len(at)) / 2 * np.log1p((at**2).sum(0) / PROPOSAL_DF)
        proposed = terms.first.sum(kernel) - (u**2).sum(0) / 2 - proposal
        is_taken = proposed > height - threshold
        drawn, height = np.where(is_taken, b, drawn), np.where(is_taken, proposed, height)
    return Simulated(drawn, drawn)


def of_other_terms(
    model: Specification, linear: Linear, draws: Draws, rng: np.random.Generator
) -> list[Simulated]:
    """The effects of every term but the first, from the linear model.

    That is exact for a normal outcome. For any other, Gibbs sweeps then restore the skew.
    """
    count, is_linear = len(draws.sigma), model.family.is_linear
    shapes = [(term.width, len(term.groups)) for term in model.terms]
    found = [np.empty((1 + is_linear, width, count, groups)) for width, groups in shapes[1:]]
    with Counter("Group effects", count) as counter:
        for at, shared in _batches(linear, draws):
            eliminated = linear.eliminate(shared.relative if is_linear else shared.scales)
            for part in sm.batches(len(at), len(linear.rows.y)):
                some = draws.take(at[part])
                mix = np.column_stack([-some.beta, np.ones(len(some.beta))])
                sd = some.sigma[:, None] if is_linear else 1.0
                noise = [sd * rng.standard_normal((w, len(mix), n)) for w, n in shapes]
                drawn = list(eliminated.effects(mix, noise))
                if is_linear:
                    kinds = [drawn, eliminated.effects(mix)]
                else:
                    kinds = [_swept(model, some, drawn, rng)]
                for k, kept in enumerate(found, 1):
                    kept[:, :, at[part]] = [kind[k] for kind in kinds]
                counter.update(len(mix))
    return [Simulated(kept[0], kept[-1]) for kept in found]


def _swept(
    model: Specification, draws: Draws, effects: list[ndarray], rng: np.random.Generator
) -> list[ndarray]:
    rows, family = model.working, model.family
    for k in [*range(len(effects))] * SWEEPS:
        noise, effects[k] = noise_for(family, effects[k].shape, rng), 0 * effects[k]
        fixed = rows.offset + draws.beta @ rows.x.T + rows.effects_in_rows(effects)
        effects[k] = of_one_term(rows.terms(k), family, fixed, draws.scales[k], draws.sigma, noise)[
            0
        ]
    return effects


def _batches(linear: Linear, draws: Draws) -> list[tuple[ndarray, Draws]]:
    """Draws that are factorised together. A large crossed model can afford only a few anchors."""
    count, terms = len(draws.sigma), linear.structure
    if not (isinstance(terms, Crossed) and terms.size > MANY_CROSSED):
        parts = sm.batches(count, max(terms.cost + linear.table.size, len(linear.rows.y)))
        return [(np.arange(count)[part], draws.take(part)) for part in parts]
    places = np.hstack([np.moveaxis(scale, 2, 0).reshape(count, -1) for scale in draws.relative])
    places = (places - places.mean(0)) / (places.std(0) + 1e-12 * np.abs(places).max())
    anchors = np.linspace(0, count - 1, ANCHORS).astype(int)
    nearest = ((places[anchors] ** 2).sum(1) - 2 * places @ places[anchors].T).round(6).argmin(1)
    return [(np.flatnonzero(nearest == k), draws.take(anchors[[k]])) for k in np.unique(nearest)]
