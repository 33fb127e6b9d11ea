"""Two-phase sampling: count all the cases, then find the exposure of some in each stratum."""

import numpy as np

from analysis.ecological import regression, result
from analysis.ecological.areas import Areas, checked
from analysis.ecological.result import Result
from analysis.errors import InputError, unknown


def two_phase(
    areas: Areas,
    records: np.ndarray,
    strata: np.ndarray | None = None,
    *,
    method: str = "weighted",
    level: float = 0.95,
) -> Result:
    """The records are random samples of the cases and of the non-cases of each stratum.

    `strata` has a label per area; by default each area is one. The "weighted" likelihood estimates
    the risks of all areas together. The "pseudo" likelihood assumes that every stratum has them.
    """
    methods = {"weighted": _weighted, "pseudo": _pseudo}
    if method not in methods:
        raise unknown("method", method, methods)
    areas.require_variety()
    areas.without(records)
    labels = np.asarray(areas.names if strata is None else strata)
    if labels.shape != (len(areas),):
        raise InputError(f"strata must have one label for each of the {len(areas):,} areas.")
    names, stratum = np.unique(labels, return_inverse=True)
    order = np.argsort(stratum, kind="stable")
    starts = np.searchsorted(stratum[order], np.arange(len(names)))
    outcomes = np.stack([areas.people - areas.cases, areas.cases], -1)
    first = np.add.reduceat(outcomes[..., order, :], starts, axis=-2)
    second = np.add.reduceat(checked(records)[..., order, :, :], starts, axis=-3)
    if (is_missed := (second.sum(-2) == 0) & ((first > 0) | (method == "pseudo"))).any():
        *_, at, outcome = np.argwhere(is_missed)[0]
        kind = "case" if outcome else "non-case"
        raise InputError(f"Stratum '{names[at]}' has no sampled {kind}. Merge it with another.")
    return result.from_log_odds(*methods[method](first, second), result.multiplier(level))


def _weighted(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each record stands for N / n people. `first` is by stratum and outcome."""
    sampled, exposed = second.sum(-2), second[..., 1, :]
    half = 0.5 / first.shape[-2]  # half a record in each cell of the whole table, so none is empty
    share = (exposed + half) / (sampled + 2 * half)
    estimated = (exposed + (first - sampled) * share).sum(-2)
    table = np.maximum(np.stack([first.sum(-2) - estimated, estimated], -2), 0.5)
    # Phase two adds a stratified sample's variance to that of a table seen in full.
    noise = (first * (first - sampled) * share * (1 - share) / np.maximum(sampled - 1, 1)).sum(-2)
    gradient = np.swapaxes(np.array([[1, -1], [-1, 1]]) / table, -1, -2)
    complete = (1 / table).sum(-1)[..., None] * np.eye(2)
    odds = table[..., 1] / table[..., 0]
    return np.log(odds), complete + regression.cross(gradient, noise)


def _pseudo(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Logistic regression on the records, with an offset for how each stratum was sampled."""
    sampled, rows = second.sum(-2), (*second.shape[:-3], -1)
    offset = np.repeat(np.log(sampled / first) @ result.CONTRAST, 2, axis=-1)
    x, trials = np.tile(np.eye(2), (first.shape[-2], 1)), second.sum(-1).reshape(rows)
    log_odds, p = regression.logistic(x, second[..., 1].reshape(rows), trials, offset)
    weights = trials * p * (1 - p)
    information = regression.cross(x, weights) + regression.PENALTY
    # The regression takes the number of cases sampled to be random, but the design fixed it.
    fixed = regression.cross(weights.reshape(sampled.shape), (1 / sampled - 1 / first).sum(-1))
    bread = np.linalg.inv(information)
    return log_odds, bread @ (information - fixed) @ bread
