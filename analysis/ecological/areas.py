"""The two kinds of data: totals by area, and records of individuals.

Records are held as counts, `records[area, exposed, case]`. Any axes in front of those three are
replicates, and every estimator treats them all at once.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from analysis import columns
from analysis.errors import InputError, unknown

WHOLE = {"count": None, "share": 1, "percent": 100}
MAX_PEOPLE = 10**10  # in all; beyond it, one record is lost in the rounding of its area's totals


@dataclass(frozen=True, eq=False)
class Areas:
    """How many people in each area are unexposed, how many exposed, and how many are cases."""

    unexposed: np.ndarray
    exposed: np.ndarray
    cases: np.ndarray
    names: pd.Index

    @classmethod
    def from_frame(
        cls,
        frame: pd.DataFrame,
        *,
        area: str = "area",
        people: str = "people",
        exposed: str = "exposed",
        cases: str = "cases",
        exposed_as: str = "count",
        cases_as: str = "count",
    ) -> Areas:
        """One row per area. A "share" or "percent" of `people` is rounded to a whole count."""
        require_columns(frame, [area, people, exposed, cases], "areas")
        size = people_of(frame, area, people)
        exposed_count = part(frame, exposed, size, exposed_as, "exposed_as")
        case_count = part(frame, cases, size, cases_as, "cases_as")
        return cls(size - exposed_count, exposed_count, case_count, pd.Index(frame[area]))

    @classmethod
    def of(cls, records: np.ndarray, names: pd.Index | None = None) -> Areas:
        """The totals of some records, which is all that a census would publish of them."""
        records = np.asarray(records, float)
        by_exposure = records.sum(-1)
        names = pd.RangeIndex(records.shape[-3]) if names is None else names
        return cls(by_exposure[..., 0], by_exposure[..., 1], records[..., 1].sum(-1), names)

    def __len__(self) -> int:
        return len(self.names)

    @property
    def people(self) -> np.ndarray:
        return self.unexposed + self.exposed

    @property
    def share(self) -> np.ndarray:
        return self.exposed / self.people

    @property
    def rate(self) -> np.ndarray:
        return self.cases / self.people

    @property
    def limits(self) -> tuple[np.ndarray, np.ndarray]:
        """The fewest and the most exposed cases that each area's totals allow."""
        return np.maximum(0, self.cases - self.unexposed), np.minimum(self.exposed, self.cases)

    def pooled(self) -> Areas:
        """All the areas as one."""
        m0, m1, y = (n.sum(-1, keepdims=True) for n in (self.unexposed, self.exposed, self.cases))
        return Areas(m0, m1, y, pd.Index(["all"]))

    def filled(self, exposed_cases: np.ndarray) -> np.ndarray:
        """The table of every area, as records. With the totals, one cell fixes the other three."""
        k, others = exposed_cases, self.cases - exposed_cases
        cells = np.broadcast_arrays(self.unexposed - others, others, self.exposed - k, k)
        return np.stack(cells, -1).reshape(*cells[0].shape, 2, 2)

    def tally(
        self,
        frame: pd.DataFrame,
        *,
        area: str = "area",
        exposed: str = "exposed",
        case: str = "case",
    ) -> np.ndarray:
        """Count a frame with one row per person into records."""
        require_columns(frame, [area, exposed, case], "records")
        place = locate(frame, area, self.names)
        cell = 4 * place + 2 * yes_or_no(frame, exposed) + yes_or_no(frame, case)
        records = np.bincount(cell, minlength=4 * len(self)).reshape(-1, 2, 2)
        self.without(records)
        return records

    def without(self, records: np.ndarray) -> Areas:
        """The totals of the people who are not in the records, which must fit inside the areas."""
        if checked(records).shape[-3] != len(self):
            raise InputError(f"The records must have one table for each of {len(self):,} areas.")
        seen = Areas.of(records)
        rest = Areas(
            self.unexposed - seen.unexposed,
            self.exposed - seen.exposed,
            self.cases - seen.cases,
            self.names,
        )
        left = {
            "unexposed people": rest.unexposed,
            "exposed people": rest.exposed,
            "cases": rest.cases,
            "non-cases": rest.people - rest.cases,
        }
        for kind, number in left.items():
            if (is_over := number < -1e-6).any():
                name = self.names[np.argwhere(is_over)[0, -1]]
                raise InputError(f"The records of area '{name}' hold more {kind} than it has.")
        return rest

    def require_variety(self) -> None:
        """An association needs both kinds of exposure and both outcomes."""
        kinds = {
            "exposed": self.exposed,
            "unexposed": self.unexposed,
            "a case": self.cases,
            "a non-case": self.people - self.cases,
        }
        for kind, number in kinds.items():
            if (number.sum(-1) == 0).any():
                raise InputError(f"Nobody in any area is {kind}, so there is nothing to compare.")


