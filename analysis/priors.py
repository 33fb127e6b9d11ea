"""Priors, in the units of the data.

    fit(..., prior=FLAT)                                     # Gelman's
    fit(..., prior=Prior(Flat(), Wishart.from_odds(10, 3)))  # Wakefield's
    fit(..., prior="half-normal(0.5)")                       # on the group SDs

Each prior gives its NumPyro `distribution`, which defines it, and the same `log_density` in NumPy,
up to a constant, for the methods that do without JAX.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from types import ModuleType
from typing import TYPE_CHECKING, cast

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit

from analysis.errors import InputError, unknown

if TYPE_CHECKING:
    from numpyro.distributions import Distribution

DEFAULT_DF = 3.0  # of the default priors' tails


def dist() -> ModuleType:
    """NumPyro's distributions, imported only by the methods that need JAX."""
    import numpyro.distributions

    return numpyro.distributions


@dataclass(frozen=True)
class Flat:
    """Uniform on a coefficient, or on an SD and the correlation matrix. Improper."""

    lkj = 1.0

    def distribution(self, *, positive: bool = True) -> Distribution:
        constraints = dist().constraints
        return dist().ImproperUniform(
            constraints.positive if positive else constraints.real, (), ()
        )

    def log_density(self, value: np.ndarray) -> np.ndarray:
        return np.zeros_like(value)

    def __str__(self) -> str:
        return "flat"


@dataclass(frozen=True)
class Normal:
    """Independent normals on the fixed effects: one mean and SD for all, or a list of each."""

    mean: ArrayLike
    sd: ArrayLike

    def distribution(self) -> Distribution:
        return dist().Normal(np.asarray(self.mean, float), np.asarray(self.sd, float))

    def log_density(self, value: np.ndarray) -> np.ndarray:
        standard = (value - np.asarray(self.mean, float)) / np.asarray(self.sd, float)
        return -(standard**2) / 2

    def __str__(self) -> str:
        return f"normal({_text(self.mean)}, {_text(self.sd)})"


@dataclass(frozen=True)
class StudentT:
    """As `Normal`, but with heavy tails, which give way to an effect far larger than `sd`."""

    df: float
    mean: ArrayLike
    sd: ArrayLike  # the scale

    def distribution(self) -> Distribution:
        return dist().StudentT(self.df, np.asarray(self.mean, float), np.asarray(self.sd, float))

    def log_density(self, value: np.ndarray) -> np.ndarray:
        standard = (value - np.asarray(self.mean, float)) / np.asarray(self.sd, float)
        return -(self.df + 1) / 2 * np.log1p(standard**2 / self.df)

    def __str__(self) -> str:
        return f"t({_text(self.df)}, {_text(self.mean)}, {_text(self.sd)})"


@dataclass(frozen=True)
class HalfNormal:
    """Half-normal on each SD, and LKJ(`lkj`) on the correlations."""

    scale: float
    lkj: float = 2.0

    def distribution(self) -> Distribution:
        return dist().HalfNormal(self.scale)

    def log_density(self, sd: np.ndarray) -> np.ndarray:
        return Normal(0, self.scale).log_density(sd)

    def __str__(self) -> str:
        return f"half-normal({_text(self.scale)})"


@dataclass(frozen=True)
class HalfT:
    """Half-t on each SD (half-Cauchy if `df` is 1), and LKJ(`lkj`) on the correlations."""

    df: float
    scale: float
    lkj: float = 2.0

    def distribution(self) -> Distribution:
        return dist().FoldedDistribution(dist().StudentT(self.df, 0.0, self.scale))

    def log_density(self, sd: np.ndarray) -> np.ndarray:
        return StudentT(self.df, 0, self.scale).log_density(sd)

    def __str__(self) -> str:
        return f"half-t({_text(self.df)}, {_text(self.scale)})"


@dataclass(frozen=True)
class Gamma:
    """Gamma(shape, rate) on each precision 1 / SD², and LKJ(`lkj`) on any correlations."""

    shape: float
    rate: float
    lkj: float = 1.0

    @classmethod
    def from_odds(cls, odds: float, coverage: float = 0.95, df: float = 1.0) -> Gamma:
        """The prior under which exp(group effect) is in (1 / odds, odds) with chance `coverage`.

        The effect is then a Student t with `df` degrees of freedom (Wakefield 2009, appendix).
        """
        if not (1 < odds < np.inf and 0 < coverage < 1 and df > 0):
            raise InputError("A range of odds needs odds > 1, 0 < coverage < 1 and df > 0.")
        quantile = stdtrit(df, (1 + coverage) / 2)
        return cls(df / 2, float(np.log(odds) ** 2 * df / (2 * quantile**2)))

    def distribution(self) -> Distribution:
        """Of the SD."""
        to_sd = dist().transforms.PowerTransform(-0.5)
        return dist().TransformedDistribution(dist().Gamma(self.shape, self.rate), to_sd)

    def log_density(self, sd: np.ndarray) -> np.ndarray:
        return -(2 * self.shape + 1) * np.log(sd) - self.rate / sd**2

    def __str__(self) -> str:
        return f"gamma({_text(self.shape)}, {_text(self.rate)}) on the precision"


