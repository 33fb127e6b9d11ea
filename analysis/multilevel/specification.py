"""Everything that the methods share: the design, the prior, and the rows in their shortest form."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from analysis import priors
from analysis.multilevel import defaults
from analysis.multilevel.design import Design
from analysis.multilevel.rows import Rows


class Draws(NamedTuple):
    """Values of the parameters. Group effects are drawn from these when they are asked for."""

    beta: np.ndarray  # (draws, fixed), of the working columns
    scales: tuple[np.ndarray, ...]  # roots of the covariances: (width, width, draws, classes)
    sigma: np.ndarray  # (draws,); all ones if the family has none

    def take(self, at: np.ndarray | slice) -> Draws:
        return Draws(self.beta[at], tuple(scale[:, :, at] for scale in self.scales), self.sigma[at])

    @property
    def relative(self) -> tuple[np.ndarray, ...]:
        """The scales in units of sigma."""
        return tuple(scale / self.sigma[:, None] for scale in self.scales)


class Specification:
    """`prior` is None for maximum likelihood. `rows` are the design's, or some of them.

    The methods compute with `working` rows, whose fixed columns are uncorrelated or standardised:
    beta = origin + basis @ working beta. A year, or an outcome in millions, then costs no accuracy.
    """

    def __init__(self, design: Design, prior: defaults.Given, rows: Rows | None = None) -> None:
        self.design, self.given = design, prior
        self.family, self.terms = design.family, design.terms
        self.rows = rows = design.rows if rows is None else rows
        self.prior = defaults.complete(priors.FLAT if prior is None else prior, design, rows)
        merged = self.family.merged(rows)
        self.basis, self.origin = defaults.orthonormal(design), np.zeros(rows.x.shape[1])
        if self.family.is_linear:
            least_squares = np.linalg.lstsq(merged.x @ self.basis, merged.y - merged.offset)[0]
            self.origin = self.basis @ least_squares
        elif defaults.as_object(prior).coefficients is None and prior is not None:
            self.basis = self.prior.to_beta
        self.working = self.in_working_units(merged)
        # From (working beta, 1) to what the prior is placed on.
        to_data = np.column_stack([self.basis, self.origin])
        self.to_prior = np.linalg.solve(self.prior.to_beta, to_data)

    def with_a_prior(self) -> Specification:
        return Specification(self.design, "default") if self.given is None else self

    def in_working_units(self, rows: Rows) -> Rows:
        offset = rows.offset + rows.x @ self.origin if self.origin.any() else rows.offset
        return rows._replace(x=(self.basis.T @ rows.x.T).T, offset=offset)

    def is_bounded(self, term: int) -> np.ndarray:
        """For each group, whether its outcomes rule out an infinite effect."""
        rows, total = self.working, self.working.grouping(term).sum
        return self.family.is_inside(total(rows.y), total(rows.trials))

    def coefficients(self, working: np.ndarray) -> np.ndarray:
        return self.origin + working @ self.basis.T

    def log_prior(self, beta: np.ndarray) -> np.ndarray:
        standard = beta @ self.to_prior[:, :-1].T + self.to_prior[:, -1]
        return self.prior.coefficients.log_density(standard).sum(-1)

    @property
    def penalty(self) -> np.ndarray:
        """M, where -v'Mv / 2 with v = (beta, -1) is the log prior of beta, or a normal like it."""
        if isinstance(own := self.prior.coefficients, priors.Flat):
            return np.zeros((len(self.origin) + 1,) * 2)
        mean = np.asarray(own.mean, float) - self.to_prior[:, -1]
        rows = np.column_stack([self.to_prior[:, :-1], mean])
        rows /= np.reshape(own.sd, (-1, 1))
        return rows.T @ rows

    def parameters(self, draws: Draws) -> pd.DataFrame:
        """Draws in the data's units, a column for each row of the summary."""
        found = dict(zip(self.design.fixed.names, self.coefficients(draws.beta).T, strict=True))
        if name := self.family.parameter:
            name = f"{name} (residual)" if name in found else name
            found[name] = self.family.reported(draws.sigma)
        has_several = len(self.design.factors) > 1
        for k in np.argsort([term.position for term in self.terms]):
            found |= self.terms[k].parameters(draws.scales[k], name_factor=has_several)
        return pd.DataFrame(np.column_stack(list(found.values())), columns=list(found))
