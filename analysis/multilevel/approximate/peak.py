"""The peak of a non-normal model's likelihood or posterior, with as many nodes as it needs."""

from contextlib import suppress
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from analysis.errors import ConvergenceError
from analysis.multilevel.approximate import newton
from analysis.multilevel.approximate.covariance import FreeLayout, Layout
from analysis.multilevel.approximate.linear import Coefficients, Linear, Uncertainty
from analysis.multilevel.approximate.modes import Mode, joint_mode
from analysis.multilevel.approximate.posterior import STRIDE, Joint
from analysis.multilevel.approximate.quadrature import Integral, Rule
from analysis.multilevel.approximate.transport import normal_axes
from analysis.multilevel.rows import Rows
from analysis.multilevel.specification import Draws, Specification
from analysis.progress import Counter

NODES = (1, 3, 5, 7, 11, 15, 21, 31, 45, 65, 101)
MAX_NODES = 4000  # in all terms together
PROBES = 6  # pairs of points at which two rules are compared
# Their SDs from the peak. A maximum depends only on the slope there, and a posterior on its tails.
NEAR, WIDER = 0.3, 1.5
PRECISE = 1e-16  # a tolerance for the effects at which finite differences are smooth
# Past these, the linear model stands in for the coefficients' curvature with each other: while
# climbing, and at the peak too.
FEW_COEFFICIENTS, MANY_COEFFICIENTS = 4, 24
MANY_ROWS, ONE_IN, FEWEST_GROUPS = 200_000, 16, 20  # for a rehearsal on some of the groups


class Peak(NamedTuple):
    posterior: Joint
    top: newton.Expansion
    linear: Linear  # the model that matches this one at its peak
    integral: Integral
    rule: Rule
    shift: float  # how many SDs a finer rule would move any estimate, at most


