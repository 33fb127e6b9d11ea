"""Confounders as numbers for a model: those of the records, and their margins by area."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from analysis import columns
from analysis.errors import InputError

MOST_TERMS = 20
CLASSES = (10, 5, 3, 2)  # for each term with many values, if there are one, two, three or more


class Confounders(NamedTuple):
    """A term for each number or yes-or-no column, and for each category but a column's first."""

    terms: list[str]
    values: np.ndarray  # [record, term]
    margins: np.ndarray  # [area, term]: the mean over everyone, or NaN

    @classmethod
    def of(cls, sample: pd.DataFrame, names: list[str], margins: pd.DataFrame) -> Confounders:
        columns.require(sample, names)
        values: dict[str, np.ndarray] = {}
        means: dict[str, np.ndarray] = {}
        for name in names:
            if sample[name].nunique() < 2:
                raise InputError(f"The confounder {name!r} is the same in every record.")
            if (read_as := kind(sample[name])) == "categories":
                own, known = _with_margins(sample, name, margins)
            else:
                own = {name: columns.numbers(sample, name, yes_and_no=True)}
                is_share = read_as == "yes or no"
                known = {name: _margin(margins, name, is_share)} if name in margins else {}
            values, means = values | own, means | known
        if len(values) > MOST_TERMS:
            raise InputError(
                f"The confounders make {len(values)} terms. The limit is {MOST_TERMS}."
            )
        by_area = pd.DataFrame(means, range(len(margins)), list(values), dtype=float)
        by_record = pd.DataFrame(values, range(len(sample)))
        return cls(list(values), by_record.to_numpy(float), by_area.to_numpy())


def kind(column: pd.Series) -> str:
    """How a column of the records is read: as "yes or no", "a number" or "categories"."""
    distinct = pd.Series(column.unique()).astype(str).str.strip().str.lower()
    numbers = pd.to_numeric(distinct.replace(columns.YES_AND_NO), errors="coerce")
    if numbers.isin([0, 1]).all():
        return "yes or no"
    if isinstance(column.dtype, pd.CategoricalDtype) or numbers.notna().mean() <= 0.8:
        return "categories"
    return "a number"  # among which a stray word will be refused


def support(z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each record's class of similar people, and points [class, point, term] that stand for them.

    A term with many values is cut into classes. The points have the mean and covariance of
    their class, so an average over them keeps the spread that the cutting would lose.
    """
    is_fine = np.array([len(np.unique(term)) > CLASSES[0] for term in z.T], bool)
    fine, coarse = z[:, is_fine], z.copy()
    count = fine.shape[1]
    if count:
        # Halfway between equal counts and equal widths, since a wide tail would hide much risk.
        at = np.linspace(0, 1, CLASSES[min(count, len(CLASSES)) - 1] + 1)[1:-1]
        cuts = (np.quantile(fine, at, axis=0) + fine.min(0) + np.outer(at, np.ptp(fine, 0))) / 2
        coarse[:, is_fine] = (fine > cuts[:, None]).sum(0)
    classes, member = np.unique(coarse, axis=0, return_inverse=True)
    points = np.repeat(classes[:, None], max(1, 2 * count), axis=1)
    for k in range(len(classes) if count else 0):
        own = fine[member == k]
        variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(own.T, ddof=0)))
        steps = (axes * np.sqrt(count * variances.clip(0))).T
        points[k][:, is_fine] = own.mean(0) + np.vstack([steps, -steps])
    return member, points


def categories(sample: pd.DataFrame, name: str) -> dict[str, np.ndarray]:
    """Who is in each category, under the name of its term and of its margin."""
    labels = columns.categories(sample[name])
    if len(labels.categories) > MOST_TERMS:
        raise InputError(
            f"The confounder {name!r} has {len(labels.categories):,} categories. The limit is "
            f"{MOST_TERMS}."
        )
    return {f"{name}_{label}": labels.codes == k for k, label in enumerate(labels.categories)}


def _with_margins(sample: pd.DataFrame, name: str, margins: pd.DataFrame) -> tuple[dict, dict]:
    values = categories(sample, name)
    terms = list(values)
    known = {term: _margin(margins, term, True) for term in terms if term in margins}
    if name in margins and not known:
        raise InputError(
            f"The confounder {name!r} has categories, so one column cannot be its margin. Give "
            f"the areas a column for each category, such as {terms[-1]!r}, or rename {name!r}."
        )
    if len(known) == len(terms) - 1:
        known[next(term for term in terms if term not in known)] = 1 - np.sum([*known.values()], 0)
    del values[next((term for term in terms if term not in known), terms[0])]
    return values, known


def _margin(margins: pd.DataFrame, name: str, is_share: bool) -> np.ndarray:
    is_given, means = margins[name].notna().to_numpy(), np.full(len(margins), np.nan)
    means[is_given] = columns.numbers(margins[is_given], name)
    if is_share:
        columns.refuse(margins, (means < 0) | (means > 1), name, "is not a share of the people")
    return means
