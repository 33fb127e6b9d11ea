"""Maximum likelihood: exact for a normal outcome, as in lme4, and otherwise by quadrature."""

from functools import partial
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from analysis.errors import ConvergenceError, InputError
from analysis.multilevel.approximate import newton
from analysis.multilevel.approximate.covariance import FreeLayout
from analysis.multilevel.approximate.crossed import MANY_CROSSED, Crossed
from analysis.multilevel.approximate.linear import Coefficients, Linear
from analysis.multilevel.approximate.peak import MAX_NODES, PRECISE, Climber
from analysis.multilevel.approximate.posterior import STRIDE, bounded
from analysis.multilevel.approximate.quadrature import Rule
from analysis.multilevel.specification import Draws, Specification
from analysis.progress import Counter

ALLOWED_SHIFT, MAX_SHIFT = 0.01, 0.1  # standard errors: what is aimed for, and what is refused
ALLOWED_ERROR = 0.05  # in the log likelihood


class Maximum(NamedTuple):
    estimate: Draws  # just one
    covariance: ndarray  # of the working beta
    linear: Linear  # the model itself, or the one that matches it at the maximum
    diagnostics: dict[str, float]  # among them the log likelihood


def maximum(
    model: Specification, counter: Counter, nodes: int | None, *, restricted: bool
) -> Maximum:
    if model.family.is_linear:
        return _normal(model, counter, restricted)
    return _generalised(model, counter, nodes)


def _normal(model: Specification, counter: Counter, restricted: bool) -> Maximum:
    """Beta and sigma have closed forms, so the search is over the scales relative to sigma."""
    linear, layout = Linear(model.working), FreeLayout(model)
    freedom = linear.count - restricted * len(model.origin)

    def profile(linear: Linear, terms: slice) -> newton.Batched:
        """The log likelihood, at its best beta and sigma, of a model with only some terms."""

        def of(theta: ndarray) -> ndarray:
            products, log_root = linear.marginal(layout.scales(theta)[terms])
            beta = Coefficients.given(products)
            variance = beta.residual_squares / (freedom * layout.unit**2)
            return restricted * beta.log_volume - log_root - freedom / 2 * np.log(variance)

        safe = partial(bounded, of, layout=layout, numbers=linear.within.size)
        return counter.counting(safe, linear.cost)

    exact = rough = profile(linear, slice(None))
    if isinstance(linear.structure, Crossed) and linear.structure.size > MANY_CROSSED:
        # Each term by itself needs no large factorisation, and peaks near the same place.
        terms = range(len(model.terms))
        rough = partial(
            _sum, [profile(Linear(model.working.terms(k)), slice(k, k + 1)) for k in terms]
        )
    # The likelihood can peak both at zero and away from it, so look along a line first.
    line = np.array([layout.start(sd) for sd in (0.03, 0.1, 0.2, 0.35, 0.6, 1, 2, 5, 30, 1000)])
    top = newton.maximise(rough, line[rough(line).argmax()])
    if rough is not exact:
        top = newton.maximise(exact, top.at, 1e-3)
    scales = layout.scales(top.at[None])
    beta = Coefficients.given(linear.marginal(scales)[0])
    sigma = np.sqrt(beta.residual_squares / freedom)
    constant = restricted * np.linalg.slogdet(model.basis)[1]
    constant -= freedom / 2 * (np.log(2 * np.pi * layout.unit**2) + 1)
    estimate = Draws(beta.at(0), tuple(scale * sigma for scale in scales), sigma)
    diagnostics = {"log_likelihood": float(top.value + constant)}
    return Maximum(estimate, sigma**2 * beta.covariance[0], linear, diagnostics)


def _sum(functions: list[newton.Batched], theta: ndarray) -> ndarray:
    return np.sum([function(theta) for function in functions], axis=0)


def _generalised(model: Specification, counter: Counter, nodes: int | None) -> Maximum:
    layout = FreeLayout(model)
    climber, size = Climber(model, model.working, layout, counter), layout.size
    if nodes and climber.integral.nodes(Rule(nodes)) > MAX_NODES:
        raise InputError(f"{nodes} nodes for each varying column is over {MAX_NODES:,} in all.")
    peak = climber.peak(ALLOWED_SHIFT, 1e-5, nodes)
    if peak.shift > MAX_SHIFT:
        raise ConvergenceError(
            f"The finest quadrature still moves the estimates by {peak.shift:.2f} standard errors. "
            "Use method='nuts', or nodes=1 for Laplace's approximation, as glmer gives."
        )
    curvature, estimate = peak.top.curvature, peak.posterior.unpack(peak.top.at[None])[0]
    own, shared = curvature[size:, size:], curvature[:size, size:]
    # At an SD of zero some directions of theta are flat, hence the pseudo-inverse.
    nuisance = np.linalg.pinv(curvature[:size, :size], rtol=1e-6, hermitian=True)
    root = STRIDE * peak.posterior.root(peak.posterior.centre)[0]
    covariance = root @ np.linalg.solve(own - shared.T @ nuisance @ shared, root.T)
    value = peak.integral.log_likelihood(estimate, peak.rule, PRECISE)[0]
    # Nodes that settle the estimates can still leave the value off by enough to sway a test.
    finer = Rule(2 * peak.rule.first + 5, peak.rule.others + 2)
    if nodes is None and peak.integral.nodes(finer) <= MAX_NODES:
        refined = peak.integral.log_likelihood(estimate, finer, PRECISE)[0]
        value = refined if abs(refined - value) > ALLOWED_ERROR else value
    if not model.family.parameter:
        value += model.family.constant(model.rows, estimate.sigma).sum()
    diagnostics = {"log_likelihood": float(value), "quadrature_nodes": peak.rule.first}
    return Maximum(estimate, covariance, peak.linear, diagnostics)
