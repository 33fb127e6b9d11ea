"""Check a prior, and fill in what it leaves out with defaults that suit the data's units."""

from collections.abc import Mapping
from dataclasses import astuple, replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy.special import logsumexp

from analysis import priors
from analysis.errors import InputError, unknown
from analysis.multilevel.design import Design
from analysis.multilevel.formula.functions import Coded
from analysis.multilevel.formula.grammar import Product
from analysis.multilevel.rows import Rows
from analysis.multilevel.terms import Term
from analysis.priors import Prior

if TYPE_CHECKING:
    from numpyro.distributions import Distribution

OUTCOME_SDS = 5.0  # prior SD of the fixed effects, in SDs of a normal outcome
Given = Prior | priors.OnSD | str | None


class FullPrior(NamedTuple):
    coefficients: priors.OnCoefficients  # of standardised predictors: beta = to_beta @ those
    to_beta: np.ndarray
    groups: tuple[priors.OnSD, ...]  # for each term
    sigma: priors.OnEachSD
    lines: list[str]  # the same in words

    def on_coefficients(self) -> Distribution:
        own = self.coefficients
        return (
            own.distribution(positive=False) if isinstance(own, priors.Flat) else own.distribution()
        )


def as_object(given: Given) -> Prior:
    if given is None or isinstance(given, str):
        return priors.parse(given or "default")
    if isinstance(given, priors.OnSD):
        return priors.FLAT if isinstance(given, priors.Flat) else Prior(groups=given)
    if isinstance(given, Prior):
        each = given.groups.values() if isinstance(given.groups, Mapping) else [given.groups]
        if (
            isinstance(given.coefficients, priors.OnCoefficients | None)
            and all(isinstance(part, priors.OnSD | None) for part in each)
            and isinstance(given.sigma, priors.OnEachSD | None)
        ):
            return given
    raise InputError(f"{given!r} is not a prior: see analysis.priors.Prior for its three parts.")


def chosen(given: Given, factor: str, term: Term | None = None) -> priors.OnSD | None:
    """The prior that was asked for on one factor's SDs. `odds(R)` depends on the term's width."""
    if term and isinstance(given, str):
        given = priors.parse(given, term.width, term.correlated)
    groups = as_object(given).groups
    return groups.get(factor) if isinstance(groups, Mapping) else groups


def complete(given: Given, design: Design, rows: Rows) -> FullPrior:
    prior, family = as_object(given), design.family
    _check(prior, design)
    default, groups = priors.HalfT(priors.DEFAULT_DF, prior.width * family.spread(rows)), []
    coefficients, to_beta, text = _coefficients(prior, design, rows)
    lines = {}
    for term in design.terms:
        groups.append(own := chosen(given, term.factor, term) or default)
        _check_spread(own, term)
        of = f" of {term.factor}" * (len(design.factors) > 1)
        line = f"group SDs{of}: {own}"
        if not np.array_equal(term.to_data, np.eye(term.width)):
            line += ", with the varying predictors standardised"
        lines[term.position, 0] = line
        if term.pairs and not isinstance(own, priors.Wishart):
            lines[term.position, 1] = f"correlations{of}: LKJ({own.lkj:g})"
    in_order = [f"fixed effects: {text}", *dict.fromkeys(lines[key] for key in sorted(lines))]
    sigma = prior.sigma or family.sigma_prior(rows, prior.width)
    _check_spread(sigma, design.terms[0])
    if family.parameter:
        in_order.append(f"{'sigma' if family.is_linear else 'sigma = 1 / sqrt(shape)'}: {sigma}")
    return FullPrior(coefficients, to_beta, tuple(groups), sigma, in_order)


def orthonormal(design: Design) -> np.ndarray:
    """The matrix that turns the fixed columns into uncorrelated ones with a mean square of 1."""
    return np.linalg.inv(design.fixed.root) * np.sqrt(len(design.rows.y))


def _coefficients(
    prior: Prior, design: Design, rows: Rows
) -> tuple[priors.OnCoefficients, np.ndarray, str]:
    x, family = design.rows.x, design.family
    if prior.coefficients is not None:
        return prior.coefficients, np.eye(x.shape[1]), str(prior.coefficients)
    if family.is_linear:
        # Zellner's form: alike for every orthonormal predictor, so no recoding of them can matter.
        to_beta, level = orthonormal(design), (rows.y - rows.offset).mean()
        constant = to_beta @ (x.mean(0) @ to_beta)  # the beta that comes nearest to 1 in every row
        gaps = rows.y - rows.offset - rows.x @ constant * level
        sd = prior.width * OUTCOME_SDS * np.sqrt(gaps @ gaps / len(gaps))
        found: priors.Normal | priors.StudentT = priors.Normal(0.0, sd)
        kind = "orthonormal"
    else:
        level = family.link(rows.y.sum(), rows.trials.sum())
        if rows.offset.any():
            level -= logsumexp(rows.offset, b=rows.trials / rows.trials.sum())
        constant = design.fixed.constant
        found = priors.StudentT(priors.DEFAULT_DF, 0.0, prior.width * family.spread(rows))
        to_beta, kind = _typical_steps(design, constant), "standardised"
    text = f"{found} on {kind} predictors, about an overall level of {level:.4g}"
    return replace(found, mean=np.linalg.solve(to_beta, level * constant)), to_beta, text


