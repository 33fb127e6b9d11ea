"""Figures of totals by area: what they show, and what they hide."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.collections import LineCollection
from matplotlib.ticker import FuncFormatter, MaxNLocator

from analysis.ecological import Areas, Population, Result
from analysis.figures import style
from analysis.figures.style import AGGREGATE, HYBRID, INDIVIDUAL, INK, MUTED, Figure

MOST_LINES = 300


def reversal(states: Population, line: Result, is_jim_crow: np.ndarray) -> Figure:
    figure, (totals, people) = style.panels(1, 2, height=4.2, sharey=True)
    areas, colours = states.areas, np.where(is_jim_crow, style.JIM_CROW, style.OTHER_STATES)
    scatter(totals, areas, colours)
    goodman_line(totals, line, areas.share.max() * 1.05)
    for at, side in ((areas.rate.argmax(), "left"), (areas.share.argmax(), "right")):
        place = (areas.share[at], areas.rate[at])
        totals.annotate(areas.names[at], place, (0, 7), textcoords="offset points", ha=side)
    _inside(people, states, colours)
    goodman_line(people, line, 1)
    people.plot([], "o", color=style.JIM_CROW, label="Jim Crow states")
    people.plot([], "o", color=style.OTHER_STATES, label="Other states")
    totals.set(title="What the totals show", xlabel=f"Share {states.exposed}", ylabel="Illiterate")
    people.set(title="What is inside them", ylim=(0, 1.03 * states.risks.max()))
    style.legend_above(figure, people, 2)
    return figure


def redrawn(correlations: np.ndarray, divisions: float, individuals: float) -> Figure:
    figure, ax = style.panels(height=2.8)
    ax.hist(
        correlations, 40, range=(-1, 1), color=AGGREGATE, alpha=0.6, label="Nine regions by lot"
    )
    ax.axvline(divisions, color=INK, ls=":", label="The census's nine divisions")
    ax.axvline(individuals, color=INDIVIDUAL, label="People")
    ax.set(xlabel="Correlation of being foreign-born with illiteracy", ylabel="Maps", xlim=(-1, 1))
    style.legend_above(figure, ax)
    return figure


def tomography(bounds: pd.DataFrame, risks: np.ndarray | None = None) -> Figure:
    """A line for each area through the pairs of risks that its totals allow, and the true pair."""
    figure, ax = style.panels(height=3.9)
    step = -(-len(bounds) // MOST_LINES)
    ends = bounds[["exposed_lower", "unexposed_upper", "exposed_upper", "unexposed_lower"]]
    lines = ends.iloc[::step].dropna().to_numpy().reshape(-1, 2, 2)
    label, alpha = "Allowed by one area's totals", min(0.9, 7 / np.sqrt(len(lines) + 1))
    ax.add_collection(LineCollection(list(lines), color=AGGREGATE, lw=1, alpha=alpha, label=label))
    if risks is not None:
        ax.plot(*risks[::step, ::-1].T, "o", color=INK, ms=3.5, label="The truth")
    ax.autoscale()
    ax.set(xlabel="Risk among the exposed", ylabel="Risk among the rest")
    percent(ax.xaxis, ax.yaxis)
    style.legend_above(figure, ax)
    return figure


def twins(real: Population, twin: Population) -> Figure:
    figure, axes = style.panels(1, 2, height=3.5, sharey=True)
    for ax, people, title in zip(axes, (real, twin), ("The census", "Its twin"), strict=True):
        _inside(ax, people)
        ax.set_title(title)
    axes[0].set(ylabel="Illiterate", ylim=(0, None))
    return figure


def risks(
    found: Mapping[str, Result], groups: tuple[str, str], truth: pd.Series | None = None
) -> Figure:
    """Both risks by each method, over the band of the bounds. A hybrid's name begins with that."""
    figure, axes = style.panels(1, 2, height=1.3 + 0.36 * len(found), sharey=True)
    for ax, quantity, title in zip(axes, ("risk_unexposed", "risk_exposed"), groups, strict=True):
        for row, (method, each) in enumerate(found.items()):
            estimate, _, lower, upper = each[quantity]
            if np.isnan(estimate):
                ax.axvspan(lower, upper, color=style.FAINT, alpha=0.6, lw=0)
                ax.plot([lower, upper], [row, row], "|-", color=MUTED, ms=8)
                continue
            colour = HYBRID if method.startswith("Hybrid") else AGGREGATE
            ax.plot([lower, upper], [row, row], color=colour)
            ax.plot(estimate, row, "o", color=colour, ms=6)
        if truth is not None:
            ax.axvline(truth[quantity], color=INK, lw=1.2, ls="--")
        ax.set(title=title, xlabel="Risk", ylim=(len(found) - 0.5, -0.5))
        percent(ax.xaxis)
    axes[0].set_yticks(range(len(found)), list(found))
    return figure


