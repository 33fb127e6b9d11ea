"""The kinds of outcome. A new one needs only a class here, and its line in `FAMILIES`.

`distribution` defines the family, in NumPyro. The other methods say the same in NumPy. Everywhere
`eta` is the linear predictor, and `sigma` the family's own parameter, if it has one.
"""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy import ndarray
from scipy.special import gammaln, logit

from analysis import priors
from analysis.multilevel.rows import Rows, add_equal, by_groups, rotate
from analysis.priors import dist

if TYPE_CHECKING:
    from numpyro.distributions import Distribution

HUGE = 300  # a log mean past which a search has gone astray, and must not overflow


class Family(ABC):
    name: str
    parameter: str | None = None  # what the summary calls `reported(sigma)`
    is_linear = False  # whether the effects integrate out exactly
    has_trials = False

    @abstractmethod
    def distribution(self, eta: ndarray, rows: Rows, sigma: ndarray) -> Distribution: ...

    @abstractmethod
    def mean(self, eta: ndarray) -> ndarray:
        """Of one trial."""

    @abstractmethod
    def link(self, y: ndarray, trials: ndarray) -> ndarray:
        """A finite `eta` that suits these outcomes."""

    @abstractmethod
    def kernel(self, eta: ndarray, rows: Rows, sigma: ndarray) -> ndarray:
        """The part of each row's log likelihood that depends on `eta`."""

    @abstractmethod
    def constant(self, rows: Rows, sigma: ndarray) -> ndarray:
        """The rest of it."""

    @abstractmethod
    def slopes(self, eta: ndarray, rows: Rows, sigma: ndarray) -> tuple[ndarray, ndarray]:
        """The kernel's derivative in `eta`, and minus its second: the score and the weight."""

    @abstractmethod
    def simulate(
        self, eta: ndarray, trials: ndarray, sigma: ndarray, rng: np.random.Generator
    ) -> ndarray: ...

    def average(self, eta: ndarray, variance: ndarray) -> ndarray:
        """The mean, averaged over normal noise in `eta`."""
        nodes, weights = np.polynomial.hermite_e.hermegauss(1 if self.is_linear else 31)
        sd, weights = np.sqrt(variance), weights / weights.sum()
        parts = (w * self.mean(eta + at * sd) for at, w in zip(nodes, weights, strict=True))
        return sum(parts, next(parts))

    def is_inside(self, y: ndarray, trials: ndarray) -> ndarray:
        """Whether a total rules out an infinite `eta`, as a count of zero does not."""
        return y > 0

    def merged(self, rows: Rows) -> Rows:
        """Fewer rows with the same likelihood, but for a constant."""
        return add_equal(rows)

    def spread(self, rows: Rows) -> float:
        """A large effect on the scale of `eta`, by which the default priors are scaled."""
        return 2.5

    def sigma_prior(self, rows: Rows, width: float) -> priors.OnEachSD:
        return priors.HalfT(priors.DEFAULT_DF, width * self.spread(rows))

    def reported(self, sigma: ndarray) -> ndarray:
        return sigma


class Normal(Family):
    name, parameter, is_linear = "normal", "sigma", True

    def distribution(self, eta: ndarray, rows: Rows, sigma: ndarray) -> Distribution:
        return dist().Normal(eta, sigma)

    def mean(self, eta: ndarray) -> ndarray:
        return eta

    def link(self, y: ndarray, trials: ndarray) -> ndarray:
        return y / trials

    def kernel(self, eta: ndarray, rows: Rows, sigma: ndarray) -> ndarray:
        return -(((rows.y - eta) / sigma) ** 2) / 2

    def constant(self, rows: Rows, sigma: ndarray) -> ndarray:
        return -rows.trials * np.log(2 * np.pi * sigma**2) / 2

    def slopes(self, eta: ndarray, rows: Rows, sigma: ndarray) -> tuple[ndarray, ndarray]:
        return (rows.y - eta) / sigma**2, np.ones_like(eta) / sigma**2

    def simulate(
        self, eta: ndarray, trials: ndarray, sigma: ndarray, rng: np.random.Generator
    ) -> ndarray:
        return eta + sigma * rng.standard_normal(eta.shape)

    def is_inside(self, y: ndarray, trials: ndarray) -> ndarray:
        return trials > 0

    def merged(self, rows: Rows) -> Rows:
        return rotate(rows)

    def spread(self, rows: Rows) -> float:
        return float((rows.y - rows.offset).std())


