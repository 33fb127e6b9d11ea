"""Figures of priors on the state effects, and of what they do to the posterior."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.ticker import FuncFormatter, PercentFormatter
from scipy import stats
from scipy.special import expit, logit

from analysis.figures import interactive, style
from analysis.figures.style import FAINT, INK, MUTED, PARTIAL, Figure
from analysis.priors import Gamma

SD = "SD between states, σ"
ODDS_LABEL, SD_LABEL = "A state's odds ÷ the median state's", "SD between states (log odds)"
ODDS = (1.2, 1.5, 2, 3, 5, 10, 20, 50, 100)  # the slider's stops
COVERAGES = (0.5, 0.8, 0.9, 0.95, 0.99)
ODDS_AXIS = np.geomspace(1e-3, 1e3, 161)
SD_AXIS = np.geomspace(1e-3, 1e2, 101)


def two_faces(variance: stats.rv_continuous) -> Figure:
    """A vague prior on the variance, from afar and from close by."""
    figure, (far, near) = style.panels(1, 2, height=2.9)
    sd = np.geomspace(0.01, 10_000, 300)
    far.plot(sd, variance.cdf(sd**2), color=INK)
    first = np.sqrt(variance.ppf(0.01))
    far.plot([sd[0], first, first], [0.01, 0.01, 0], color=MUTED, lw=1, ls="--")
    far.set(title="Hardly any of it is in sight", xlabel=SD, ylabel="Chance of a smaller σ")
    far.set(xlim=sd[[0, -1]], ylim=(0, 0.03), yticks=[0, 0.01, 0.02, 0.03])
    far.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    style.log_scale(far, "x", (1,))
    far.set_xticks([0.01, 1, 100, 10_000])
    sd = np.linspace(0.002, 1, 500)
    density = 2 * sd * variance.pdf(sd**2)
    near.fill_between(sd, density, color=FAINT)
    near.plot(sd, density, color=INK)
    near.set(title="What is in sight is not flat", xlabel=SD, ylabel="Prior density")
    near.set(xlim=(0, 1), ylim=(0, None))
    return figure


def residual_odds(effects: np.ndarray, exact: stats.rv_continuous, odds: float) -> Figure:
    figure, ax = style.panels(height=2.9)
    edges = np.linspace(-1.5, 1.5, 121) * np.log(odds)
    shares = np.histogram(effects, edges)[0] / len(effects)
    ax.stairs(shares, np.exp(edges), fill=True, color=PARTIAL, alpha=0.4, label="Simulated")
    middles = np.exp((edges[1:] + edges[:-1]) / 2)
    ax.plot(middles, np.diff(exact.cdf(edges)), color=INK, lw=1.2, label="Derived")
    ax.axvline(odds, color=MUTED, lw=1, ls="--", label="The chosen range")
    ax.axvline(1 / odds, color=MUTED, lw=1, ls="--")
    ax.set(xlabel="A state's odds, relative to the median state's", ylabel="Share of states")
    ax.yaxis.set_major_formatter(FuncFormatter(lambda share, _: f"{100 * share:g}%"))
    style.log_scale(ax, "x")
    ax.set_xticks([1 / odds, 1, odds], [f"1/{odds:g}", "1", f"{odds:g}"])
    style.legend_above(figure, ax)
    return figure


def implied(prior: Gamma, odds: np.ndarray, sds: np.ndarray) -> tuple[np.ndarray, ...]:
    """The densities of log odds and of log SD, and the SD's 2.5%, 50% and 97.5% points."""
    variance = stats.invgamma(prior.shape, scale=prior.rate)
    return (
        stats.t.pdf(np.log(odds), 2 * prior.shape, scale=np.sqrt(prior.rate / prior.shape)),
        2 * sds**2 * variance.pdf(sds**2),
        np.sqrt(variance.ppf([0.025, 0.5, 0.975])),
    )


def odds_slider(odds: float, coverage: float) -> interactive.Embedded:
    """Set a range of odds and its coverage; see the prior. It starts at the values given."""
    ranges, coverages = sorted({*ODDS, odds}), sorted({*COVERAGES, coverage})

    def view(limit: float, chance: float) -> dict[str, object]:
        prior = Gamma.from_odds(limit, chance)
        *curves, quantiles = implied(prior, ODDS_AXIS, SD_AXIS)
        low, middle, high = quantiles
        return {
            "curves": [
                np.round(100 * curve / curve.max()).astype(int).tolist() for curve in curves
            ],
            "bands": [[round(1 / limit, 4), limit], quantiles[::2].round(5).tolist()],
            "text": (
                f"The prior on the precision is Gamma({prior.shape:g}, {prior.rate:.3g}). The SD "
                f"has median {middle:.3g}, and is between {low:.3g} and {high:.3g} with "
                "probability 95%."
            ),
        }

    data = {
        "ranges": [f"1/{limit:g} to {limit:g}" for limit in ranges],
        "coverages": [f"{100 * chance:g}%" for chance in coverages],
        "start": [ranges.index(odds), coverages.index(coverage)],
        "views": [[view(limit, chance) for chance in coverages] for limit in ranges],
        "axes": [[ODDS_LABEL, *ODDS_AXIS[[0, -1]]], [SD_LABEL, *SD_AXIS[[0, -1]]]],
    }
    return interactive.embed("odds", "Set a range of odds", data)


