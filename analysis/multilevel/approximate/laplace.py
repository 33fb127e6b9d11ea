"""Nested Laplace: integrate the effects out, then integrate over what is left.

For a normal outcome the inner integral is exact, and with one variance between groups the outer
one is a grid. For any other, the inner integral is Laplace's, refined by quadrature until refining
it further no longer moves the posterior.
"""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy import ndarray
from scipy.special import softmax

from analysis import priors
from analysis.errors import ConvergenceError
from analysis.multilevel.approximate import importance, newton
from analysis.multilevel.approximate.covariance import Layout
from analysis.multilevel.approximate.linear import Linear, Uncertainty
from analysis.multilevel.approximate.peak import Climber, Peak
from analysis.multilevel.approximate.posterior import Joint, Marginal
from analysis.multilevel.approximate.quadrature import Rule
from analysis.multilevel.approximate.transport import Transport, normal_axes
from analysis.multilevel.specification import Draws, Specification
from analysis.progress import Counter

MAX_SHIFT = 0.04  # posterior SDs
ROUGH = 0.5  # the shift allowed in a fit that only guides NUTS, or gives a mode
COSTLY = 30_000  # numbers read for a point, past which a pilot may excuse the weights
SIMULATIONS, MAX_TREND = 100, 0.6  # for crossed terms: the second in posterior SDs


class Approximation(NamedTuple):
    """A posterior, its shape at the mode, and the linear model that matches it there."""

    posterior: Marginal | Joint
    mode: newton.Expansion
    linear: Linear
    peak: Peak | None = None  # unless the outcome is normal

    @property
    def centre(self) -> Draws:
        if isinstance(self.posterior, Joint):
            return self.posterior.unpack(self.mode.at[None])[0]
        theta = self.mode.at[None]
        return self.posterior.layout.draws(theta, self.posterior.integrate(theta)[1].at(0))


class Grid(NamedTuple):
    """Even in coordinates whose sinh is standard, so it is fine at the peak and reaches far."""

    mapping: Transport
    cells: ndarray
    step: ndarray
    log_weights: ndarray

    def theta(self, cells: ndarray) -> ndarray:
        return self.mapping(np.sinh(cells))[0]


def approximate(
    model: Specification, counter: Counter, allowed: float = MAX_SHIFT
) -> Approximation:
    if not model.family.is_linear:
        peak = Climber(model, model.working, Layout(model), counter).peak(allowed, 1e-2)
        return Approximation(peak.posterior, peak.top, peak.linear, peak)
    linear = Linear(model.working)
    marginal = Marginal(Layout(model), linear, model.penalty)
    return Approximation(marginal, marginal.mode(counter), linear)


def sample(
    model: Specification,
    found: Approximation,
    draws: int,
    rng: np.random.Generator,
    counter: Counter,
) -> tuple[Draws, dict[str, float]]:
    posterior, mode = found.posterior, found.mode
    diagnostics: dict[str, float] = {}
    if found.peak:
        posterior, diagnostics = _checked(found.peak, rng, counter)
    elif posterior.cost > COSTLY or isinstance(model.prior.coefficients, priors.StudentT):
        posterior, mode, *_ = with_coefficients(model, found, counter)
    elif isinstance(posterior, Marginal) and len(mode.at) == 2:
        cover = grid(posterior, mode, (96, 64))
        cells = cover.cells[importance.resample(cover.log_weights, draws, rng)]
        theta = cover.theta(cells + cover.step * rng.uniform(-0.5, 0.5, cells.shape))
        return posterior.draws(theta, rng), {"effective_draws": draws}
    points = weighted_points(posterior, mode, draws, rng, counter)
    diagnostics["effective_draws"] = points.effective
    if np.isfinite(points.pareto_k):
        diagnostics["pareto_k"] = points.pareto_k
    return posterior.draws(points.points, rng), diagnostics


def grid(posterior: Marginal, mode: newton.Expansion, shape: tuple[int, int]) -> Grid:
    mapping = Transport(posterior.log_density, mode)
    for reach in (3.0, 4.0, 5.0):
        axes = [np.linspace(-reach, reach, int(size * reach / 3)) for size in shape]
        cells = np.stack(np.meshgrid(*axes, indexing="ij"), -1).reshape(-1, 2)
        theta, log_jacobian = mapping(np.sinh(cells))
        log_weights = posterior.log_density(theta) + log_jacobian + np.log(np.cosh(cells)).sum(1)
        if softmax(log_weights)[np.abs(cells).max(1) == reach].sum() < 1e-5:
            return Grid(mapping, cells, np.array([axis[1] - axis[0] for axis in axes]), log_weights)
    raise ConvergenceError("The posterior does not fall off in its tails. Use a tighter prior.")


