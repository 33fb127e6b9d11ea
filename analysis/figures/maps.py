"""County maps, drawn straight from the TopoJSON outlines of the us-atlas package."""

from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.path import Path
from numpy.typing import ArrayLike

from analysis import datasets
from analysis.figures.style import INK, MUTED

MOST_APART, IN_A_ROW = 8, 4  # states drawn apart, and how many of them go side by side
GAP = 0.012  # between states drawn apart, in radii of the Earth
# On the national map: a scale, and where the middle goes.
INSETS = {"Alaska": (0.33, (-0.27, -0.17)), "Hawaii": (1.0, (-0.13, -0.19))}
BLANK: dict[str, Any] = {"facecolor": "white", "edgecolor": MUTED, "hatch": "//////", "lw": 0}


@cache
def outlines(kind: str) -> dict[int, Path]:
    """The "counties" or "states" by FIPS code, in degrees of longitude and latitude."""
    atlas = datasets.atlas(kind)
    scale, origin = atlas["transform"]["scale"], atlas["transform"]["translate"]
    # A border is stored once, as steps. A negative number means that arc, backwards.
    arcs = [np.cumsum(steps, axis=0) * scale + origin for steps in atlas["arcs"]]
    paths = {}
    for shape in atlas["objects"][kind]["geometries"]:
        polygons = shape["arcs"] if shape["type"] == "MultiPolygon" else [shape["arcs"]]
        rings = [
            Path(np.vstack([arcs[k] if k >= 0 else arcs[~k][::-1] for k in ring]), closed=True)
            for polygon in polygons
            for ring in polygon
        ]
        paths[int(shape["id"])] = Path.make_compound_path(*rings)
    return paths


def albers(points: ArrayLike, centre: np.ndarray) -> np.ndarray:
    """Albers's equal-area projection of a unit sphere, on the cone that touches it at `centre`."""
    degrees = np.asarray(points)
    east = np.radians((degrees[:, 0] - centre[0] + 180) % 360 - 180)  # the Aleutians cross 180°
    centre_latitude = np.radians(centre[1])
    latitude = np.radians(degrees[:, 1])
    cone = np.sin(centre_latitude)
    radius = np.sqrt(1 + cone**2 - 2 * cone * np.sin(latitude)) / cone
    top = np.sqrt(1 - cone**2) / cone
    return np.column_stack([radius * np.sin(cone * east), top - radius * np.cos(cone * east)])


class Atlas:
    """A few states apart, in rows and at one scale. Many, in their places on the national map."""

    def __init__(self, states: list[str]) -> None:
        code_of = {name: code for code, name in datasets.place_names("states").items()}
        self.is_apart = len(states) <= MOST_APART
        borders = {name: outlines("states")[code_of[name]] for name in states}
        places = _in_rows(borders) if self.is_apart else {n: at for n, (_, at) in INSETS.items()}
        self.states: dict[str, Path] = {}
        self.counties: dict[int, Path] = {}
        for name, border in borders.items():
            centre, scale, shift = np.array([-96.0, 38.0]), _scale(name), np.zeros(2)
            if name in places:
                centre, shift = _centre(border), places[name] - _middle(_upright(name, border))
            own = {k: p for k, p in outlines("counties").items() if k // 1000 == code_of[name]}
            self.states[name], *placed = (
                Path(scale * albers(path.vertices, centre) + shift, path.codes)
                for path in (border, *own.values())
            )
            self.counties.update(zip(own, placed, strict=True))
        corners = np.vstack([path.vertices for path in self.states.values()])
        self.low, self.high = corners.min(0) - GAP / 6, corners.max(0) + GAP / 6

    @property
    def aspect(self) -> float:
        """Height over width."""
        width, height = self.high - self.low
        return float(height / width)

    def draw(self, ax: Axes, values: pd.Series, **colours: Any) -> PathCollection:
        """Shade counties by `values`, indexed by FIPS code. Those without one are hatched."""
        known = values.reindex(list(self.counties)).dropna()
        borders = list(self.states.values())
        shaded = PathCollection(
            [self.counties[fips] for fips in known.index],
            array=known.to_numpy(float),
            edgecolor="white" if self.is_apart else "face",
            lw=0.15,
            **colours,
        )
        lines = PathCollection(borders, facecolor="none", edgecolor=INK, lw=0.45)
        for layer in (PathCollection(borders, **BLANK), shaded, lines):
            ax.add_collection(layer, autolim=False)
        ax.set(xlim=(self.low[0], self.high[0]), ylim=(self.low[1], self.high[1]), aspect="equal")
        ax.set_axis_off()
        return shaded

    def mark(self, ax: Axes, counties: pd.Index) -> None:
        """A dot in each of these counties."""
        points = [_middle(self.counties[k].vertices) for k in counties if k in self.counties]
        size = 4 if self.is_apart else 2.2
        ax.plot(*np.reshape(points, (-1, 2)).T, "o", ms=size, mfc="white", mec=INK, mew=0.6)

    def name_states(self, ax: Axes) -> None:
        if self.is_apart:
            for name, path in self.states.items():
                at = (_middle(path.vertices)[0], path.get_extents().y0 - GAP / 6)
                ax.text(*at, name, ha="center", va="top", fontsize=9)


def _in_rows(borders: dict[str, Path]) -> dict[str, tuple[float, float]]:
    """Where the middle of each state goes: the tallest first, in centred rows."""
    sizes = {name: np.ptp(_upright(name, border), axis=0) for name, border in borders.items()}
    names = sorted(sizes, key=lambda name: -sizes[name][1])
    places: dict[str, tuple[float, float]] = {}
    top = 0.0
    for first in range(0, len(names), IN_A_ROW):
        row = names[first : first + IN_A_ROW]
        widths, height = np.array([sizes[name][0] + GAP for name in row]), sizes[row[0]][1]
        middles = widths.cumsum() - widths / 2 - widths.sum() / 2
        places |= {name: (x, top - height / 2) for name, x in zip(row, middles, strict=True)}
        top -= height + GAP
    return places


def _upright(name: str, border: Path) -> np.ndarray:
    """A state's border, projected about its own centre so that north is up."""
    return _scale(name) * albers(border.vertices, _centre(border))


def _scale(name: str) -> float:
    return INSETS[name][0] if name in INSETS else 1.0


def _centre(border: Path) -> np.ndarray:
    return np.median(np.asarray(border.vertices), axis=0)


def _middle(points: ArrayLike) -> np.ndarray:
    corners = np.asarray(points)
    return (corners.min(0) + corners.max(0)) / 2
