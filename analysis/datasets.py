"""The shipped data as tidy frames. `data/README.md` says where each file comes from."""

import json
from collections.abc import Iterable
from functools import cache

import numpy as np
import pandas as pd

from analysis.errors import unknown
from analysis.paths import DATA

RAW = DATA / "raw"

RADON_STATES = {
    "AZ": "Arizona",
    "IN": "Indiana",
    "MA": "Massachusetts",
    "MN": "Minnesota",
    "MO": "Missouri",
    "ND": "North Dakota",
    "PA": "Pennsylvania",
}
UNKNOWN_FLOOR = 9
ZERO_READING = 0.1  # pCi/L: the smallest reading the survey reports, since zero has no logarithm
ACTION_LEVEL = 4.0  # pCi/L: the agency advises action above it

RACES = {"nbw": "Native-born white", "fbw": "Foreign-born white", "black": "Black"}
# The census lists its states division by division, in this order.
DIVISIONS = {
    "New England": "ME NH VT MA RI CT",
    "Middle Atlantic": "NY NJ PA",
    "East North Central": "OH IN IL MI WI",
    "West North Central": "MN IA MO ND SD NE KS",
    "South Atlantic": "DE MD DC VA WV NC SC GA FL",
    "East South Central": "KY TN AL MS",
    "West South Central": "AR LA OK TX",
    "Mountain": "MT ID WY CO NM AZ UT NV",
    "Pacific": "WA OR CA",
}
# A reconstruction: Wakefield gives the count, 22, but no list.
SEGREGATION_REQUIRED = "AL AR DE DC FL GA KY LA MD MS MO NC OK SC TN TX VA WV"
SEGREGATION_ALLOWED = "AZ KS NM WY"
JIM_CROW = tuple(f"{SEGREGATION_REQUIRED} {SEGREGATION_ALLOWED}".split())


def counties() -> pd.DataFrame:
    """Every county in the uranium file, by FIPS code: state, county, uranium (ppm) and its log.

    `log_uranium` is missing where the file gives zero.
    """
    raw = pd.read_csv(RAW / "cty.dat", skipinitialspace=True)
    raw["fips"] = raw.stfips * 1000 + raw.ctfips
    raw = raw.drop_duplicates("fips").set_index("fips")  # a county with islands is listed twice
    names = _county_names().reindex(raw.index).fillna(raw.cty.str.removeprefix("X").str.title())
    return pd.DataFrame(
        {
            "state": raw.st,
            "county": names,
            "uranium": raw.Uppm,
            "log_uranium": np.log(raw.Uppm.where(raw.Uppm > 0)),
        }
    )


def radon(state: str | None = "MN") -> pd.DataFrame:
    """The usable homes of one state of the EPA survey, or of all seven if `state` is None.

    Columns: state, fips, county, basement (1 if the reading was taken there), radon (pCi/L, as
    recorded), log_radon, log_uranium. County names recur across states; `fips` does not.
    """
    homes = _survey(state)
    return homes[homes.reason.isna()].drop(columns="reason").reset_index(drop=True)


def subsample(
    frame: pd.DataFrame, variant: int, *, keep: str | None = None, whole: str | None = None
) -> pd.DataFrame:
    """Four fifths of the rows, drawn with `variant` as the seed. Variant 0 is all of them.

    No value of the column `keep` loses its last row. Rows that share a value of the column
    `whole` stay or go together.
    """
    if variant == 0:
        return frame
    units, names = pd.factorize(frame[whole] if whole else frame.index)
    place = pd.Series(np.random.default_rng(variant).permutation(len(names))[units], frame.index)
    chosen = place < round(0.8 * len(names))
    if keep:
        chosen |= place.isin(place.groupby(frame[keep], observed=True).min())
    return frame[chosen].reset_index(drop=True)


def radon_by_county(homes: pd.DataFrame) -> pd.DataFrame:
    """One row per county of one state, by name: its number of homes, their means, its uranium."""
    return homes.groupby("county").agg(
        homes=("log_radon", "size"),
        log_radon=("log_radon", "mean"),
        basement=("basement", "mean"),
        log_uranium=("log_uranium", "first"),
    )


def find_county(counties: pd.DataFrame, name: str) -> str:
    """The county of that name, in any letter case, or the least sampled one if it is empty."""
    names = {"": counties.homes.idxmin()} | {known.casefold(): known for known in counties.index}
    if name.casefold() not in names:
        raise unknown("county", name, counties.index)
    return names[name.casefold()]


def radon_left_out(state: str | None = "MN") -> pd.DataFrame:
    """The homes that `radon` omits: one row per reason, with their number and their counties."""
    by_reason = _survey(state).groupby("reason").county
    return by_reason.agg(homes="size", counties=lambda names: sorted(set(names)))


def census(jim_crow: Iterable[str] = JIM_CROW) -> pd.DataFrame:
    """Illiteracy among people aged ten and over in 1930, one row per state and group.

    Columns: state, code, division, jim_crow (0 or 1), race (a key of `RACES`), people, ill.
    """
    raw, states = pd.read_csv(RAW / "illiteracy30.csv"), census_states(jim_crow)
    counts = {
        "nbw": (raw.nwhite + raw.fpwhite, raw.nwhite_il + raw.fpwhite_il),
        "fbw": (raw.fbwhite, raw.fbwhite_il),
        "black": (raw.black, raw.black_il),
    }
    rows = pd.concat(states.assign(race=race, people=n, ill=y) for race, (n, y) in counts.items())
    rows["race"] = pd.Categorical(rows.race, categories=list(RACES))
    columns = ["state", "code", "division", "jim_crow", "race", "people", "ill"]
    return rows.sort_index(kind="stable")[columns].reset_index(drop=True)


