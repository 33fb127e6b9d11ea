"""Whether the data can answer the model's question, and the limits on its size."""

from itertools import combinations

import numpy as np

from analysis import priors
from analysis.errors import InputError
from analysis.multilevel.approximate.covariance import Layout
from analysis.multilevel.approximate.linear import Linear
from analysis.multilevel.design import Design
from analysis.multilevel.rows import project_out
from analysis.multilevel.separation import separation
from analysis.multilevel.specification import Specification

MAX_NESTED, MAX_CROSSED = 50_000, 5000  # effects, beside those of the term with most groups


def check_terms(design: Design) -> None:
    terms, rows = design.terms, design.rows
    others = sum(term.width * len(term.groups) for term in terms[1:])
    is_nested = rows.parents() is not None
    if others > (limit := MAX_NESTED if is_nested else MAX_CROSSED):
        raise InputError(
            f"Beside those of {terms[0].factor!r} the model has {others:,} group effects. The "
            f"limit for {'nested' if is_nested else 'crossed'} factors is {limit:,}."
        )
    for (j, one), (k, other) in combinations(enumerate(terms), 2):
        shared = [name for name in one.columns if name in other.columns]
        if shared and len(one.groups) == len(other.groups) and rows.parent(j, k):
            raise InputError(
                f"{one.factor!r} and {other.factor!r} make the same groups, so their effects on "
                f"{shared[0]!r} cannot be told apart. Leave one of them out."
            )


def check_data(model: Specification) -> list[str]:
    """Refuse what has no answer, and give a note on what has only the prior's."""
    notes = []
    if model.family.is_linear:
        _check_residual_variance(model)
    else:
        _check_both_outcomes(model)
        if where := separation(model):
            if isinstance(model.prior.coefficients, priors.Flat):
                raise InputError(
                    f"{where}, so a coefficient is infinite. Use the default prior, with "
                    "method 'laplace' or 'nuts'."
                )
            notes.append(f"{where}, so only the prior keeps the estimates finite.")
    for k, prior in enumerate(model.prior.groups):
        if model.given is not None and isinstance(prior, priors.Flat):
            _check_flat_prior(model, k)
    return notes


def _check_residual_variance(model: Specification) -> None:
    rows, (n, p) = model.working, model.rows.x.shape
    scatter, outcome = rows.leftover[1] if rows.leftover else 0.0, model.design.outcome
    total = scatter + ((rows.y - rows.offset) ** 2).sum()
    if total <= 1e-26 * model.rows.y @ model.rows.y:
        raise InputError(f"The predictors give {outcome!r} exactly: residual variance 0.")
    if scatter > 1e-12 * total:
        return
    for k, term in enumerate(model.terms):
        table = np.vstack([rows.z[k].T, rows.x.T, rows.y - rows.offset])
        used = project_out(table, term.width, rows.grouping(k)).any(1).sum()
        if n <= used:
            raise InputError(
                f"No group of {term.factor!r} has more rows than varying terms, so variation "
                "within groups cannot be told from variation between them."
            )
        x, y = table[term.width : -1].T, table[-1]
        if n > used + p:
            values, vectors = np.linalg.eigh(x.T @ x)
            x = x @ vectors[:, values > 1e-12 * n]
            y = y - x @ np.linalg.solve(x.T @ x, x.T @ y)
        if scatter + y @ y < 1e-12 * total:
            raise InputError(
                f"Column {outcome!r} has a residual variance of 0 within the groups of "
                f"{term.factor!r}. If it describes whole groups, use one row for each."
            )


def _check_both_outcomes(model: Specification) -> None:
    for k, term in enumerate(model.terms):
        if not model.is_bounded(k).any():
            raise InputError(
                f"No group of {term.factor!r} has both outcomes of {model.design.outcome!r}, so "
                "the data put no bound on the SD between groups."
            )


def _check_flat_prior(model: Specification, k: int) -> None:
    """Far out the likelihood falls like a power of each SD, and a finite variance needs over 3."""
    rows, term = model.working.terms(k), model.terms[k]
    if not model.family.is_linear:  # a group with one outcome only says nothing against a huge SD
        rows = rows.take(np.flatnonzero(model.is_bounded(k)[rows.groups[0]]))
    linear, layout = Linear(rows), Layout(model)
    each = np.eye(term.width * len(term.classes)).reshape(-1, term.width, len(term.classes))
    precision = model.penalty[:-1, :-1] * layout.unit**2 + 1e-13 * np.eye(len(model.origin))

    def log_likelihood(log_sd: float) -> np.ndarray:
        sd = layout.units[k][:, None, None] / layout.unit * np.exp(log_sd * each).swapaxes(0, 1)
        products, log_root = linear.marginal([np.eye(term.width)[..., None, None] * sd])
        return -log_root - np.linalg.slogdet(products[:, :-1, :-1] + precision)[1] / 2

    if (log_likelihood(6.0) - log_likelihood(7.0)).min() < 3.5:
        raise InputError(
            f"There are too few groups in {term.factor!r} for a flat prior on their SD: the "
            "posterior would have no finite variance. Use the default prior."
        )
