"""Prentice and Sheppard's design: the cases of each area, and the covariates of a sample from it.

A person's risk is exp(x'b), so an area's rate is the mean of that over its people. The sample
estimates the mean. Nobody's outcome need be known.
"""

import numpy as np
import pandas as pd

from analysis import columns
from analysis.ecological import regression, result
from analysis.ecological.areas import locate
from analysis.ecological.result import Result
from analysis.errors import InputError


def covariate_samples(
    areas: pd.DataFrame,
    sample: pd.DataFrame,
    covariates: list[str],
    *,
    area: str = "area",
    people: str = "people",
    cases: str = "cases",
    level: float = 0.95,
) -> Result:
    """The log risk at covariates of zero, as "Intercept", and each covariate's log risk ratio."""
    columns.require(areas, [area, people, cases])
    columns.require(sample, [area, *covariates])
    columns.refuse(areas, areas[area].duplicated().to_numpy(), area, "repeats an area")
    size, y = (
        columns.counts(areas, columns.numbers(areas, name), name) for name in (people, cases)
    )
    columns.refuse(areas, y > size, cases, "exceeds the number of people")
    place = locate(sample, area, pd.Index(areas[area]))
    sampled = np.bincount(place, minlength=len(areas))
    columns.refuse(areas, sampled < 2, area, "has an area with fewer than two people sampled")
    columns.refuse(areas, sampled > size, people, "is less than the number of people sampled")
    x = np.column_stack([np.ones(len(sample)), *(columns.numbers(sample, c) for c in covariates)])
    means = pd.DataFrame(x).groupby(place).mean().to_numpy()
    # In standard units the steps of the search mean the same for any covariate.
    to_standard = np.diag(1 / np.where(np.ptp(x, axis=0) > 0, x.std(0), 1))
    to_standard[0, 1:] = -x.mean(0)[1:] * np.diag(to_standard)[1:]
    if len(areas) <= x.shape[1] or np.linalg.matrix_rank(means @ to_standard, 1e-8) < x.shape[1]:
        raise InputError(
            f"The area means of {', '.join(map(repr, covariates))} cannot tell their effects "
            "apart: there are too few areas, or a mean is constant or follows from the others."
        )
    if y.sum() == 0:
        raise InputError(f"Column {cases!r} has no cases in any row.")
    order = np.argsort(place, kind="stable")
    b, covariance, freedom = estimate(y, size, x[order] @ to_standard, sampled)
    b, variance = to_standard @ b, np.diag(to_standard @ covariance @ to_standard.T)
    reach = result.multiplier(level, freedom)
    names = ["Intercept", *covariates]
    return Result((name, result.wald(b[i], variance[i], reach)) for i, name in enumerate(names))


def estimate(
    cases: np.ndarray, people: np.ndarray, x: np.ndarray, sampled: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """b, its covariance and degrees of freedom. `x` lists the sampled people area after area."""
    starts = np.cumsum(sampled) - sampled
    noise = ((1 - sampled / people) / np.maximum(sampled - 1, 1))[..., None]

    def mean(values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values, starts, axis=-2) / sampled[:, None]

    def by_area(b: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The expected cases, the derivative of their log, and the correction to that."""
        log_risk = x @ b[..., None]
        risk = np.exp(log_risk)
        rate = mean(risk)
        slope = mean(risk * x) / rate
        # The log of a sample mean is too small by half its squared coefficient of variation.
        correction = noise * (mean(risk**2 * x) - mean(risk**2) * slope) / rate**2
        return people * rate[..., 0], slope, correction

    def equations(b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        expected, slope, correction = by_area(b)
        score = slope * (cases - expected)[..., None] + correction * cases[..., None]
        return score.sum(-2), regression.cross(slope, expected)

    start = np.zeros((*cases.shape[:-1], x.shape[-1]))
    start[..., 0] = np.log(cases.sum(-1) / people.sum(-1))
    b = regression.scoring(equations, start)
    expected, slope, _ = by_area(b)
    covariance, freedom = regression.sandwich(slope, expected, cases / expected - 1)
    # Noise in the sample means passes for information, so use the equations' actual derivative.
    nudges = 1e-5 * np.eye(x.shape[-1])
    derivative = np.stack([equations(b - h)[0] - equations(b + h)[0] for h in nudges], -1) / 2e-5
    stretch = np.linalg.solve(derivative, equations(b)[1])
    return b, stretch @ covariance @ np.swapaxes(stretch, -1, -2), freedom