class Binomial(Family):
    name, has_trials = "binomial", True

    def distribution(self, eta: ndarray, rows: Rows, sigma: ndarray) -> Distribution:
        return dist().Binomial(rows.trials.astype(int), logits=eta)

    def mean(self, eta: ndarray) -> ndarray:
        return 1 / (1 + np.exp(-eta.clip(-700, 700)))  # quicker than SciPy's expit

    def link(self, y: ndarray, trials: ndarray) -> ndarray:
        return logit((y + 0.5) / (trials + 1))

    def kernel(self, eta: ndarray, rows: Rows, sigma: ndarray) -> ndarray:
        odds = np.exp(np.minimum(eta, HUGE))
        softplus = np.maximum(eta, np.log1p(odds))
        return rows.y * eta - rows.trials * softplus

    def constant(self, rows: Rows, sigma: ndarray) -> ndarray:
        return gammaln(rows.trials + 1) - gammaln(rows.y + 1) - gammaln(rows.trials - rows.y + 1)

    def slopes(self, eta: ndarray, rows: Rows, sigma: ndarray) -> tuple[ndarray, ndarray]:
        chance = self.mean(eta)
        expected = rows.trials * chance
        return rows.y - expected, expected * (1 - chance)

    def simulate(
        self, eta: ndarray, trials: ndarray, sigma: ndarray, rng: np.random.Generator
    ) -> ndarray:
        return rng.binomial(trials.astype(int), self.mean(eta))

    def is_inside(self, y: ndarray, trials: ndarray) -> ndarray:
        return (y > 0) & (y < trials)


class Poisson(Family):
    name = "poisson"

    def distribution(self, eta: ndarray, rows: Rows, sigma: ndarray) -> Distribution:
        import jax.numpy as jnp

        return dist().Poisson(rows.trials * jnp.exp(eta))

    def mean(self, eta: ndarray) -> ndarray:
        return np.exp(np.minimum(eta, HUGE))

    def link(self, y: ndarray, trials: ndarray) -> ndarray:
        return np.log((y + 0.5) / trials)

    def kernel(self, eta: ndarray, rows: Rows, sigma: ndarray) -> ndarray:
        return rows.y * eta - rows.trials * self.mean(eta)

    def constant(self, rows: Rows, sigma: ndarray) -> ndarray:
        return -gammaln(rows.y + 1)

    def slopes(self, eta: ndarray, rows: Rows, sigma: ndarray) -> tuple[ndarray, ndarray]:
        expected = rows.trials * self.mean(eta)
        return rows.y - expected, expected

    def simulate(
        self, eta: ndarray, trials: ndarray, sigma: ndarray, rng: np.random.Generator
    ) -> ndarray:
        return rng.poisson(np.minimum(self.mean(eta), 1e18))  # the most that NumPy can draw


class NegativeBinomial(Poisson):
    """A Poisson whose mean is multiplied by gamma noise with SD sigma. The shape is 1 / sigma²."""

    name, parameter = "negative-binomial", "shape"

    def distribution(self, eta: ndarray, rows: Rows, sigma: ndarray) -> Distribution:
        import jax.numpy as jnp

        # NegativeBinomial2(exp(eta), shape) is the same, with a far costlier density.
        shape = self.reported(sigma)
        return dist().NegativeBinomialLogits(shape, eta - jnp.log(shape))

    def kernel(self, eta: ndarray, rows: Rows, sigma: ndarray) -> ndarray:
        eta = np.minimum(eta, HUGE)
        return rows.y * eta - (rows.y + sigma**-2) * np.log1p(np.exp(eta) * sigma**2)

    def constant(self, rows: Rows, sigma: ndarray) -> ndarray:
        (at, y), shape = pd.factorize(rows.y), sigma**-2
        exact = gammaln(y + shape) - gammaln(shape) - y * np.log(shape)
        # Near the Poisson that difference is lost to rounding, and Stirling's series is not.
        series = (y + shape - 0.5) * np.log1p(y / shape) - y - y / (12 * shape * (y + shape))
        return (np.where(shape > 1000, series, exact) - gammaln(y + 1))[..., at]

    def slopes(self, eta: ndarray, rows: Rows, sigma: ndarray) -> tuple[ndarray, ndarray]:
        mean = self.mean(eta)
        excess = 1 + mean * sigma**2
        return (rows.y - mean) / excess, mean / excess * (1 + rows.y * sigma**2) / excess

    def simulate(
        self, eta: ndarray, trials: ndarray, sigma: ndarray, rng: np.random.Generator
    ) -> ndarray:
        noise = rng.gamma(sigma**-2, sigma**2, eta.shape)
        return super().simulate(eta + np.log(noise + 1e-300), trials, sigma, rng)

    def merged(self, rows: Rows) -> Rows:
        """They are only sorted: the scatter of equal rows is what tells the shape."""
        return rows.take(by_groups(rows))

    def sigma_prior(self, rows: Rows, width: float) -> priors.OnEachSD:
        """The shape has a mean of ten times the mean count, where the noise hardly shows."""
        return priors.Gamma(0.5, 0.05 / (width * max(float(rows.y.mean()), 10)))

    def reported(self, sigma: ndarray) -> ndarray:
        return sigma**-2


FAMILIES = {each.name: each for each in (Normal(), Binomial(), Poisson(), NegativeBinomial())}