def census_states(jim_crow: Iterable[str] = JIM_CROW) -> pd.DataFrame:
    """One row per state, whose `people` and `ill` also count those outside the three groups."""
    raw = pd.read_csv(RAW / "illiteracy30.csv")
    division = {code: name for name, codes in DIVISIONS.items() for code in codes.split()}
    segregated = list(jim_crow)
    for code in segregated:
        if code not in division:
            raise unknown("state", code, sorted(division))
    return pd.DataFrame(
        {
            "state": raw.state,
            "code": list(division),
            "division": list(division.values()),
            "jim_crow": [int(code in segregated) for code in division],
            "people": raw["pop"],
            "ill": raw.pop_il,
        }
    )


def literacy_1910() -> pd.DataFrame:
    """Illiteracy in 1,040 unnamed counties in 1910, one row per county and group.

    Columns: county (a number), race ("white" or "black"), people, ill. The source gives shares to
    four decimals, so the counts are those shares multiplied out and rounded.
    """
    raw = pd.read_csv(RAW / "literacy1910.csv")
    black = (raw.N * raw.X).round()
    groups = {"white": (raw.N - black, raw.W2), "black": (black, raw.W1)}
    rows = pd.concat(
        pd.DataFrame({"county": raw.index + 1, "race": race, "people": n, "ill": n * (1 - read)})
        for race, (n, read) in groups.items()
    )
    rows = rows.round().astype({"people": int, "ill": int, "race": pd.CategoricalDtype(groups)})
    return rows.sort_index(kind="stable").reset_index(drop=True)


def atlas(kind: str) -> dict:
    """The TopoJSON of the "states" or the "counties"."""
    return json.loads((RAW / f"{kind}-10m.json").read_text(encoding="utf-8"))


@cache
def place_names(kind: str) -> pd.Series:
    """Those in the `atlas`, by FIPS code."""
    shapes = atlas(kind)["objects"][kind]["geometries"]
    return pd.Series({int(shape["id"]): shape["properties"]["name"] for shape in shapes})


@cache
def _county_names() -> pd.Series:
    """Names as the Census Bureau spells them: the survey's own are in capitals, and some blank."""
    names = place_names("counties")
    # St. Louis is both a county of Missouri and a city outside it; cities take the higher code.
    is_namesake_city = pd.MultiIndex.from_arrays([names.index // 1000, names]).duplicated(False)
    return names.mask(is_namesake_city & (names.index % 1000 >= 500), names + " City")


def _survey(state: str | None) -> pd.DataFrame:
    if state is not None and state not in RADON_STATES:
        raise unknown("state", state, RADON_STATES)
    used = ["state", "stfips", "cntyfips", "floor", "activity"]
    raw = pd.read_csv(RAW / "srrs2.dat", skipinitialspace=True, usecols=used)
    # The `state` column keeps out R5, a separate survey of tribal lands in three states.
    raw = raw[raw.state.isin([state] if state else list(RADON_STATES))]
    homes = raw[["state"]].assign(fips=raw.stfips * 1000 + raw.cntyfips)
    homes = homes.join(counties()[["county", "log_uranium"]], on="fips").assign(
        basement=(raw.floor == 0).astype(int),
        radon=raw.activity,
        log_radon=np.log(raw.activity.replace(0, ZERO_READING)),
        reason=None,
    )
    homes.loc[raw.floor == UNKNOWN_FLOOR, "reason"] = "the floor of the reading is unknown"
    homes.loc[homes.log_uranium.isna(), "reason"] = "the county's uranium is recorded as zero"
    return homes


def melanoma() -> pd.DataFrame:
    """Deaths of men from malignant melanoma in 1971-80, one row per European county.

    Columns: nation, region and county (numbers that do not recur), deaths, expected (deaths), uvb
    (the dose of ultraviolet B, centred).
    """
    return pd.read_csv(RAW / "mmmec.csv").replace({"nation": {"W.Germany": "West Germany"}})


def infant_deaths(period: str = "1974-78") -> pd.DataFrame:
    """Sudden infant deaths in North Carolina in 1974-78 or 1979-84, by county's FIPS code.

    Columns: county, births, deaths, nonwhite (the share of births recorded as non-white).
    """
    suffixes = {"1974-78": "74", "1979-84": "79"}
    if period not in suffixes:
        raise unknown("period", period, suffixes)
    raw = pd.read_csv(RAW / "sids2.csv", index_col="FIPSNO").rename_axis("fips").sort_index()
    births, deaths, nonwhite = (raw[stem + suffixes[period]] for stem in ("BIR", "SID", "NWBIR"))
    return pd.DataFrame(
        {"county": raw.NAME, "births": births, "deaths": deaths, "nonwhite": nonwhite / births}
    )


def carolina_neighbours() -> pd.DataFrame:
    """1 where two counties share a border. Rows and columns are in `infant_deaths`'s order."""
    _, *lines = (RAW / "sids2.gal").read_text(encoding="ascii").splitlines()
    # Lines come in pairs: a county and how many neighbours it has, then those neighbours.
    pairs = pd.DataFrame(
        (int(heading.split()[0]), int(neighbour))
        for heading, neighbours in zip(lines[::2], lines[1::2], strict=True)
        for neighbour in neighbours.split()
    )
    return pd.crosstab(pairs[0], pairs[1], rownames=["fips"], colnames=["neighbour"])


def radon_with_months() -> pd.DataFrame:
    """The homes of `radon(None)`, and the `month` in which each test began, from 1 to 12."""
    started = pd.read_csv(RAW / "srrs2.dat", skipinitialspace=True, usecols=["startdt"]).startdt
    usable = _survey(None).query("reason.isna()").index
    return radon(None).assign(month=started[usable].to_numpy() // 10_000)  # dates are MMDDYY
