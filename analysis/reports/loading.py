"""The rows and columns of a reader's file that a formula can use."""

import re
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from analysis import tables
from analysis.errors import InputError
from analysis.multilevel import parse_formula
from analysis.paths import DATA

EXAMPLE, EXAMPLE_FORMULA = DATA / "raw" / "mathachieve.csv", "MathAch ~ SES + Sex + (1 | School)"
MAX_ROWS, MAX_GROUPS = 1_000_000, 100_000
COMPARED_WITH_TEXT = r"""`?\s*(?:[=!]=|\.isin\(|%in%)\s*(?:c?[(\[]\s*)?['"]"""


class Study(NamedTuple):
    path: Path
    formula: str
    frame: pd.DataFrame  # the rows that the model can use
    left_out: dict[str, list[int]]  # row numbers, by reason
    source: str
    notes: list[str]


def load(
    data: str,
    formula: str,
    trials: str = "",
    *,
    sheet: str = "",
    decimal: str = "auto",
    encoding: str = "",
) -> Study:
    """The formula's columns, from the example if `data` is empty."""
    if data and not formula:
        raise InputError("Give a formula with your data, such as 'score ~ hours + (1 | school)'.")
    path, formula = Path(data or EXAMPLE), formula or EXAMPLE_FORMULA
    parsed, also = parse_formula(formula), [trials] if trials else []
    names, outcomes = parsed.columns, [name for part in parsed.outcomes for name in part.columns]
    computed = [part for part in parsed.parts if not part.column]
    as_text = [n for part in computed for n in part.columns if _is_compared_with_text(n, part.name)]
    as_numbers = {*outcomes, *also, *(name for part in computed for name in part.columns)}
    codes = [name for name in parsed.labels if name not in also]
    groups = [part.column for part in parsed.factors if part.column in codes]
    whole = tables.read(
        path,
        [*names, *also],
        labels=groups,
        categories=[*codes, *as_text],
        may_be_categories=[name for name in names if name not in as_numbers],
        # Headers match in any case, but in poly(t, 2, raw=T) the T is not the column t.
        optional=[n for n in parsed.optional if n.lower() not in map(str.lower, [*names, *also])],
        sheet=sheet,
        decimal=decimal,
        encoding=encoding,
    )
    frame, missing = tables.drop_incomplete(whole)
    left_out = {f"{name} is missing": rows for name, rows in missing.items()}
    if (totals := _totals(formula, trials)) and (
        is_empty := (frame[totals] == 0).all(axis=1)
    ).any():
        reason = f"{trials} is zero" if trials else "there are no trials"
        left_out[reason], frame = frame.index[is_empty].tolist(), frame[~is_empty]
    frame = frame.assign(**{name: _in_order(frame[name]) for name in codes if name not in groups})
    bare = ([part.column for part in term.factor if part.column] for term in parsed.groups)
    most = max((len(frame[own].drop_duplicates()) for own in bare if own), default=0)
    if len(frame) > MAX_ROWS or most > MAX_GROUPS:
        raise InputError(
            f"The report takes up to {MAX_ROWS:,} rows and {MAX_GROUPS:,} groups, and the file has "
            f"{len(frame):,} and {most:,}. For more, call analysis.fit."
        )
    return Study(path, formula, frame, left_out, whole.attrs["source"], whole.attrs["notes"])


def _is_compared_with_text(name: str, expression: str) -> bool:
    return bool(re.search(rf"(?<![\w.]){re.escape(name)}{COMPARED_WITH_TEXT}", expression))


def _totals(formula: str, trials: str) -> list[str]:
    """The columns that are all zero in a row with no trials, if the outcome has any."""
    successes, *failures = parse_formula(formula).outcomes
    if trials:
        return [*successes.columns, trials]
    if failures and successes.column and (others := {*failures[0].columns} - {successes.column}):
        return [successes.column, *others]
    return []


def _in_order(codes: pd.Series) -> pd.Series:
    """Codes with a decimal comma, which `fit` would sort as text, in the order of their numbers."""
    if codes.dtype.name not in ("str", "object") or not codes.str.fullmatch(r"-?\d+(,\d+)?").all():
        return codes
    order = sorted(codes.unique(), key=lambda code: (float(code.replace(",", ".")), code))
    return codes.astype(pd.CategoricalDtype(order))
