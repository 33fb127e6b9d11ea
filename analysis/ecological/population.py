"""Populations whose individuals are known, on which an analysis can be rehearsed."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from analysis import datasets
from analysis.ecological import result
from analysis.ecological.areas import Areas
from analysis.ecological.conditional import sample_alone
from analysis.ecological.hypergeometric import ExposedCases
from analysis.ecological.result import WITHIN
from analysis.errors import unknown

CENSUSES = {
    "1930-foreign-born": ("fbw", "foreign-born white", "native-born", "state", "states"),
    "1930-black": ("black", "Black", "white", "state", "states"),
    "1910-black": ("black", "Black", "white", "county", "counties"),
}


class Population(NamedTuple):
    records: np.ndarray  # of everyone
    names: pd.Index
    exposed: str = "exposed"  # in words, as are the rest
    unexposed: str = "unexposed"
    unit: str = "area"
    units: str = "areas"

    @property
    def areas(self) -> Areas:
        return Areas.of(self.records, self.names)

    @property
    def risks(self) -> np.ndarray:
        """By area and exposure."""
        return self.records[..., 1] / self.records.sum(-1)

    @property
    def log_odds_ratios(self) -> pd.Series:
        return pd.Series(result.compare(self.risks)["log_odds_ratio"], self.names)

    def truth(self) -> pd.Series:
        """The quantities that the estimators aim at."""
        within = sample_alone(self.records)[WITHIN].estimate
        return pd.Series(result.overall(self.records) | {WITHIN: within}, dtype=float)

    def rows(self) -> pd.DataFrame:
        """One row for each kind of person in each area, with the number of such `people`."""
        kinds = pd.MultiIndex.from_product(
            [self.names, [0, 1], [0, 1]], names=["area", "exposed", "case"]
        )
        return pd.Series(self.records.ravel(), kinds, name="people").reset_index()

    def twin(self) -> Population:
        """The same totals, with the odds ratio of every area turned upside down."""
        k, _ = ExposedCases.of(self.areas).moments(-self.log_odds_ratios.to_numpy())
        return self._replace(records=self.areas.filled(k.round()))


def census(name: str, variant: int = 0) -> Population:
    """Illiteracy is the outcome, and belonging to one of the census's groups the exposure.

    A `variant` other than 0 keeps four fifths of the areas, as `datasets.subsample` draws them.
    """
    if name not in CENSUSES:
        raise unknown("census", name, CENSUSES)
    race, exposed, unexposed, unit, units = CENSUSES[name]
    frame = datasets.literacy_1910() if name.startswith("1910") else datasets.census()
    frame = datasets.subsample(frame, variant, whole=unit)
    place, names = pd.factorize(frame[unit])
    records = np.zeros((len(names), 2, 2), int)
    outcomes = np.column_stack([frame.people - frame.ill, frame.ill])
    np.add.at(records, (place, (frame.race == race).to_numpy(int)), outcomes)
    return Population(records, pd.Index(names), exposed, unexposed, unit, units)
