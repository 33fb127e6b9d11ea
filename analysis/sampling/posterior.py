"""The draws from a NumPyro model: as tables, as arrays, and for ArviZ."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from analysis.errors import check_level, unknown
from analysis.sampling import verdict

if TYPE_CHECKING:
    from xarray import DataTree

Sites = dict[str, np.ndarray]
COLUMNS = ["estimate", "sd", "lower", "upper"]
ROOMY = 20_000_000  # numbers; ArviZ is given no larger array unless it is asked for
PRIOR_DRAWS = 500


def describe(draws: np.ndarray, level: float, means: np.ndarray | None = None) -> np.ndarray:
    """`COLUMNS` for each column of draws. `means` are less noisy stand-ins for the estimate."""
    check_level(level)
    ordered = np.sort(np.ascontiguousarray(draws.T), axis=1)  # much faster than np.quantile
    position = (len(draws) - 1) * np.array([1 - level, 1 + level]) / 2
    below, share = position.astype(int), position % 1
    limits = ordered[:, below] * (1 - share) + ordered[:, np.ceil(position).astype(int)] * share
    estimate = (draws if means is None else means).mean(0)
    return np.column_stack([estimate, ordered.std(1, ddof=1), limits])


@dataclass(frozen=True, repr=False, eq=False)
class Posterior:
    """What `sample` returns. The first axis of every array is the draws, chain after chain."""

    model: Callable[[], object]  # with its arguments bound
    sites: Sites  # as `Predictive` takes them
    statistics: Sites  # the sampler's, under ArviZ's names
    chains: int
    seed: int
    attempts: int

    @cached_property
    def draws(self) -> pd.DataFrame:
        """A column for each number: `sigma`, `alpha[0]`, `cor[1, 0]`."""
        names = [
            f"{name}{list(index) if index else ''}"
            for name, values in self.sites.items()
            for index in np.ndindex(values.shape[1:])
        ]
        columns = [values.reshape(len(values), -1) for values in self.sites.values()]
        return pd.DataFrame(np.hstack(columns), columns=names, copy=False)

    @cached_property
    def diagnostics(self) -> dict[str, float]:
        return {
            "chains": self.chains,
            "attempts": self.attempts,
            "divergences": int(self.statistics["diverging"].sum()),
            "steps_per_draw": float(self.statistics["n_steps"].mean()),
            "r_hat": float(self._examined.r_hat.max()),
            "effective_draws": float(self._examined.ess.min()),
        }

    @property
    def faults(self) -> list[str]:
        """Why these draws cannot be trusted. It is empty unless they were asked for unchecked."""
        return verdict.faults(self._examined, int(self.diagnostics["divergences"]))

    def summary(self, level: float = 0.95, *, sites: list[str] | None = None) -> pd.DataFrame:
        """Means, SDs, central intervals, effective sizes and R-hat, of all sites or of some."""
        for name in set(sites or []) - set(self.sites):
            raise unknown("site", name, self.sites)
        draws = replace(self, sites={name: self.sites[name] for name in sites or self.sites}).draws
        table = pd.DataFrame(describe(draws.to_numpy(), level), draws.columns, COLUMNS)
        return table.join(verdict.diagnose(draws, self.chains)[["ess", "r_hat"]])

    def to_arviz(self) -> DataTree:
        """With the observed data, pointwise log likelihood, and predictive and prior draws.

        An improper prior has no draws, and an outcome too large for `ROOMY` is left out.
        """
        from analysis.sampling import predictive

        groups = {"posterior": self.sites, "sample_stats": self.statistics}
        count = len(self.statistics["diverging"])
        observed = predictive.observed(self.model, self.sites)
        names = [name for name, values in observed.items() if values.size * count <= ROOMY]
        groups |= predictive.after(self.model, self.sites, names, self.seed)
        drawn = predictive.before(self.model, [*self.sites, *names], PRIOR_DRAWS, self.seed)
        groups["prior"] = {name: drawn[name] for name in drawn if name not in names}
        groups["prior_predictive"] = {name: drawn[name] for name in drawn if name in names}
        return datatree(groups, observed, self.chains)

    def __repr__(self) -> str:
        small = [name for name, values in self.sites.items() if values[0].size <= 12]
        seen = self.diagnostics
        lines = [
            f"{self.chains} chains, {seen['divergences']} divergences, R-hat at most "
            f"{seen['r_hat']:.3f}, {seen['effective_draws']:,.0f} effective draws",
            *(f"NOT CONVERGED: {fault}" for fault in self.faults),
        ]
        if small:
            formats = {"ess": "{:.0f}".format, "r_hat": "{:.3f}".format}
            table = self.summary(sites=small)
            lines += ["", table.to_string(float_format="{:.3g}".format, formatters=formats)]
        if large := [name for name in self.sites if name not in small]:
            lines.append(f"summary() also has: {', '.join(large)}")
        return "\n".join(lines)

    @cached_property
    def _examined(self) -> pd.DataFrame:
        return verdict.diagnose(verdict.slowest(self.draws), self.chains)


def datatree(
    groups: dict[str, Sites],
    observed: Sites,
    chains: int,
    dims: dict | None = None,
    coords: dict | None = None,
) -> DataTree:
    """ArviZ's form, from arrays of draws."""
    from arviz_base import from_dict

    by_chain = {
        group: {
            name: values.reshape(1 if "prior" in group else chains, -1, *values.shape[1:])
            for name, values in sites.items()
        }
        for group, sites in groups.items()
    }
    every = {name: own for name, own in (by_chain | {"observed_data": observed}).items() if own}
    return from_dict(every, dims=dims, coords=coords)
