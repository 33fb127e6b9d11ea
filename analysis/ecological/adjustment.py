"""The adjusted hybrid: a logistic regression on individuals, fitted to records and totals.

The likelihood is that of the records, confounders and all, times that of the totals of everyone
else. Choosing records by outcome or by exposure changes only a constant, since the totals give the
length of each list. So the design need not be known.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pandas as pd
from jax.scipy.special import logit, logsumexp
from jax.tree_util import Partial
from scipy.linalg import null_space

from analysis.ecological.areas import Areas, locate, yes_or_no
from analysis.ecological.confounders import Confounders, support
from analysis.ecological.models import MAX_AREAS, Posterior, effects, normal, standardised
from analysis.ecological.regression import PRIOR_SD
from analysis.errors import InputError, check_level
from analysis.sampling import nuts

MAX_CELLS, MAX_DISTINCT = 50_000, 50_000  # areas times points; records that differ
MARGIN_ERROR = 0.03  # in SDs of the confounder, for rounding and for differences of definition
GLOBALS = ("beta", "gamma", "link", "bend", "trend", "context", "z_trend")
OPTIONS = {"dense_mass": [GLOBALS], "target_accept_prob": 0.9, "max_tree_depth": (5, 8)}


class Data(NamedTuple):
    """The confounders z are in standard units. "The rest" are the people with no record."""

    area: np.ndarray  # of each distinct record, as are the next five
    x: np.ndarray
    z: np.ndarray
    y: np.ndarray
    member: np.ndarray
    copies: np.ndarray
    points: np.ndarray  # [class, point, term]
    frequency: np.ndarray  # [class]
    bends: np.ndarray  # [class, :], the patterns of frequency that are not linear in z
    traits: np.ndarray  # [area, :], a constant and curves in the share exposed
    share: np.ndarray  # [area, exposed], of the rest, as are the next four
    people: np.ndarray
    cases: np.ndarray
    margins: np.ndarray  # [area, term]
    has_margin: np.ndarray
    margin_sd: np.ndarray


def adjusted_model(d: Data) -> None:
    """logit P(y = 1) = alpha_i + beta x + gamma . z, for a person in area i."""
    terms, traits = d.z.shape[1], d.traits.shape[1]
    beta, gamma = normal("beta", PRIOR_SD), normal("gamma", 2.5, terms)

    # Who lives where: the records' distribution of z, tilted for each area and exposure.
    z_sd = numpyro.sample("z_sd", dist.Gamma(2, 4).expand([terms]))
    z_mean = d.traits[:, :2] @ normal("z_trend", 1, 2, terms)
    link = normal("link", 2, terms)
    u = effects("u", z_mean, z_sd, *_tilts(link, gamma, d))
    tilt = u[:, None] + (np.arange(2) - d.share[:, 1:])[..., None] * link
    base = jnp.log(d.frequency) + normal("bend", 0.5, 2, d.bends.shape[1]) @ d.bends.T
    weight = base[..., None] + jnp.einsum("ixt,kpt->ixkp", tilt, d.points)
    total = logsumexp(weight, (2, 3))
    mix = jnp.exp(weight - total[..., None, None]) * d.share[..., None, None]
    mean_z = jnp.einsum("ixkp,kpt->it", mix, d.points)
    numpyro.sample("margins", dist.Normal(mean_z, d.margin_sd).mask(d.has_margin), obs=d.margins)

    # An area's rate is the mean of its people's risks. Its intercept may follow its make-up.
    odds = jnp.exp(beta * np.arange(2)[:, None, None] + d.points @ gamma)
    mean = d.traits @ (normal("trend", 1, traits) * np.r_[10, [2] * (traits - 1)])
    mean += (u - z_mean) @ normal("context", 1, terms)
    sd = numpyro.sample("sd", dist.Gamma(2, 2))
    alpha = effects("alpha", mean, sd, *_intercepts(mix, odds, d))
    rate = (mix * _risks(alpha, odds)).sum((1, 2, 3))
    numpyro.sample("totals", dist.Binomial(d.people, rate), obs=d.cases)

    of_z = base[d.x, d.member] + (tilt[d.area, d.x] * d.z).sum(-1) - total[d.area, d.x]
    of_y = dist.Bernoulli(logits=alpha[d.area] + beta * d.x + d.z @ gamma).log_prob(d.y)
    numpyro.factor("records", d.copies @ (of_z + of_y))


def adjusted(
    areas: Areas,
    sample: pd.DataFrame,
    confounders: list[str],
    margins: pd.DataFrame | None = None,
    *,
    area: str = "area",
    exposed: str = "exposed",
    case: str = "case",
    draws: int = 4000,
    seed: int = 1,
    level: float = 0.95,
) -> Posterior:
    """The `log_odds_ratio` between neighbours who are alike in the confounders.

    sample: a row per person, chosen at random, by outcome or by exposure, but not by a confounder.
    margins: a row per area, in the order of `areas`. A column named for a confounder has its mean,
        or the share who say yes. One named `confounder_category` has that category's share.

    It also gives `log_odds_ratio(term)`, for one unit of each term, and the intercepts `by_area`.
    """
    check_level(level)
    data, scales = prepare(areas, sample, confounders, margins, (area, exposed, case))
    keep = ["beta", "gamma", "sd", "alpha"]
    model = Partial(adjusted_model, data)
    fitted = nuts.sample(model, draws=draws, seed=seed, warmup=300, nuts=OPTIONS, keep=keep)
    slopes = fitted.sites["gamma"] / scales.to_numpy()
    quantities = {
        "log_odds_ratio": fitted.sites["beta"],
        **{f"log_odds_ratio({term})": b for term, b in zip(scales.index, slopes.T, strict=True)},
        "sd(intercept)": fitted.sites["sd"],
    }
    return Posterior.of(quantities, fitted.sites["alpha"], areas.names, fitted.diagnostics, level)


def prepare(
    areas: Areas,
    sample: pd.DataFrame,
    names: list[str],
    margins: pd.DataFrame | None = None,
    roles: tuple[str, str, str] = ("area", "exposed", "case"),
) -> tuple[Data, pd.Series]:
    """The model's data, and the SD of each term."""
    areas.require_variety()
    if isinstance(names, str) or not names:
        raise InputError("confounders must be a list of columns. With none, use `hybrid`.")
    if twice := [name for name in names if [*roles, *names].count(name) > 1]:
        raise InputError(f"Column {twice[0]!r} of the records is named for two different roles.")
    margins = pd.DataFrame(index=areas.names) if margins is None else margins
    if len(margins) != len(areas):
        raise InputError(f"margins must have one row for each of the {len(areas):,} areas.")
    records = areas.tally(sample, area=roles[0], exposed=roles[1], case=roles[2])
    if (records.sum((0, 1)) == 0).any() or (records.sum((0, 2)) == 0).any():
        raise InputError("To adjust, the records need both outcomes and both kinds of exposure.")
    place, rest = locate(sample, roles[0], areas.names), areas.without(records)
    x, y = (yes_or_no(sample, name) for name in roles[1:])
    terms, values, means = Confounders.of(sample, names, margins)
    centre, scale = values.mean(0), values.std(0)
    z, means = (values - centre) / scale, (means - centre) / scale
    _require_distinct(terms, np.column_stack([z, x]), place)
    _require_agreement(terms, z - means[place], 2 * x + y)

    member, points = support(z)
    rows, copies = np.unique(np.column_stack([place, x, y, member, z]), axis=0, return_counts=True)
    cells = len(areas) * points[..., 0].size
    if len(areas) > MAX_AREAS or cells > MAX_CELLS or len(rows) > MAX_DISTINCT:
        raise InputError(
            f"Adjusting takes at most {MAX_AREAS:,} areas, {MAX_DISTINCT:,} different records, and "
            f"{MAX_CELLS:,} areas times kinds of people. Here are {len(areas):,}, {len(rows):,} "
            f"and {cells:,}. Use fewer confounders, or only the areas that have records."
        )
    spare = -len(rows) % 128  # so that samples of about one size share a compilation
    rows, copies = np.pad(rows, [(0, spare), (0, 0)]), np.pad(copies, (0, spare))
    frequency = np.bincount(member) / len(z)
    linear = np.column_stack([np.ones(len(points)), points.mean(1)])
    bends = null_space(linear.T * frequency)

    sums, people = np.zeros_like(means), np.maximum(rest.people, 1)[:, None]
    np.add.at(sums, place, z)
    is_known = np.isfinite(means) & (rest.people > 0)[:, None]
    of_rest = np.where(is_known, (areas.people[:, None] * means - sums) / people, 0)
    margin_sd = np.hypot(people**-0.5, MARGIN_ERROR * areas.people[:, None] / people)
    unsampled_share = rest.exposed / people[:, 0]
    share = np.where(rest.people > 0, unsampled_share, areas.share)
    area, x, y, member = rows[:, :4].T.astype(int)
    of_records = (area, x, rows[:, 4:], y, member, copies.astype(float))
    of_areas = (_traits(areas), np.column_stack([1 - share, share]), rest.people, rest.cases)
    of_margins = (of_rest, is_known, margin_sd)
    data = Data(*of_records, points, frequency, bends, *of_areas, *of_margins)
    return data, pd.Series(scale, terms)