def sources(simulated: pd.DataFrame, effect: float, titles: Mapping[str, str]) -> Figure:
    figure, axes = style.panels(2, 2, height=4.9, sharex=True, sharey=True)
    looks = {"goodman": ("-", "Goodman's regression"), "logistic": (":", "Logistic regression")}
    for ax, (source, title) in zip(axes.flat, titles.items(), strict=True):
        ax.axhline(effect, color=INK, lw=1.2, ls="--", label="Truth", zorder=3)
        ax.axhline(0, color=MUTED, lw=0.6)
        for method, rows in simulated.loc[source].groupby("method"):
            strength, (dashes, label) = rows.index.get_level_values(-1), looks[str(method)]
            low, high = np.quantile(rows, [0.025, 0.975], axis=1)
            ax.fill_between(strength, low, high, color=AGGREGATE, alpha=0.2, lw=0)
            ax.plot(strength, rows.mean(axis=1), color=AGGREGATE, ls=dashes, label=label)
        ax.set_title(title)
    figure.supxlabel("Strength of the source of bias", fontsize=10.5)
    figure.supylabel("Estimated risk difference", fontsize=10.5)
    style.legend_above(figure, axes[0, 0])
    return figure


def curvature(exposure: np.ndarray, risk: np.ndarray) -> Figure:
    """Both are [person, area]. Each area's means lie above the curve that its people lie on."""
    figure, axes = style.panels(1, 2, height=3.3, sharex=True)
    order = np.argsort(exposure, axis=None)[::100]
    x, y = exposure.ravel()[order], 1000 * risk.ravel()[order]
    means, rates = exposure.mean(0), 1000 * risk.mean(0)
    is_shown = (means.min() - 0.3 < x) & (x < means.max() + 0.3)
    for ax, title in zip(axes, ("Risk", "The same, on a log scale"), strict=True):
        ax.plot(x[is_shown], y[is_shown], color=INDIVIDUAL, label="A person, by exposure")
        ax.plot(means, rates, "o", color=AGGREGATE, label="An area, by mean exposure")
        ax.set(title=title, xlabel="Exposure")
    axes[0].set_ylabel("Cases in 1,000")
    style.log_scale(axes[1], "y", (1, 2, 5))
    style.legend_above(figure, axes[0])
    return figure


def scatter(ax: Axes, areas: Areas, colour: np.ndarray | str = INK) -> None:
    """Rates against shares, larger for more people and fainter for more areas."""
    crowding = min(1, (60 / len(areas)) ** 0.35)
    sizes = crowding * (8 + 70 * np.sqrt(areas.people / areas.people.max()))
    ax.scatter(areas.share, areas.rate, sizes, colour, alpha=0.75 * crowding, lw=0, zorder=3)
    percent(ax.xaxis, ax.yaxis)


def goodman_line(ax: Axes, line: Result, end: float) -> None:
    x = np.array([0, end])
    y = line["risk_unexposed"].estimate + line["risk_difference"].estimate * x
    ax.plot(x, y, color=AGGREGATE, lw=2.5, zorder=4, label="Line through the totals")


def percent(*axes: Axis) -> None:
    for axis in axes:
        axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        axis.set_major_formatter(FuncFormatter(lambda v, _: f"{100 * v:z.6g}%".replace("-", "−")))


def _inside(ax: Axes, people: Population, colour: np.ndarray | str = INK) -> None:
    """A line per area from one group's risk to the other's. It passes through the area's point."""
    ends = [[(0, p0), (1, p1)] for p0, p1 in people.risks]
    faintness = min(0.55, 4 / np.sqrt(len(ends)))
    label = f"The two groups in one {people.unit}"
    ax.add_collection(LineCollection(ends, color=INDIVIDUAL, lw=0.8, alpha=faintness, label=label))
    scatter(ax, people.areas, colour)
    ax.set(xlabel=f"Share {people.exposed}", xlim=(-0.03, 1.06))
