"""The hybrid: totals and records together.

Every quantity follows from one number, the exposed cases of all the areas. An area's conditional
score has the mean g (k - E k), where k is its exposed cases, E k what a common odds ratio predicts,
and g the share of the area's information that the design samples. So the scores, each divided by
its g, estimate how far the prediction misses in all, however the odds ratio differs between areas.
"""

import numpy as np
from scipy.special import softmax

from analysis.ecological import designs, result
from analysis.ecological.areas import Areas, checked
from analysis.ecological.conditional import FURTHEST, maximise, uphill
from analysis.ecological.designs import Sampling
from analysis.ecological.hypergeometric import ExposedCases
from analysis.ecological.regression import PRIOR_SD, root
from analysis.ecological.result import WITHIN, Interval, Result
from analysis.errors import InputError, unknown

SPREADS = np.arange(0.05, 3, 0.1)  # a grid for the SD of the areas' log odds ratios


class Evidence:
    """What each area's records say about a log odds ratio, given its totals."""

    def __init__(self, areas: Areas, records: np.ndarray, *, pooled: bool = False) -> None:
        areas.require_variety()
        rest, self.records = areas.without(records), checked(records)
        self.seen, self.unseen = self.records[..., 1, 1], ExposedCases.of(rest)
        whole = areas.pooled() if pooled else areas
        shape = (*rest.cases.shape[:-1], len(whole))
        m0, m1, y = (
            np.broadcast_to(n, shape) for n in (whole.unexposed, whole.exposed, whole.cases)
        )
        self.areas = Areas(m0, m1, y, whole.names)
        self.everyone = ExposedCases.of(self.areas)
        self.unweighted, self.information = maximise(self.seen.sum(-1), self.unseen, self.everyone)

    def at(self, beta: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each area's score, its expected table, and the variance of its exposed cases."""
        mean, variance = self.everyone.moments(beta[..., None])
        scores = self.seen + self.unseen.moments(beta[..., None])[0] - mean
        return scores, self.areas.filled(mean), np.maximum(variance, 1e-12)

    def designs(self, stated: str | None = None) -> dict[str, Sampling]:
        return designs.plausible(self.records, self.at(self.unweighted)[1], stated)

    def overall(self, beta: np.ndarray) -> dict[str, np.ndarray]:
        """The risks of all areas together that this log odds ratio within them implies."""
        mean, _ = self.everyone.moments(np.clip(beta, -FURTHEST, FURTHEST)[..., None])
        return result.overall(self.areas.filled(mean))


def hybrid(
    areas: Areas,
    records: np.ndarray,
    *,
    design: str | None = None,
    baselines: str = "own",
    level: float = 0.95,
) -> Result:
    """Totals with a sample, chosen in any way that does not look at exposure and outcome together.

    design: "random", "case-control" or "by-exposure", from all areas at once or area by area. If it
        is not given, the estimate is for the likeliest, and the interval spans all that are likely.
    baselines: with "own", every area has its own baseline risk. With "common" they share one, which
        lets the totals speak about the odds ratio, and is far more precise and more often wrong.
    """
    if baselines not in ("own", "common"):
        raise unknown("baselines", baselines, ("own", "common"))
    if design is not None and design not in designs.DESIGNS:
        raise unknown("design", design, designs.DESIGNS)
    reach = result.multiplier(level)
    evidence = Evidence(areas, records, pooled=baselines == "common")
    if baselines == "own":
        _require_spread(areas, evidence.records)
        within = _under_any(list(evidence.designs(design).values()), evidence, reach)
    else:
        within = _with_one_baseline(areas, evidence, level)
    at, low, high = map(evidence.overall, (within.estimate, within.lower, within.upper))
    reach = (within.upper - within.lower) / (2 * within.sd)
    found = {name: result.from_ends(at[name], low[name], high[name], reach) for name in at}
    return Result(found | {WITHIN: within})


def sampled_share(tables: np.ndarray, fractions: np.ndarray) -> np.ndarray:
    """g: the share of each area's information that lies in these fractions of its four cells."""
    inverse = 1 / np.maximum(tables, 1e-9)
    before = np.einsum("...ij->...", inverse)
    unsampled_fractions = np.maximum(1 - fractions, 1e-9)
    after = np.einsum("...ij->...", inverse / unsampled_fractions)
    people = np.einsum("...ij->...", tables)
    # The totals give away an area's last person.
    return np.clip((1 - before / after) * people / np.maximum(people - 1, 1), 1e-14, 1)


def _under_any(candidates: list[Sampling], evidence: Evidence, reach: np.ndarray) -> Interval:
    estimates, lower, upper = np.stack([_under(each, evidence, reach) for each in candidates], 1)
    support = np.array([each.support for each in candidates])
    estimate = np.take_along_axis(estimates, support.argmax(0)[None], 0)[0]
    lower = lower.min(0, where=np.isfinite(support), initial=np.inf)
    upper = upper.max(0, where=np.isfinite(support), initial=-np.inf)
    return result.from_ends(estimate, lower, upper, reach)


def _under(sampling: Sampling, evidence: Evidence, reach: np.ndarray) -> np.ndarray:
    """The estimate, and the ends of the log odds ratios that the weighted score does not reject."""

    def z(beta: np.ndarray) -> np.ndarray:
        scores, tables, variance = evidence.at(beta)
        weights = 1 / sampled_share(tables, sampling.planned)
        informations = variance * sampled_share(tables, sampling.taken)
        # Scaled so that its variance equals its slope, as a score's does, it can take the prior.
        slope = (weights * informations).sum(-1)
        scale = slope / (weights**2 * informations).sum(-1)
        score = scale * (weights * scores).sum(-1) - beta / PRIOR_SD**2
        return score / np.sqrt(scale * slope + 1 / PRIOR_SD**2)

    # The score's variance falls away at the extremes, and arcsinh keeps the search nearly linear.
    beta = uphill(lambda b: np.arcsinh(z(b)), evidence.unweighted)
    lower = root(lambda b: np.arcsinh(z(b)) - np.arcsinh(reach), -FURTHEST, beta)
    upper = root(lambda b: np.arcsinh(z(b)) + np.arcsinh(reach), beta, FURTHEST)
    extra = reach * _imbalance(sampling, evidence, beta)
    below, above = np.hypot(beta - lower, extra), np.hypot(upper - beta, extra)
    return np.array([beta, beta - below, beta + above])


def _imbalance(sampling: Sampling, evidence: Evidence, beta: np.ndarray) -> np.ndarray:
    """The standard error that is added because some areas have few records, or none.

    The estimate averages the areas' log odds ratios with weights w, and the population with W.
    If they vary by tau^2, the gap varies by tau^2 sum (w - W)^2.
    """
    scores, tables, variance = evidence.at(beta)
    informations = variance * sampled_share(tables, sampling.taken)
    weighted = informations / sampled_share(tables, sampling.planned)
    w, population = (each / each.sum(-1, keepdims=True) for each in (weighted, variance))
    return np.sqrt(_tau_squared(scores, informations) * ((w - population) ** 2).sum(-1))


def _tau_squared(scores: np.ndarray, informations: np.ndarray) -> np.ndarray:
    """Its posterior mean, from normal scores and a half-normal prior of scale 1 on tau."""
    log_posterior = []
    for tau in SPREADS:
        shrink = 1 / (1 + tau**2 * informations)
        precision = (shrink * informations).sum(-1) + 1 / PRIOR_SD**2
        by_area = (tau**2 * shrink * scores**2 + np.log(shrink)).sum(-1)
        of_mean = (shrink * scores).sum(-1) ** 2 / precision - np.log(precision)
        log_posterior.append((by_area + of_mean - tau**2) / 2)
    return softmax(np.stack(log_posterior, -1), axis=-1) @ SPREADS**2


def _with_one_baseline(areas: Areas, evidence: Evidence, level: float) -> Interval:
    """Maximum likelihood, with a wider interval if the areas scatter more than it allows."""
    beta, information = evidence.unweighted, evidence.information
    exposed_cases = evidence.seen + evidence.unseen.moments(beta[..., None])[0]
    table = evidence.at(beta)[1]
    p0, p1 = np.moveaxis(table[..., 1] / table.sum(-1), -1, 0)
    v0, v1 = np.moveaxis(table.prod(-1) / table.sum(-1), -1, 0)
    # Each area's score for the odds ratio, less the part that the baseline would absorb.
    surplus = areas.cases - areas.unexposed * p0 - areas.exposed * p1
    scores = exposed_cases - areas.exposed * p1 - v1 / (v0 + v1) * surplus
    total = np.maximum((scores**2).sum(-1) / information**2, 1 / information)
    # Satterthwaite's rule: only the excess over 1 / information is estimated from the areas.
    freedom = max(len(areas) - 2, 1) / np.maximum(1 - 1 / (information * total), 1e-4) ** 2
    return result.wald(beta, total, result.multiplier(level, freedom))


def _require_spread(areas: Areas, records: np.ndarray) -> None:
    is_open = np.less(*areas.limits)
    informative = (is_open & (records.sum((-2, -1)) > 0)).sum(-1)
    if (informative < np.clip(is_open.sum(-1), 1, 2)).any():
        raise InputError(
            "The records must come from at least two areas that have both groups and both "
            "outcomes, or nothing shows how far the odds ratio differs between areas."
        )
