"""Before the sample is taken: how to choose it, how large it must be, and a rehearsal."""

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from analysis.ecological import result
from analysis.ecological.areas import Areas, checked
from analysis.ecological.designs import DESIGNS
from analysis.ecological.hypergeometric import ExposedCases
from analysis.errors import InputError, unknown

MAX_POPULATION = 10**9 - 1  # of one list, in NumPy's sampler


def draw(
    population: np.ndarray,
    design: str,
    size: int,
    rng: np.random.Generator,
    *,
    strata: np.ndarray | None = None,
    replicates: int | None = None,
) -> np.ndarray:
    """Records of `size` people, drawn without replacement from a population's own records.

    The size is shared equally among the design's lists in each stratum (a label per area; by
    default all areas are one). A list that is too short is taken whole.
    """
    cells, lists = checked(population).round().astype(int), _lists(design, len(population), strata)
    records = np.zeros((replicates or 1, *cells.shape), int)
    for label, quota in enumerate(_quotas(cells, lists, size)):
        on_list = (lists == label) & (cells > 0)
        if cells[on_list].sum() > MAX_POPULATION:
            raise InputError(f"A sample can be drawn from at most {MAX_POPULATION:,} people.")
        records[:, on_list] = rng.multivariate_hypergeometric(cells[on_list], quota, len(records))
    return records if replicates else records[0]


def expected_records(population: np.ndarray, design: str, size: float) -> np.ndarray:
    """The mean of what `draw` returns without strata."""
    lists = _lists(design, len(population), None)
    lengths = np.bincount(lists.ravel(), population.ravel())
    return population * np.minimum(size / len(lengths) / np.maximum(lengths, 1e-9), 1)[lists]


def information(population: np.ndarray, design: str, size: float) -> float:
    """What a sample is expected to say about the log odds ratio within areas.

    It is the variance of the hidden cells before the sample, less their variance after it.
    """
    unseen = population - expected_records(population, design, size)
    with np.errstate(divide="ignore"):
        before, after = (1 / (1 / np.maximum(t, 0)).sum((-2, -1)) for t in (population, unseen))
    return float((before - after).sum())


def sample_size(
    areas: Areas, log_odds_ratio: float = 0.0, *, factor: float = 1.5, level: float = 0.95
) -> pd.Series:
    """For each design, the records that put the odds ratio within `factor` either way.

    `log_odds_ratio` is a guess, taken to hold in every area. The size is infinite if even a census
    would not do.
    """
    if not (factor > 1 and abs(log_odds_ratio) <= 15):
        raise InputError("factor must be above 1, and the log odds ratio between -15 and 15.")
    areas.require_variety()
    needed = (result.multiplier(level) / np.log(factor)) ** 2
    population = areas.filled(ExposedCases.of(areas).moments(log_odds_ratio)[0])
    sizes = {}
    for design in DESIGNS:
        too_few, enough = 0, 2 * int(areas.people.sum())
        if information(population, design, enough) < needed:
            sizes[design] = np.inf
            continue
        while enough - too_few > 1:
            middle = (too_few + enough) // 2
            is_enough = information(population, design, middle) >= needed
            too_few, enough = (too_few, middle) if is_enough else (middle, enough)
        sizes[design] = np.ceil(expected_records(population, design, enough).sum() - 1e-6)
    return pd.Series(sizes, name="records")


def linear_information(areas: Areas, unexposed: np.ndarray, exposed: np.ndarray) -> np.ndarray:
    """What so many people of each kind say about b in y = a_i + b x + error, given area means.

    It is sum(d^2) + sum(d)^2 / (people not sampled), where d is x less its area's mean, in units
    of the error's precision.
    """
    squares = exposed * (1 - areas.share) ** 2 + unexposed * areas.share**2
    total = exposed * (1 - areas.share) - unexposed * areas.share
    return squares + total**2 / np.maximum(areas.people - exposed - unexposed, 1)


def best_subsample(areas: Areas, size: int, most_per_area: int | None = None) -> pd.DataFrame:
    """The unexposed and exposed people from each area who give the most `linear_information`."""
    most = min(size, most_per_area or size)
    if not 0 < size <= np.minimum(areas.people, most).sum():
        raise InputError(f"These areas cannot supply {size:,} people, at most {most:,} from each.")
    n = np.arange(most + 1)[:, None]
    # The information is convex in the number exposed, so the best is the fewest or the most.
    fewest_exposed = np.maximum(n - areas.unexposed, 0)
    most_exposed = np.minimum(n, areas.exposed)
    ends = np.array([fewest_exposed, most_exposed])
    gains = np.where(n <= areas.people, linear_information(areas, n - ends, ends), -np.inf)
    exposed, gain = np.where(gains[0] > gains[1], *ends), gains.max(0)

    # A knapsack: best[t] is the most that t people from the areas so far can give.
    best, choices = np.r_[0, np.full(size, -np.inf)], []
    for own in gain.T:
        before = sliding_window_view(np.r_[np.full(most, -np.inf), best], most + 1)[:, ::-1]
        options = before + own
        best = options.max(1)
        choices.append(options.argmax(1))
    taken = np.zeros(len(areas), int)
    for i in reversed(range(len(areas))):
        taken[i] = choices[i][size - taken.sum()]
    chosen = exposed[taken, np.arange(len(areas))].astype(int)
    return pd.DataFrame({"unexposed": taken - chosen, "exposed": chosen}, areas.names)


def _lists(design: str, areas: int, strata: np.ndarray | None) -> np.ndarray:
    if design not in DESIGNS:
        raise unknown("design", design, DESIGNS)
    if strata is not None and np.shape(strata) != (areas,):
        raise InputError(f"strata must have one label for each of the {areas:,} areas.")
    stratum = np.zeros(areas, int) if strata is None else np.unique(strata, return_inverse=True)[1]
    return stratum[:, None, None] * (DESIGNS[design].max() + 1) + DESIGNS[design]


def _quotas(cells: np.ndarray, lists: np.ndarray, size: int) -> np.ndarray:
    lengths = np.bincount(lists.ravel(), cells.ravel()).astype(int)
    if not 0 < size <= lengths.sum():
        raise InputError(f"The sample must have from 1 to {lengths.sum():,} people, not {size:,}.")
    return np.minimum((size + np.arange(len(lengths))) // len(lengths), lengths)
