"""A radon survey of several states: the shipped one, or a reader's file."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from analysis import columns, datasets, tables
from analysis.datasets import place_names
from analysis.errors import InputError

FLOORS = (0, 1, 2, 3, datasets.UNKNOWN_FLOOR)
MIN_STATES = 4  # so that the spread of the others can be estimated when one is held out
NO_URANIUM = "the county has no usable uranium value"
NO_FLOOR = "the floor of the reading is unknown"
NO_READING = "the reading is missing"


class Survey(NamedTuple):
    """`state` is a state's full name, and a county's `name` ends with its postal code."""

    homes: pd.DataFrame  # fips, state, basement, radon, log_radon, log_uranium
    counties: pd.DataFrame  # by FIPS: every county of those states that has a uranium value
    left_out: pd.Series  # the number of homes, by reason
    no_uranium: pd.DataFrame  # by FIPS: the other counties of those states, measured or not
    lost_states: list[str]  # with no usable home

    @property
    def states(self) -> list[str]:
        return sorted([*self.homes.state.unique(), *self.lost_states])


def load(path: str = "") -> Survey:
    """The file at `path`, or the shipped survey if it is empty."""
    if path:
        return from_frame(tables.read(path, ["fips", "floor", "radon"]))
    shipped = from_frame(datasets.radon(None).assign(floor=lambda homes: 1 - homes.basement))
    return shipped._replace(left_out=datasets.radon_left_out(None).homes)


def from_frame(frame: pd.DataFrame) -> Survey:
    """One row per home, with the columns fips, floor and radon (pCi/L)."""
    columns.require(frame, ["fips"])
    fips = columns.counts(frame, columns.numbers(frame, "fips"), "fips").astype(int)
    floor, radon = (_with_gaps(frame, name) for name in ("floor", "radon"))
    state = place_names("states").reindex(fips // 1000)
    columns.refuse(frame, state.isna().to_numpy(), "fips", "is not the code of a US county")
    is_miscoded = ~np.isin(floor, FLOORS) & ~np.isnan(floor)
    columns.refuse(frame, is_miscoded, "floor", "is not 0 (basement), 1, 2, 3 or 9 (unknown)")
    columns.refuse(frame, radon < 0, "radon", "is negative")

    counties = _counties()
    homes = pd.DataFrame(
        {
            "fips": fips,
            "state": state.to_numpy(),
            "basement": (floor == 0).astype(int),
            "radon": radon,
            "log_radon": np.log(np.where(radon == 0, datasets.ZERO_READING, radon)),
        }
    ).join(counties.log_uranium, on="fips")
    unusable = [homes.log_uranium.isna(), ~(floor < datasets.UNKNOWN_FLOOR), np.isnan(radon)]
    reason = pd.Series(np.select(unusable, [NO_URANIUM, NO_FLOOR, NO_READING], ""))
    usable = homes[reason == ""].reset_index(drop=True)
    if (found := usable.state.nunique()) < MIN_STATES:
        raise InputError(f"The survey needs usable homes in {MIN_STATES} states, but has {found}.")
    counties = counties[counties.state.isin(usable.state)]
    return Survey(
        usable,
        counties.dropna(subset="log_uranium"),
        reason[reason != ""].value_counts(),
        counties[counties.log_uranium.isna()],
        sorted(set(homes.state) - set(usable.state)),
    )


def _counties() -> pd.DataFrame:
    """Every county that is in the uranium file or on the map."""
    known = datasets.counties()
    county = known.county.combine_first(place_names("counties")).rename_axis("fips")
    state = place_names("states").reindex(county.index // 1000).set_axis(county.index)
    name = county + " (" + known.state.reindex(county.index).fillna(state) + ")"
    counties = pd.DataFrame({"state": state, "county": county, "name": name})
    return counties.join(known.log_uranium)


def _with_gaps(frame: pd.DataFrame, name: str) -> np.ndarray:
    """A column of numbers, NaN where it is empty."""
    present = frame[name].notna().to_numpy()
    values = np.full(len(frame), np.nan)
    values[present] = columns.numbers(frame[present], name)
    return values