def _risks(alpha: jax.Array, odds: jax.Array) -> jax.Array:
    return odds / (odds + jnp.exp(-alpha)[:, None, None, None])


def _tilts(link: jax.Array, gamma: jax.Array, d: Data) -> tuple[jax.Array, jax.Array]:
    """Roughly each area's mean of z, allowing for whom the design favoured, and its precision."""
    rate = (d.cases + 0.5) / (d.people + 1)
    own = d.z - jnp.outer(d.x - d.share[d.area, 1], link) - jnp.outer(d.y - rate[d.area], gamma)
    sums = jax.ops.segment_sum(d.copies[:, None] * own, d.area, len(rate))
    of_margin = d.has_margin / d.margin_sd**2
    precision = of_margin + jax.ops.segment_sum(d.copies, d.area, len(rate))[:, None] + 1e-9
    return (of_margin * d.margins + sums) / precision, precision


def _intercepts(mix: jax.Array, odds: jax.Array, d: Data) -> tuple[jax.Array, jax.Array]:
    """The intercepts that would give the totals, by Newton's method, and their precision."""
    seen = (d.cases + 0.5) / (d.people + 1)
    alpha = logit(seen) - (mix * jnp.log(odds)).sum((1, 2, 3))
    for _ in range(3):
        p = _risks(alpha, odds)
        rate, slope = ((mix * each).sum((1, 2, 3)) for each in (p, p * (1 - p)))
        alpha += (logit(seen) - logit(rate)) * rate * (1 - rate) / slope
    return alpha, d.people * seen * (1 - seen)