def weighted_points(
    posterior: Marginal | Joint,
    mode: newton.Expansion,
    draws: int,
    rng: np.random.Generator,
    counter: Counter,
) -> importance.Sample:
    log_density, size = counter.counting(posterior.log_density, posterior.cost), len(mode.at)
    mapping = Transport(log_density, mode)

    def standardised(standard: ndarray) -> ndarray:
        points, log_jacobian = mapping(standard)
        return log_density(points) + log_jacobian

    found = None
    if posterior.cost > COSTLY:
        found = importance.sample_unweighted(standardised, size, posterior.layout.size, draws, rng)
    found = found or importance.sample(standardised, size, draws, rng)
    return found._replace(points=mapping(found.points)[0])


def with_coefficients(
    model: Specification, found: Approximation, counter: Counter
) -> Approximation:
    """The same with beta among its points, so that drawing it takes no factorisation."""
    if isinstance(found.posterior, Joint):
        return found
    linear, layout, centre = found.linear, found.posterior.layout, found.centre

    def log_likelihood(points: Draws) -> ndarray:
        products, log_root = linear.marginal(points.relative)
        mix = np.column_stack([points.beta, -np.ones(len(points.beta))]) / points.sigma[:, None]
        squares = np.einsum("pi,pij,pj->p", mix, products, mix)
        return -log_root - linear.count * np.log(points.sigma / layout.unit) - squares / 2

    uncertainty = Uncertainty.near(linear, centre.relative, model.penalty * centre.sigma**2)
    joint = Joint(model, layout, log_likelihood, linear.cost, centre, uncertainty)
    log_density = counter.counting(joint.log_density, joint.cost)
    start = np.append(found.mode.at, 0 * centre.beta)
    return Approximation(joint, newton.maximise(log_density, start, 1e-2, layout.size), linear)


def _checked(peak: Peak, rng: np.random.Generator, counter: Counter) -> tuple[Joint, dict]:
    """The posterior at the least cost that is accurate enough, or a refusal.

    What Laplace's method misses in the terms after the first varies little over a posterior, so
    its trend is measured at a few points and added to all.
    """
    integral, rule, shift = peak.integral, peak.rule, peak.shift
    posterior, rough = _with_rule(peak, rule), Rule(rule.first)
    if not integral.is_nested:
        rule = rule._replace(simulations=SIMULATIONS)
    if rule != rough and shift < 2 * MAX_SHIFT:
        tilt, trend, left = _trend(peak, rough, rule, rng, counter)
        if not integral.is_nested and trend > MAX_TREND:  # it is only the next term of a series
            left = trend
        if left < MAX_SHIFT or not integral.is_nested:
            posterior, shift = replace(_with_rule(peak, rough), tilt=tilt), np.hypot(shift, left)
    if not shift < 2 * MAX_SHIFT:
        raise ConvergenceError(
            "The Laplace approximation is too poor for these data: a finer integration over the "
            f"groups moves the posterior by {shift:.2f} SDs. Use method='nuts'."
        )
    return posterior, {"quadrature_nodes": rule.first, "quadrature_shift": float(shift)}


def _with_rule(peak: Peak, rule: Rule) -> Joint:
    tolerance = peak.integral.tolerance(rule)
    log_likelihood = partial(peak.integral.log_likelihood, rule=rule, tolerance=tolerance)
    return replace(peak.posterior, log_likelihood=log_likelihood, cost=peak.integral.cost(rule))


def _trend(
    peak: Peak, rough: Rule, fine: Rule, rng: np.random.Generator, counter: Counter
) -> tuple[newton.Batched, float, float]:
    """The linear part of the gap between two rules, its SD, and the SD of what it leaves."""
    axes, at = normal_axes(peak.top.curvature), peak.top.at
    half = rng.standard_normal((4 + len(at), len(at)))
    standard = np.vstack([half, -half])

    def gap(points: ndarray) -> ndarray:
        of = partial(peak.integral.log_likelihood, peak.posterior.unpack(points)[0], tolerance=1e-8)
        return of(fine) - of(rough)

    gaps = counter.counting(gap, peak.integral.cost(fine))(at + standard @ axes)
    slopes, squares = np.linalg.lstsq(standard, gaps - gaps.mean())[:2]
    to_standard = np.linalg.inv(axes)

    def tilt(points: ndarray) -> ndarray:
        return ((points - at) @ to_standard).clip(-3, 3) @ slopes

    spare = len(standard) - len(at) - 1
    return tilt, float(np.linalg.norm(slopes)), float(np.sqrt(squares.sum() / spare))