def _typical_steps(design: Design, constant: np.ndarray) -> np.ndarray:
    """Columns in which 0 is a typical row, and 1 a typical step from it.

    An SD would not do. That of a skewed dose is far larger than the steps between most doses, and
    that of a rare category far smaller than the one step that it has. So a column with two values
    steps by their gap, and any other by its median distance from its median.
    """
    x, root, terms = design.rows.x, design.fixed.root, design.fixed.terms
    mapping = _against_commonest(design, constant)
    for k in np.flatnonzero(constant == 0).tolist():
        raw = column = x @ mapping[:, k]
        step, is_two_valued = np.ptp(raw), np.isin(raw, (raw.min(), raw.max())).all()
        # Take out of x:z or x^2 what x explains, so that the origin of x does not matter.
        below = [j for j in range(len(terms)) if _is_below(terms[j], terms[k], j < k)]
        if below and not is_two_valued:
            others = np.column_stack([np.eye(len(terms))[:, below], constant])
            basis = root @ others
            lengths = np.linalg.norm(basis, axis=0) + 1e-300
            mapping[:, k] -= others @ (np.linalg.lstsq(basis / lengths, root[:, k])[0] / lengths)
            column = x @ mapping[:, k]
        centre = np.median(column) * constant.any()
        if not is_two_valued:
            distances = np.abs(column - centre)[raw != np.median(raw)]
            step = np.median(distances[distances > 1e-9 * distances.max()])
        mapping[:, k] = (mapping[:, k] - centre * constant) / step
    return mapping


def _against_commonest(design: Design, constant: np.ndarray) -> np.ndarray:
    """Compare each category with its factor's commonest, whichever the baseline may be."""
    (x, *_, y, trials, _), terms = design.rows, design.fixed.terms
    mapping = np.eye(len(terms))
    for term in dict.fromkeys(terms):
        own = [k for k, other in enumerate(terms) if other == term]
        value = design.values[term[0].name] if len(term) == 1 else None
        if not (isinstance(value, Coded) and value.contrasts is None and constant.any()):
            continue
        codes = value.labels.cat.codes.to_numpy()
        if len(own) == codes.max() and np.array_equal(x[:, own[0]], codes == 1):
            sizes, totals = np.bincount(codes, trials), np.bincount(codes, y)
            gaps = totals / np.maximum(sizes, 1) - y.sum() / trials.sum()
            if commonest := np.lexsort([gaps, np.abs(gaps).round(12), -sizes])[0]:
                mapping[:, own[commonest - 1]] = constant - np.isin(np.arange(len(terms)), own)
    return mapping


def _is_below(lower: Product, upper: Product, is_earlier: bool) -> bool:
    """Whether a column is a simpler function of the same variables as another."""

    def key(term: Product) -> tuple[set[str], tuple[int, int, int, str]]:
        names, text = {name for part in term for name in part.columns}, str([p.text for p in term])
        return names, (len(names), len(term), len(text), text)

    (names, rank), (more_names, higher_rank) = key(lower), key(upper)
    if lower == upper:
        return is_earlier and len(upper) == 1
    return bool(names) and names <= more_names and rank < higher_rank


def _check(prior: Prior, design: Design) -> None:
    if not 0 < prior.width < np.inf:
        raise InputError("The width of a prior must be positive and finite.")
    for factor in prior.groups if isinstance(prior.groups, Mapping) else []:
        if factor not in design.factors:
            raise unknown("grouping factor", factor, design.factors)
    if isinstance(own := prior.coefficients, priors.Normal | priors.StudentT):
        p, parts = design.rows.x.shape[1], (np.asarray(own.mean), np.asarray(own.sd))
        is_finite = all(part.size in (1, p) and np.isfinite(part).all() for part in parts)
        if not is_finite or parts[1].min() <= 0 or not getattr(own, "df", 1) > 0:
            raise InputError(f"The prior {own} needs 1 or {p} finite means and positive SDs.")


def _check_spread(prior: priors.OnSD, term: Term) -> None:
    if not isinstance(prior, priors.Wishart):
        if not all(0 < value < np.inf for value in astuple(prior)):
            raise InputError(f"The numbers in the prior {prior!r} must be positive and finite.")
        return
    width, scale = term.width, prior.matrix(term.width)
    if width > 1 and not term.correlated:
        raise InputError("A Wishart prior needs correlated effects; with '||' use a Gamma prior.")
    if not width - 1 < prior.df < np.inf:
        raise InputError(f"A Wishart prior on {width} effects needs df above {width - 1}.")
    is_symmetric = scale.shape == (width, width) and np.allclose(scale, scale.T)
    if not (is_symmetric and np.isfinite(scale).all() and np.linalg.eigvalsh(scale)[0] > 0):
        raise InputError(
            f"A Wishart scale must be a positive number or a positive definite {width} by {width} "
            "matrix."
        )