def _traits(areas: Areas) -> np.ndarray:
    """With these in the intercept's mean, a trend among areas is not taken for one among people."""
    log_odds = np.log((areas.exposed + 0.5) / (areas.unexposed + 0.5))
    return standardised(log_odds, areas.share, areas.share**2)


def _require_distinct(terms: list[str], z_and_x: np.ndarray, place: np.ndarray) -> None:
    """The exposure must vary among neighbours in some way that the confounders do not."""
    within = z_and_x - pd.DataFrame(z_and_x).groupby(place).transform("mean").to_numpy()
    has_neighbours = np.linalg.matrix_rank(within[:, -1:], 1e-6) > 0
    for term in np.array(terms)[has_neighbours & (np.ptp(within[:, :-1], axis=0) < 1e-9)]:
        raise InputError(
            f"The confounder '{term}' is the same for all the records of an area. Leave it out: "
            "comparing neighbours already allows for it."
        )
    both = within if has_neighbours else z_and_x - z_and_x.mean(0)
    if np.linalg.matrix_rank(both, 1e-6) == np.linalg.matrix_rank(both[:, :-1], 1e-6):
        raise InputError(
            f"In the records, exposure follows from {', '.join(map(repr, terms))}, so their "
            "effects cannot be told apart."
        )


def _require_agreement(terms: list[str], gaps: np.ndarray, cell: np.ndarray) -> None:
    """Under any design, a margin lies among the means of the four kinds of record, or near."""
    by_cell = pd.DataFrame(gaps, columns=terms).groupby(cell)
    slack = 0.25 + 4 / np.sqrt(by_cell.count())
    is_above, is_below = (by_cell.mean() > slack).all(), (by_cell.mean() < -slack).all()
    for term in np.array(terms)[is_above | is_below]:
        raise InputError(
            f"The margin of '{term}' is far from its mean in the records. Check that both have the "
            "same units and coding. Records that were chosen by a confounder cannot be used."
        )