def checked(records: np.ndarray) -> np.ndarray:
    """Records as an array of floats."""
    if (
        isinstance(records, pd.DataFrame)
        or np.ndim(records) < 3
        or np.shape(records)[-2:] != (2, 2)
    ):
        raise InputError("Records must have the shape (areas, 2, 2), as Areas.tally gives them.")
    counts = np.asarray(records, float)
    if not (np.isfinite(counts) & (counts >= 0)).all():
        raise InputError("Records must be counts, and none may be negative or missing.")
    return counts


def locate(frame: pd.DataFrame, area: str, names: pd.Index) -> np.ndarray:
    """The position among `names` of each row's area, in any letter case that leaves no doubt."""
    folded = names.astype(str).str.casefold()
    if folded.is_unique:
        place = folded.get_indexer(frame[area].astype(str).str.casefold())
    else:
        place = names.get_indexer(pd.Index(frame[area]))
    if (is_new := place < 0).any():
        stray = frame[area][is_new].iloc[0]
        columns.refuse(frame, is_new, area, f"has '{stray}', which the table of areas lacks,")
    return place


def require_columns(frame: pd.DataFrame, names: list[str], kind: str) -> None:
    if not isinstance(frame, pd.DataFrame) or frame.empty:
        raise InputError(f"The {kind} must be a table with at least one row.")
    columns.require(frame, names)
    if repeated := [name for name in names if names.count(name) > 1]:
        raise InputError(f"Column {repeated[0]!r} of the {kind} is named for two different roles.")


def people_of(frame: pd.DataFrame, area: str, people: str) -> np.ndarray:
    columns.refuse(frame, frame[area].duplicated().to_numpy(), area, "repeats an area")
    size = columns.counts(frame, columns.numbers(frame, people), people)
    columns.refuse(frame, size == 0, people, "is zero")
    if size.sum() > MAX_PEOPLE:
        raise InputError(f"Column {people!r} adds up to more than {MAX_PEOPLE:,}, the limit.")
    return size


def part(frame: pd.DataFrame, name: str, people: np.ndarray, unit: str, option: str) -> np.ndarray:
    if unit not in WHOLE:
        raise unknown(option, unit, WHOLE)
    values, whole = columns.numbers(frame, name), WHOLE[unit]
    columns.refuse(frame, values < 0, name, "is negative")
    if whole is None:
        advice = f"is not a whole count (for a share or a percent, set {option})"
        columns.refuse(frame, np.abs(values - values.round()) > 1e-8, name, advice)
        columns.refuse(frame, values.round() > people, name, "exceeds the number of people")
        return values.round()
    columns.refuse(frame, values > whole, name, f"is above {whole}, though {option} is {unit!r},")
    return np.round(people * values / whole)


def yes_or_no(frame: pd.DataFrame, name: str) -> np.ndarray:
    values = columns.numbers(frame, name, yes_and_no=True)
    columns.refuse(frame, ~np.isin(values, (0, 1)), name, "is neither 0 nor 1")
    return values.astype(int)
