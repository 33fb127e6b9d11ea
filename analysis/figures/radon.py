"""Figures for `radon`. Models work in log radon; a logarithmic axis shows pCi/L."""

import numpy as np
import pandas as pd
from matplotlib.ticker import MaxNLocator, PercentFormatter

from analysis.figures import style
from analysis.figures.style import INK, PARTIAL, POOLING, Figure

RADON = "Radon (pCi/L)"
PAPERS_COUNTIES = (
    "Lac qui Parle", "Aitkin", "Koochiching", "Douglas", "Clay", "Stearns", "Ramsey", "St. Louis",
)  # fmt: skip


def eight_counties(sizes: pd.Series, state: str) -> list[str]:
    """Those of the paper's Figure 1 in Minnesota; elsewhere, eight that span the sample sizes."""
    chosen: list[str] = list(PAPERS_COUNTIES) if state == "MN" else []
    for target in np.geomspace(max(2, sizes.min()), sizes.max(), 8 - len(chosen)):
        chosen.append(np.log(sizes.drop(chosen) / target).abs().idxmin())
    return list(sizes[chosen].sort_values(kind="stable").index)


def pooling_lines(
    homes: pd.DataFrame, counties: pd.DataFrame, complete: pd.Series, within: float, slope: float
) -> Figure:
    """The paper's Figure 1, for the rows of `counties`. The slopes are unpooled, then pooled."""
    figure, axes = style.panels(2, 4, height=4.7, sharex=True, sharey=True)
    x = np.array([-0.15, 1.15])
    for ax, (name, county) in zip(axes.flat, counties.iterrows(), strict=True):
        own = homes[homes.county == name]
        shifted = own.basement + style.jitter(len(own), 0.1)
        ax.plot(shifted, np.exp(own.log_radon), "o", color=INK, ms=3, alpha=0.45, mew=0)
        ax.plot(x, np.exp(complete.Intercept + complete.basement * x), **POOLING["complete"])
        ax.plot(x, np.exp(county.unpooled + within * x), **POOLING["none"])
        ax.plot(x, np.exp(county.pooled + slope * x), **POOLING["partial"])
        ax.set_title(f"{name}\n{len(own)} home{'s' * (len(own) > 1)}", fontsize=9.5)
        ax.set_xticks([0, 1], ["No", "Yes"])
    style.log_scale(axes[0, 0], "y", (1,))
    figure.supxlabel("Measured in a basement", fontsize=10.5)
    figure.supylabel(RADON, fontsize=10.5)
    style.legend_above(figure, axes[0, 0])
    return figure


def uranium_line(counties: pd.DataFrame, gamma0: np.ndarray, gamma1: np.ndarray) -> Figure:
    """The paper's Figure 2."""
    figure, ax = style.panels()
    u = np.linspace(counties.log_uranium.min(), counties.log_uranium.max(), 40)
    lines = gamma0[:, None] + gamma1[:, None] * u
    ax.fill_between(u, *np.quantile(lines, [0.025, 0.975], axis=0), color=style.FAINT, lw=0)
    ax.plot(u, lines.mean(0), color=INK, lw=1.2)
    ax.errorbar(
        counties.log_uranium,
        counties.pooled,
        counties.pooled_se,
        fmt="o",
        color=PARTIAL,
        ms=3.5,
        lw=0.7,
    )
    ax.set(xlabel="County soil uranium (log ppm)", ylabel="County intercept (log pCi/L)")
    return figure


def shrinkage(counties: pd.DataFrame, named: str) -> Figure:
    figure, axes = style.panels(1, 2, sharex=True, sharey=True)
    sizes = counties.homes * np.exp(style.jitter(len(counties), 0.08))
    for ax, column, pooling in zip(axes, ("unpooled", "pooled"), ("none", "partial"), strict=True):
        colour, estimate = POOLING[pooling]["color"], counties[column]
        ax.errorbar(sizes, estimate, counties[f"{column}_se"], fmt="o", color=colour, ms=3, lw=0.6)
        at = (sizes[named], estimate[named])
        ax.plot(*at, "o", ms=9, mfc="none", color=INK)
        label = {"boxstyle": "round,pad=0.15", "fc": "white", "ec": "none", "alpha": 0.85}
        ax.annotate(named, at, (8, 6), textcoords="offset points", fontsize=9.5, bbox=label)
        ax.set(title=POOLING[pooling]["label"], xlabel="Homes measured in the county")
    axes[0].set_ylabel("County intercept (log pCi/L)")
    style.log_scale(axes[0], "x")
    return figure


def own_weight(sizes: pd.Series, variance_ratio: np.ndarray) -> Figure:
    figure, ax = style.panels(height=2.9)
    n = np.geomspace(1, 1.3 * sizes.max(), 60)
    low, middle, high = np.quantile(n / (n + variance_ratio[:, None]), [0.05, 0.5, 0.95], axis=0)
    ax.fill_between(n, low, high, color=PARTIAL, alpha=0.15, lw=0)
    ax.plot(n, middle, color=PARTIAL)
    ticks = sizes * np.exp(style.jitter(len(sizes), 0.05))
    ax.plot(ticks, np.full(len(ticks), 0.025), "|", color=INK, ms=7, alpha=0.5)
    ax.set(xlabel="Homes measured in the county", ylabel="Weight on its own homes", ylim=(0, 1))
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    style.log_scale(ax, "x")
    return figure


def predictive_checks(observed: pd.Series, replicated: pd.DataFrame) -> Figure:
    rows = -(-len(observed) // 2)
    figure, axes = style.panels(rows, 2, height=0.3 + 1.7 * rows, squeeze=False)
    for ax, name in zip(axes.flat, replicated, strict=False):
        ax.hist(replicated[name], 20, color=PARTIAL, alpha=0.5, label="Simulated surveys")
        ax.axvline(observed[name], color=INK, label="The real survey")
        ax.set(xlabel=name, yticks=[])
        ax.spines.left.set_visible(False)
        ax.xaxis.set_major_locator(MaxNLocator(5))
    style.legend_above(figure, axes[0, 0])
    return figure