class Climber:
    """`rows` are the model's working rows, or those of some of its groups."""

    theta: ndarray  # with beta, the highest point so far
    beta: ndarray

    def __init__(self, model: Specification, rows: Rows, layout: Layout, counter: Counter) -> None:
        self.model, self.rows, self.layout, self.counter = model, rows, layout, counter
        self.penalty = model.penalty + 1e-10 * np.eye(len(model.penalty))
        self.integral = Integral(rows, model.family)

    def peak(self, allowed: float, tolerance: float, nodes: int | None = None) -> Peak:
        """`allowed` is the largest shift, unless the `nodes` are given."""
        if rehearsed := self._rehearse(allowed, nodes):
            tolerance *= 100  # so many groups make a parabola, and a longer last step lands true
        rule, size = rehearsed or self._start_afresh(nodes), self.layout.size
        coupled = size if self.beta.size > FEW_COEFFICIENTS else None
        posterior = self._around(rule)
        top = newton.expand(self._density(posterior), self._start, coupled)
        # Laplace's own peak can be far from the true one, so the nodes are chosen on the way.
        for turn in range(len(NODES)):
            finer, shift = (rule, 0.0) if nodes else self._refine(posterior, top, rule, allowed)
            if turn or finer != rule:
                posterior = self._around(rule := finer)
                top = newton.expand(self._density(posterior), self._start, coupled)
            top = newton.climb(self._density(posterior), top, tolerance, coupled)
            moved, before = np.abs(top.at - self._start), self.beta
            self.theta, self.beta = top.at[:size], posterior.unpack(top.at[None])[0].beta
            # On large data many standard errors can be too little to change the rows' weights.
            in_rows = np.sqrt(np.mean((self.rows.x @ (self.beta - before)[0]) ** 2))
            is_slight = in_rows < 0.1 and self.beta.size <= MANY_COEFFICIENTS
            if (STRIDE * moved[size:].max() < 2 or is_slight) and moved[:size].max() < 0.1:
                break
        if FEW_COEFFICIENTS < self.beta.size <= MANY_COEFFICIENTS:
            top = newton.expand(self._density(posterior), top.at)
        return Peak(posterior, top, self._linearised(rule), self.integral, rule, shift)

    @property
    def _start(self) -> ndarray:
        return np.append(self.theta, np.zeros(self.beta.size))

    @property
    def _point(self) -> Draws:
        return self.layout.draws(self.theta[None], self.beta)

    def _density(self, posterior: Joint) -> newton.Batched:
        return self.counter.counting(posterior.log_density, posterior.cost)

    def _rehearse(self, allowed: float, nodes: int | None) -> Rule | None:
        """Start from the peak of some of the groups, if there are many. It is a few SDs away."""
        has_enough = len(self.rows.classes[-1]) >= ONE_IN * FEWEST_GROUPS
        if not (self.integral.is_nested and has_enough and len(self.rows.y) > MANY_ROWS):
            return None
        some = self.rows.take(np.flatnonzero(self.rows.groups[-1] % ONE_IN == 0)).renumbered()
        smaller = Climber(self.model, some, self.layout, self.counter)
        with suppress(ConvergenceError, np.linalg.LinAlgError):
            peak = smaller.peak(allowed / ONE_IN**0.5, 0.1, nodes)
            # These groups may say nothing of a rare category.
            if np.abs(peak.posterior.root(smaller._point)).max() < 1 and peak.shift < allowed:
                self.theta, self.beta = smaller.theta, smaller.beta
                return Rule(peak.rule.first)
        return None

    def _start_afresh(self, nodes: int | None) -> Rule:
        self.theta = self.layout.start()
        for _ in range(2):
            self._fit_linear_model(Linear(self._joint_mode().linearised(self.rows)))
        self.beta = self._joint_mode().beta
        return Rule(nodes or 1)

    def _joint_mode(self) -> Mode:
        at, integral = self.layout.draws(self.theta[None], np.empty(0)), self.integral
        mode = joint_mode(integral.structure, integral.family, at, self.penalty, 1e-2, integral.eta)
        integral.eta = mode.eta[0]
        return mode

    def _fit_linear_model(self, linear: Linear) -> None:
        """A step of penalised quasi-likelihood, which costs little and gives a fair start."""

        def log_density(theta: ndarray) -> ndarray:
            products, log_root = linear.marginal(self.layout.scales(theta))
            beta = Coefficients.given(products + self.penalty)
            # Its SDs are too small for sparse data, so they are held near where they were.
            held = self.layout.log_prior(theta) - ((theta - self.theta) ** 2).sum(1)
            return beta.log_volume - log_root - beta.residual_squares / 2 + held

        counted = self.counter.counting(log_density, linear.cost)
        self.theta = newton.maximise(counted, self.theta, 0.1).at

    def _linearised(self, rule: Rule) -> Linear:
        return Linear(self.integral.recentre(self._point, rule))

    def _around(self, rule: Rule) -> Joint:
        uncertainty = Uncertainty.near(self._linearised(rule), self._point.scales, self.penalty)
        likelihood = partial(self.integral.log_likelihood, rule=rule, tolerance=PRECISE)
        cost = self.integral.cost(rule)
        return Joint(self.model, self.layout, likelihood, cost, self._point, uncertainty)

    def _refine(
        self, posterior: Joint, top: newton.Expansion, rule: Rule, allowed: float
    ) -> tuple[Rule, float]:
        """The fewest nodes past which the estimates stay put, and the shift that is left.

        The SD of the change in the log density bounds how many SDs any mean can move.
        """
        # Orthogonal directions, scaled so that every coordinate has its share.
        half = np.linalg.qr(np.random.default_rng(0).standard_normal((len(top.at), PROBES)))[0].T
        reach = NEAR if isinstance(self.layout, FreeLayout) else WIDER
        half *= reach / np.sqrt((half**2).mean(0))
        probes = top.at + (np.vstack([half, -half]) @ normal_axes(top.curvature)).clip(-3, 3)

        @cache
        def at_probes(rule: Rule) -> ndarray:
            def of(points: ndarray) -> ndarray:
                tolerance = self.integral.tolerance(rule) / 100
                return self.integral.log_likelihood(posterior.unpack(points)[0], rule, tolerance)

            with np.errstate(all="ignore"):
                return self.counter.counting(of, self.integral.cost(rule))(probes)

        def change(rough: Rule, fine: Rule) -> float:
            gaps = at_probes(fine) - at_probes(rough)
            return gaps[np.isfinite(gaps)].std() / reach if np.isfinite(gaps).any() else np.inf

        total, has_others = 0.0, self.integral.is_nested and len(self.model.terms) > 1
        for field in ("first", "others")[: 1 + has_others]:
            ladder = [rule._replace(**{field: n}) for n in NODES if n >= getattr(rule, field)]
            ladder = [each for each in ladder if self.integral.nodes(each) <= MAX_NODES]
            shift = np.inf
            for k, rule in enumerate(ladder[:-1]):
                shift = change(rule, ladder[k + 1])
                if allowed / 5 < shift < allowed:  # two neighbouring rules can agree by chance
                    shift = max(shift, change(rule, ladder[min(k + 2, len(ladder) - 1)]))
                if shift < allowed:
                    break
            total += shift
        return rule, float(total)
