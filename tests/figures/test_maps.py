import numpy as np
import pandas as pd
import pytest

from analysis import datasets
from analysis.figures import maps, style

NAMES = datasets.place_names("states")
SEVEN = list(datasets.RADON_STATES.values())
FIFTY_ONE = list(NAMES[NAMES.index <= 56])


def area(path):
    rings = (ring.T for ring in path.to_polygons())
    return abs(sum(x[:-1] @ y[1:] - x[1:] @ y[:-1] for x, y in rings)) / 2


def test_outlines_hold_the_centres_given_by_the_uranium_file():
    centres = pd.read_csv(datasets.RAW / "cty.dat", skipinitialspace=True)
    centres = centres[centres.st.isin(["MN", "ND", "IN"])].drop_duplicates(["stfips", "ctfips"])
    outlines = maps.outlines("counties")
    inside = [
        outlines[1000 * row.stfips + row.ctfips].contains_point((row.lon, row.lat))
        for row in centres.itertuples()
    ]
    assert len(inside) == 232 and np.mean(inside) > 0.98


@pytest.mark.parametrize("corner", [(-120, 47), (-70, 26), (179.995, 52)])
def test_the_projection_keeps_area(corner):
    east, north = np.diff(
        maps.albers(np.add(corner, [[0.01, 0], [0, 0], [0, 0.01]]), np.array([-110, 38])), axis=0
    )
    on_sphere = np.radians(0.01) ** 2 * np.cos(np.radians(corner[1]))
    assert north[0] * east[1] - north[1] * east[0] == pytest.approx(on_sphere, 1e-3)


@pytest.mark.parametrize("states", [SEVEN, FIFTY_ONE])
def test_counties_tile_their_state(states):
    atlas = maps.Atlas(states)
    for code in (4, 27, 29):
        parts = sum(area(path) for fips, path in atlas.counties.items() if fips // 1000 == code)
        assert parts == pytest.approx(area(atlas.states[NAMES[code]]), 0.005)


@pytest.mark.parametrize("states", [SEVEN, ["Alaska", "Hawaii", "Texas"], FIFTY_ONE])
def test_moved_states_cover_no_other(states):
    atlas = maps.Atlas(states)
    for moved in states if atlas.is_apart else maps.INSETS:
        others = np.vstack([path.vertices for name, path in atlas.states.items() if name != moved])
        assert not any(map(atlas.states[moved].contains_point, others[::5]))
    assert atlas.aspect < 0.75


def test_each_value_shades_its_own_county():
    atlas, values = maps.Atlas(SEVEN), pd.Series({42001: 3.0, 4001: 1.0, 27001: np.nan, 1: 9.0})
    shaded = atlas.draw(style.panels()[1], values)
    drawn = dict(zip(shaded.get_array(), shaded.get_paths(), strict=True))
    assert drawn == {3.0: atlas.counties[42001], 1.0: atlas.counties[4001]}