def odds_priors(odds: float, coverage: float) -> Figure:
    """The prior from this range of odds, beside those from a narrower and a wider one."""
    figure, axes = style.panels(1, 2, height=3.1)
    looks = ((0.5, MUTED, "--"), (1, PARTIAL, "-"), (2, INK, ":"))
    grids = np.geomspace(1 / 20, 20, 801), np.geomspace(1e-3, 1e2, 401)
    for power, colour, dashes in looks:
        limit = float(f"{odds**power:.3g}")
        curves = implied(Gamma.from_odds(limit, coverage), *grids)[:2]
        label = f"Odds 1/{limit:g} to {limit:g}"
        for ax, x, curve in zip(axes, grids, curves, strict=True):
            ax.plot(x, curve, color=colour, ls=dashes, label=label)
    for ax, label in zip(axes, (ODDS_LABEL, SD_LABEL), strict=True):
        ax.set(xlabel=label, ylabel="Density of the logarithm", ylim=(0, None))
        style.log_scale(ax, "x", (1,))
    style.legend_above(figure, axes[0])
    return figure


def correlations(draws: Mapping[str, pd.DataFrame], shown: int = 2500) -> Figure:
    """For each of two priors, its draws of an `sd` and a `correlation`."""
    figure, axes = style.panels(1, 2, height=3.1, sharex=True, sharey=True)
    for ax, colour, (name, each) in zip(axes, (PARTIAL, INK), draws.items(), strict=True):
        points = each.sd[:shown], each.correlation[:shown]
        ax.plot(*points, "o", color=colour, ms=2.2, alpha=0.35, mew=0)
        ax.set(title=name, xlabel="SD of the first group, σ₁", xlim=(0.005, 200))
    axes[0].set(ylabel="Correlation with the second", yticks=[-1, -0.5, 0, 0.5, 1])
    style.log_scale(axes[0], "x", (1,))
    return figure


def countries(effects: Mapping[str, np.ndarray], real_rates: np.ndarray) -> Figure:
    """Each prior's imaginary countries, of shape (countries, states), beneath the real one."""
    figure, axes = style.panels(1, len(effects), height=4.2, sharex=True, sharey=True)
    typical, offsets = logit(np.median(real_rates)), style.jitter(len(real_rates), 0.25)
    for ax, (name, drawn) in zip(axes, effects.items(), strict=True):
        ax.axhspan(-1.2, 0.2, color=FAINT, lw=0)
        ax.plot(real_rates, offsets - 0.5, "o", color=INK, ms=2.5, alpha=0.6, mew=0)
        for row, country in enumerate(drawn[np.argsort(np.abs(drawn).mean(1))], 1):
            rates = expit(typical + country)
            ax.plot(rates, row + offsets, "o", color=PARTIAL, ms=2.5, alpha=0.6, mew=0)
        ax.set(title=name, xlim=(-0.06, 1.06), xticks=[0, 0.5, 1], ylim=(len(drawn) + 1, -1.2))
        ax.tick_params(axis="y", length=0)
    axes[0].set_yticks([-0.5, len(drawn) / 2], ["1930", "Imagined"])
    axes[0].xaxis.set_major_formatter(PercentFormatter(1))
    figure.supxlabel("Share of a state's people who are illiterate", fontsize=10.5)
    return figure


def intervals(draws: pd.DataFrame) -> Figure:
    """Medians and 95% intervals, from draws indexed by the number of states and the prior."""
    sizes, names = draws.index.unique("states"), draws.index.unique("prior")
    figure, axes = style.panels(len(sizes), 2, height=1.7 * len(sizes), sharex="col", sharey=True)
    ends = draws.groupby(["states", "prior"])[["sigma1", "gamma1"]].quantile([0.025, 0.5, 0.975])
    for pair, size in zip(axes, sizes, strict=True):
        pair[0].set_title(f"{size} states")
        for ax, column in zip(pair, ends, strict=True):
            for row, name in enumerate(names):
                low, middle, high = ends[column][size, name]
                colour = INK if row else PARTIAL
                ax.plot([low, high], [row, row], color=colour, lw=1.4)
                ax.plot(middle, row, "o", color=colour)
        pair[1].axvline(0, color=MUTED, lw=1, ls="--", zorder=0)
    axes[0, 0].set_yticks(range(len(names)), names)
    axes[0, 0].set(ylim=(len(names) - 0.4, -0.6), xlim=(0, None))
    axes[-1, 0].set_xlabel("SD between states, σ₁")
    axes[-1, 1].set_xlabel("Jim Crow log odds ratio, γ₁")
    return figure


def disagreement(ratios: pd.DataFrame) -> Figure:
    figure, ax = style.panels(height=3.0)
    lines = {
        "upper": (PARTIAL, "-", "Upper end of the 95% interval"),
        "middle": (INK, "--", "Median"),
    }
    for column, (colour, dashes, label) in lines.items():
        excess = (ratios[column] - 1).groupby("states").quantile([0.1, 0.5, 0.9]).unstack()
        ax.fill_between(excess.index, excess[0.1], excess[0.9], color=colour, alpha=0.15, lw=0)
        ax.plot(excess[0.5], color=colour, ls=dashes, label=label)
    ax.set(xlabel="States in the analysis", ylabel="Largest answer above smallest", ylim=(0, None))
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    style.log_scale(ax, "x")
    ax.set_xticks([5, 7, 10, 15, 20, 30, excess.index.max()])
    ax.legend()
    return figure
