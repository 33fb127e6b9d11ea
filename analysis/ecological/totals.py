"""The two margins of each area's table of groups by outcomes."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from analysis import columns
from analysis.ecological.areas import locate, part, people_of, require_columns
from analysis.ecological.result import Interval
from analysis.errors import InputError

OTHER = "other"  # the name of everyone whom the columns leave out
MOST_KINDS = 8  # of group, and of outcome


@dataclass(frozen=True, eq=False)
class Totals:
    """Counts of the same people in two frames, each with a row per area."""

    groups: pd.DataFrame
    outcomes: pd.DataFrame

    @classmethod
    def from_frame(
        cls,
        frame: pd.DataFrame,
        groups: list[str],
        outcomes: list[str],
        *,
        area: str = "area",
        people: str = "people",
        groups_as: str = "count",
        outcomes_as: str = "count",
    ) -> Totals:
        """Columns that do not add up to `people` gain one more, called "other"."""
        require_columns(frame, [area, people, *groups, *outcomes], "areas")
        size, names = people_of(frame, area, people), pd.Index(frame[area])
        by_group = _margin(frame, groups, size, groups_as, "groups")
        by_outcome = _margin(frame, outcomes, size, outcomes_as, "outcomes")
        return cls(by_group.set_axis(names), by_outcome.set_axis(names))

    @classmethod
    def of(cls, tables: np.ndarray, groups: list[str], outcomes: list[str]) -> Totals:
        """The margins of whole tables."""
        return cls(
            pd.DataFrame(tables.sum(2), columns=groups, dtype=float),
            pd.DataFrame(tables.sum(1), columns=outcomes, dtype=float),
        )

    @property
    def shape(self) -> tuple[int, int, int]:
        return (*self.groups.shape, self.outcomes.shape[1])

    @property
    def shares(self) -> np.ndarray:
        return self.groups.div(self.groups.sum(axis=1), axis=0).to_numpy()

    def tally(
        self,
        frame: pd.DataFrame,
        *,
        area: str = "area",
        group: str = "group",
        outcome: str = "outcome",
    ) -> np.ndarray:
        """Count a frame with a row per person, who is described by the names of two columns."""
        require_columns(frame, [area, group, outcome], "records")
        return self.count(
            locate(frame, area, self.groups.index),
            locate(frame, group, self.groups.columns),
            locate(frame, outcome, self.outcomes.columns),
        )

    def count(self, area: np.ndarray, group: np.ndarray, outcome: np.ndarray) -> np.ndarray:
        """Records from each person's three positions. They must fit inside the totals."""
        records = np.zeros(self.shape)
        np.add.at(records, (area, group, outcome), 1)
        self.without(records)
        return records

    def without(self, records: np.ndarray) -> Totals:
        """The totals of the people who are not in the records."""
        if np.shape(records) != self.shape or not (np.asarray(records) >= 0).all():
            raise InputError(f"Records must be counts of shape {self.shape}, as tally gives them.")
        rest = Totals(self.groups - records.sum(2), self.outcomes - records.sum(1))
        for left in (rest.groups, rest.outcomes):
            for row, column in np.argwhere(left.to_numpy() < 0):
                raise InputError(
                    f"The records of area '{left.index[row]}' hold more of "
                    f"'{left.columns[column]}' than it has."
                )
        return rest

    def frame(self, values: Interval) -> pd.DataFrame:
        """From arrays that are [group, outcome]."""
        cells = [self.groups.columns, self.outcomes.columns]
        index = pd.MultiIndex.from_product(cells, names=["group", "outcome"])
        return pd.DataFrame({name: np.ravel(a) for name, a in values._asdict().items()}, index)


def _margin(
    frame: pd.DataFrame, names: list[str], people: np.ndarray, unit: str, role: str
) -> pd.DataFrame:
    if isinstance(names, str) or not 1 <= len(names) <= MOST_KINDS:
        raise InputError(f"{role} must be a list of 1 to {MOST_KINDS} columns.")
    counts = pd.DataFrame({name: part(frame, name, people, unit, f"{role}_as") for name in names})
    left = people - counts.sum(axis=1).to_numpy()
    slack = 0.0 if unit == "count" else len(names) * (0.5 + 0.005 * people)  # for rounded shares
    problem = f"and the other {role} add up to more than the people"
    columns.refuse(frame, left < -slack, names[0], problem, "Each person belongs to one only.")
    is_whole = len(names) > 1 and (left <= slack).all()
    is_largest = np.arange(len(names)) == counts.to_numpy().argmax(1)[:, None]
    counts += is_largest * (left if is_whole else np.minimum(left, 0))[:, None]
    if not is_whole:
        counts[OTHER] = counts.get(OTHER, 0) + np.maximum(left, 0)
    for name in counts.columns[counts.sum() == 0]:
        raise InputError(f"Nobody in any area is in '{name}', so there is nothing to compare.")
    return counts
