"""The two kinds of fit: draws from a posterior, and a maximum of the likelihood."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, NoReturn

import numpy as np
import pandas as pd

from analysis.errors import InputError
from analysis.multilevel.approximate.effects import Simulated
from analysis.multilevel.approximate.intervals import Intervals
from analysis.multilevel.approximate.likelihood import Maximum
from analysis.multilevel.fitted import Fit
from analysis.multilevel.prediction import Predictor
from analysis.multilevel.specification import Draws
from analysis.sampling import verdict
from analysis.sampling.posterior import COLUMNS, Sites, describe

if TYPE_CHECKING:
    from xarray import DataTree


@dataclass(repr=False, eq=False)
class PosteriorFit(Fit):
    working: Draws
    sampled: list[Simulated] | None = None  # NUTS keeps the effects of all terms but the first
    statistics: Sites = field(default_factory=dict)  # and has these of its own

    @cached_property
    def predictor(self) -> Predictor:
        return Predictor(self.specification, self.linear, self.working, self.seed, self.sampled)

    def to_arviz(
        self, *, effects: bool | None = None, rows: bool | None = None, prior: bool = True
    ) -> DataTree:
        """As an ArviZ DataTree. Drawing from the `prior` needs JAX.

        The `effects`, and all that has a draw for each of the `rows`, are left out by default if
        they would be too large.
        """
        from analysis.multilevel.export import to_datatree

        facts = {"formula": self.formula, "family": self.family, "method": self.method}
        every = {**facts, "priors": "; ".join(self.priors), **self.diagnostics}
        return to_datatree(self.predictor, self.statistics, every, effects, rows, prior)

    def _summary(self, level: float) -> pd.DataFrame:
        """Posterior means, SDs and central intervals."""
        summary = pd.DataFrame(describe(self.draws.to_numpy(), level), self.draws.columns, COLUMNS)
        return summary.join(self._mixing) if self.statistics else summary

    @cached_property
    def _mixing(self) -> pd.DataFrame:
        return verdict.diagnose(self.draws, int(self.diagnostics["chains"]))[["ess", "r_hat"]]


@dataclass(repr=False, eq=False)
class LikelihoodFit(Fit):
    maximum: Maximum
    count: int  # of draws

    @property
    def log_likelihood(self) -> float:
        return self.diagnostics["log_likelihood"]

    @cached_property
    def predictor(self) -> Predictor:
        draws = self._intervals.draws(self.count, np.random.default_rng(self.seed))
        return Predictor(self.specification, self.linear, draws, self.seed)

    def to_arviz(self, **what: bool | None) -> NoReturn:
        raise InputError("Maximum likelihood has no posterior draws: use 'nuts' or 'laplace'.")

    def _summary(self, level: float) -> pd.DataFrame:
        """Estimates, and for the fixed effects lme4's standard errors and wider intervals."""
        estimates = self.specification.parameters(self.maximum.estimate)
        basis, estimate = self.specification.basis, estimates.to_numpy()[0]
        sd, margin = np.full((2, len(estimate)), np.nan)
        sd[: len(basis)] = np.sqrt((basis @ self.maximum.covariance * basis).sum(1))
        margin[: len(basis)] = self._intervals.margins(basis, level)
        table = np.column_stack([estimate, sd, estimate - margin, estimate + margin])
        return pd.DataFrame(table, estimates.columns, COLUMNS)

    def _table(self, table_of: Callable[[Predictor], np.ndarray]) -> np.ndarray:
        table = table_of(self.predictor)
        if not self.design.family.is_linear:  # a mean over beta's long tails would be no estimate
            table[:, 0] = table_of(self._at_estimate)[:, 0]
        return table

    @cached_property
    def _at_estimate(self) -> Predictor:
        draws = self.maximum.estimate.take(np.zeros(self.count, int))
        return Predictor(self.specification, self.linear, draws, self.seed)

    @cached_property
    def _intervals(self) -> Intervals:
        return Intervals(self.specification, self.maximum, restricted=self.method == "reml")
