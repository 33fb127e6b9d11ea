"""What can be said from the totals alone: bounds, and three estimates that each assume more.

The intervals rest on how far the areas scatter about the fit. Real areas scatter far more than
binomial counts would, and a binomial interval for a census is too narrow to see.
"""

import numpy as np
import pandas as pd

from analysis.ecological import conditional, regression, result
from analysis.ecological.areas import Areas
from analysis.ecological.hypergeometric import ExposedCases
from analysis.ecological.result import Interval, Result
from analysis.errors import InputError

FEWEST_AREAS = 3
EDGE = 12  # a log odds ratio this large means that the likelihood peaks at a risk of 0 or 1


def bounds(areas: Areas) -> Result:
    """Duncan and Davis's bounds, which are certain. They come with no estimate and no sd."""
    areas.require_variety()
    one, other = (result.overall(areas.filled(k)) for k in areas.limits)
    missing = np.full(areas.cases.shape[:-1], np.nan)
    return Result(
        (name, Interval(missing, missing, *np.sort([one[name], other[name]], axis=0)))
        for name in one
    )


def area_bounds(areas: Areas) -> pd.DataFrame:
    """The bounds on both risks in each area. They are missing for a group with nobody in it."""
    least, most = areas.limits
    with np.errstate(invalid="ignore"):
        ends = {
            "unexposed_lower": (areas.cases - most) / areas.unexposed,
            "unexposed_upper": (areas.cases - least) / areas.unexposed,
            "exposed_lower": least / areas.exposed,
            "exposed_upper": most / areas.exposed,
        }
    return pd.DataFrame(ends, areas.names)


def goodman(areas: Areas, level: float = 0.95) -> Result:
    """Least squares of the rates on the shares, areas counting alike. A risk may leave (0, 1)."""
    x, weights = _shares(areas), np.ones_like(areas.rate)
    risks = regression.solve(regression.cross(x, weights), (x * areas.rate[..., None]).sum(-2))
    covariance, freedom = regression.sandwich(x, weights, _residuals(areas, risks))
    return result.from_risks(risks, covariance, result.multiplier(level, freedom))


def logistic(areas: Areas, level: float = 0.95) -> Result:
    """Logistic regression of the cases on the share exposed, as if it were everyone's exposure."""
    x = _shares(areas)
    log_odds, p = regression.logistic(x, areas.cases, areas.people)
    each = p * (1 - p)
    covariance, freedom = regression.sandwich(x, areas.people * each, (areas.rate - p) / each)
    return result.from_log_odds(log_odds, covariance, result.multiplier(level, freedom))


def convolution(areas: Areas, level: float = 0.95) -> Result:
    """Maximum likelihood when each group has one risk in all areas. A risk may be 0 or 1."""
    x, country = _shares(areas), areas.pooled()
    whole = ExposedCases.of(country)
    beta, _ = conditional.maximise(0.0, ExposedCases.of(areas), whole, prior_sd=np.inf)
    k = whole.moments(beta[..., None])[0]
    for limit, is_reached in zip(country.limits, (beta < -EDGE, beta > EDGE), strict=True):
        k = np.where(is_reached[..., None], limit, k)
    table = country.filled(k)[..., 0, :, :]
    risks = table[..., 1] / table.sum(-1)
    # To first order this is Goodman's regression, weighted by the precision of each rate.
    inside = np.clip(risks, 1e-4, 1 - 1e-4)
    weights = areas.people / (x * (inside * (1 - inside))[..., None, :]).sum(-1)
    covariance, freedom = regression.sandwich(x, weights, _residuals(areas, risks))
    found = result.from_risks(risks, covariance, result.multiplier(level, freedom))
    for name, least in (("risk_unexposed", 0), ("risk_exposed", 0), ("risk_difference", -1)):
        lower, upper = np.clip(found[name][2:], least, 1)
        found[name] = found[name]._replace(lower=lower, upper=upper)
    return found


def _shares(areas: Areas) -> np.ndarray:
    areas.require_variety()
    if len(areas) < FEWEST_AREAS:
        raise InputError(f"A regression needs at least {FEWEST_AREAS} areas, not {len(areas)}.")
    # With all shares but one the same, the line passes through that area and nothing checks it.
    ordered = np.sort(areas.share, axis=-1)
    range_without_lowest = ordered[..., -1] - ordered[..., 1]
    range_without_highest = ordered[..., -2] - ordered[..., 0]
    if (np.minimum(range_without_lowest, range_without_highest) < 1e-6).any():
        raise InputError("The share exposed is the same in all areas, or all but one.")
    return np.stack([1 - areas.share, areas.share], -1)


def _residuals(areas: Areas, risks: np.ndarray) -> np.ndarray:
    return areas.rate - (1 - areas.share) * risks[..., :1] - areas.share * risks[..., 1:]