@dataclass(frozen=True)
class Wishart:
    """Wishart on the precision matrix, with mean `df * scale`. A number means that times I."""

    df: float
    scale: ArrayLike

    @classmethod
    def from_odds(cls, odds: float, terms: int, coverage: float = 0.95, df: float = 1.0) -> Wishart:
        """The prior that gives each of `terms` effects the margin of `Gamma.from_odds`."""
        return cls(df + terms - 1, 1 / (2 * Gamma.from_odds(odds, coverage, df).rate))

    def matrix(self, terms: int) -> np.ndarray:
        scale = np.asarray(self.scale, float)
        return scale if scale.ndim else scale * np.eye(terms)

    def distribution(self, terms: int) -> Distribution:
        return dist().Wishart(self.df, scale_matrix=self.matrix(terms))

    def log_density(self, precision: np.ndarray) -> np.ndarray:
        terms = precision.shape[-1]
        trace = (np.linalg.inv(self.matrix(terms)) * precision).sum((-2, -1))
        return ((self.df - terms - 1) * np.linalg.slogdet(precision)[1] - trace) / 2

    def __str__(self) -> str:
        scale = _text(self.scale) + ("" if np.ndim(self.scale) else " I")
        return f"Wishart({_text(self.df)}, {scale}) on the precision matrix"


OnCoefficients = Flat | Normal | StudentT
OnEachSD = Flat | HalfNormal | HalfT | Gamma
OnSD = OnEachSD | Wishart


@dataclass(frozen=True)
class Prior:
    """A prior for each part of the model. A part left as None takes the scaled default.

    `groups` is for every group term, or is a mapping from grouping factors to their own priors.
    `width` multiplies the scales of the defaults.
    """

    coefficients: OnCoefficients | None = None
    groups: OnSD | Mapping[str, OnSD] | None = None
    sigma: OnEachSD | None = None
    width: float = 1.0


FLAT = Prior(Flat(), Flat(), Flat())
SPELLINGS = (
    "default",
    "flat",
    "half-normal(SCALE)",
    "half-t(DF, SCALE)",
    "gamma(SHAPE, RATE)",
    "wishart(DF, SCALE)",
    "odds(RANGE)",
    "odds(RANGE, COVERAGE)",
)


def parse(text: str, terms: int = 1, correlated: bool = True) -> Prior:
    """A prior from one of `SPELLINGS`. All but the first two set the prior on the group SDs."""
    name, *rest = re.split(r"[(,)]", text.lower().replace(" ", "").removesuffix(")"))
    try:
        values = [float(value) for value in rest]
    except ValueError:
        raise unknown("prior", text, SPELLINGS) from None
    if name != "odds" and not all(0 < value < np.inf for value in values):
        raise InputError(f"The numbers in the prior {text!r} must be positive and finite.")
    match name, values:
        case "default", []:
            return Prior()
        case "flat", []:
            return FLAT
        case "half-normal", [scale]:
            return Prior(groups=HalfNormal(scale))
        case "half-t", [df, scale]:
            return Prior(groups=HalfT(df, scale))
        case "gamma", [shape, rate]:
            return Prior(groups=Gamma(shape, rate))
        case "wishart", [df, scale]:
            return Prior(groups=Wishart(df, scale))
        case "odds", [odds, *coverage] if len(coverage) <= 1:
            if correlated and terms > 1:
                return Prior(groups=Wishart.from_odds(odds, terms, *coverage))
            return Prior(groups=Gamma.from_odds(odds, *coverage))
    raise unknown("prior", text, SPELLINGS)


def between_groups(text: str, outcome: np.ndarray) -> Distribution:
    """For a hand-written model: the prior that `fit` would put on a varying intercept's SD."""
    prior = parse(text).groups or HalfT(DEFAULT_DF, float(np.std(outcome)))
    if isinstance(prior, Wishart):  # which for one precision is a gamma
        prior = Gamma(prior.df / 2, 1 / (2 * prior.matrix(1).item()))
    return cast(OnEachSD, prior).distribution()


def _text(value: ArrayLike) -> str:
    numbers = np.asarray(value, float)
    return f"[{', '.join(map(_text, numbers))}]" if numbers.ndim else f"{numbers:.4g}"
