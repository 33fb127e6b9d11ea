"""Names and reshaping that the chapters on the 1930 census share.

A *cell* is one population group in one class of states. Tables of cells are in the order of
`CELLS`, whose first, native-born white people outside the Jim Crow states, is the reference.
"""

from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd
from scipy import stats

from analysis import datasets
from analysis.datasets import RACES
from analysis.errors import InputError
from analysis.priors import Wishart

CLASSES = {0: "Other states", 1: "Jim Crow states"}
CELLS = pd.MultiIndex.from_product([CLASSES, RACES], names=["jim_crow", "race"])
CELL_IDS = [f"{kind}.{race}" for kind in ("other", "jim_crow") for race in RACES]
GROUP_WORDS = {"nbw": "native-born white", "fbw": "foreign-born white", "black": "Black"}
MIN_STATES = 8  # in each class, which must estimate a 3 by 3 covariance matrix


def jim_crow_states(choice: str, variant: int = 0) -> set[str]:
    """Postal codes, from a list of them or from "allowed" or "required" (school segregation)."""
    named = {"ALLOWED": " ".join(datasets.JIM_CROW), "REQUIRED": datasets.SEGREGATION_REQUIRED}
    words = choice.upper().replace(",", " ").split()
    codes = {code for word in words for code in named.get(word, word).split()}
    kept = datasets.subsample(datasets.census_states(sorted(codes)), variant, whole="state")
    inside, others = kept.jim_crow.sum(), (1 - kept.jim_crow).sum()
    if min(inside, others) < MIN_STATES:
        raise InputError(
            f"jim_crow must leave at least {MIN_STATES} states in each class, "
            f"not {inside} and {others}"
            + (f" of the {len(kept)} that variant {variant} keeps." if variant else ".")
        )
    return codes


def by_state(rows: pd.DataFrame, column: str) -> pd.DataFrame:
    """One row for each (jim_crow, state), and one column for each group."""
    wide = rows.pivot(index=["jim_crow", "state"], columns="race", values=column)
    return wide[list(RACES)].set_axis(list(RACES), axis=1)


def as_sites(draws: pd.DataFrame) -> dict[str, np.ndarray]:
    """The draws of a `fit` of Wakefield's model, as the arrays of its NumPyro form.

    `beta` and `gamma` are (draws, 3). `Sigma` and `precision` are (draws, matrices, 3, 3), with one
    matrix, or one for each class of states.
    """
    terms = [f"race[{race}]" for race in RACES]
    ends = [")"] if f"sd({terms[0]})" in draws else [f" | jim_crow={x})" for x in CLASSES]
    covariance = np.empty((len(draws), len(ends), len(terms), len(terms)))
    for at, j, k in np.ndindex(covariance.shape[1:]):
        first, second, end = terms[min(j, k)], terms[max(j, k)], ends[at]
        correlation = 1 if j == k else draws[f"cor({first}, {second}{end}"]
        covariance[:, at, j, k] = (
            correlation * draws[f"sd({first}{end}"] * draws[f"sd({second}{end}"]
        )
    return {
        "beta": draws[terms].to_numpy(),
        "gamma": draws[[f"{term}:jim_crow" for term in terms]].to_numpy(),
        "Sigma": covariance,
        "precision": np.linalg.inv(covariance),
    }


def rough_draws(
    x: np.ndarray,
    kind: np.ndarray,
    people: np.ndarray,
    ill: np.ndarray,
    prior: Wishart,
    seed: int = 0,
    draws: int = 4000,
) -> dict[str, np.ndarray]:
    """The posterior of Wakefield's model if each state's log odds were known, which is conjugate.

    The counts are (states, groups), and `kind` says which covariance matrix each state has: one
    for all, or `x`. The log odds, `eta`, are drawn apart from the rest, with their binomial error.
    """
    rng, log_odds = np.random.default_rng(seed), np.log(ill / (people - ill))
    means = np.array([log_odds[x == c].mean(0) for c in CLASSES])
    residuals, precisions = log_odds - means[x], []
    for k in np.unique(kind):
        own = residuals[kind == k]
        df = prior.df + len(own) - len(np.unique(x[kind == k]))
        scale = np.linalg.inv(np.linalg.inv(prior.matrix(3)) + own.T @ own)
        precisions.append(stats.wishart(df, scale).rvs(draws, rng))
    precision = np.stack(precisions, axis=1)
    roots = np.linalg.cholesky(np.linalg.inv(precision))[:, [0, -1]]
    errors = (roots @ rng.standard_normal((draws, 2, 3, 1)))[..., 0]
    other, jim_crow = (means + errors / np.sqrt(np.bincount(x))[:, None]).swapaxes(0, 1)
    eta = rng.normal(log_odds, np.sqrt(1 / ill + 1 / (people - ill)), (draws, *ill.shape))
    return {"beta": other, "gamma": jim_crow - other, "precision": precision, "eta": eta}


def labelled(columns: Mapping[str, Iterable]) -> pd.DataFrame:
    """Values in the order of `CELLS`, as a table with words down its side."""
    side = [
        (CLASSES[x].removesuffix(" states") * (race == "nbw"), RACES[race]) for x, race in CELLS
    ]
    index = pd.MultiIndex.from_tuples(side, names=["States", "Group"])
    return pd.DataFrame({name: list(values) for name, values in columns.items()}, index)


def in_words(cell: tuple[int, str]) -> str:
    return f"{GROUP_WORDS[cell[1]]} people in the {('other', 'Jim Crow')[cell[0]]} states"
