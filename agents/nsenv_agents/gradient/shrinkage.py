"""Shrinking a baseline's play towards the center, as far as that would have paid so far."""

from __future__ import annotations

import math

import numpy as np

from nsenv.agent.facts import Facts
from nsenv.agent.state import AgentState
from nsenv.jit import OutMatrix, OutVector, Vector, copy, inline, kernel
from nsenv.jit.hints import expect_short_loops
from nsenv.problems.movement import Movement, movement_cost
from nsenv_agents.gradient.scaled import stated_smoothness
from nsenv_agents.scales import tamed

_TRUST = 3.0  # the prior odds of s = 1 against s = 0
_LEAST_ERROR, _WIDEST_ERROR = 1e-9, 0.4  # a normal density so wide already covers [0, 1]
_NEARLY_WHOLE = 0.9  # s is scaled so that this counts as 1, and a good agent is left alone
# After its opening rounds s changes slowly, so it is worked out less often. Each time that it comes
# to 1 the next rounds are skipped, which keeps a good agent nearly as fast as it is alone.
_OPENING, _EVERY, _MOST_SKIPPED = 64, 8, 200


class Shrinkage(AgentState):
    """Plays y = c + s(x − c), for the center c, the inner agent's point x and a learned s ≤ 1.

    Where the minimizer outruns the feedback, following it costs more than standing still. Each
    gradient g at y gives a model of its round's loss, with the curvature κ that the facts suggest:

        ℓ(z) = gᵀ(z − y) + κ/2 ‖z − y‖²

    The inner agent gets ℓ's gradient at x, so on a round bowl it runs just as it would alone. s is
    the mean of 0, 1, and the share with the least sum of ℓ and the movement cost, weighted by how
    likely each is to be the best.
    """

    inner: AgentState  # shares the array `x`, which holds its point only while it moves
    curvature: float  # κ
    movement: Movement
    rate: float  # at which s follows its estimate, since changing it is a move too
    share: float  # s
    weighed: int  # rounds
    to_skip: int
    # A constant share s would so far have cost stiffness · s²/2 − pull · s more than the center.
    stiffness: float
    pull: float
    pull_variance: float
    # Rings over the rounds whose feedback is still to come, and the one before them.
    points: OutMatrix  # x
    shares: OutVector
    newest: int
    recorded: int  # rounds in a row
    gradient: OutVector  # for the inner agent

    @kernel
    def start(self) -> None:
        self.inner.start()
        self.share, self.weighed, self.to_skip, self.recorded = 1.0, 0, 0, 2
        self.stiffness = self.pull = self.pull_variance = 0.0
        for k in range(len(self.points)):
            self.newest = k
            _play(self)

    @kernel
    def start_here(self) -> None:
        _restore(self)
        self.inner.start_here()
        _play(self)

    @kernel
    def update(self, gradient: Vector) -> None:
        if self.to_skip:
            self.to_skip -= 1
            self.inner.update(gradient)
        else:
            self.update_shrunk(gradient)

    @kernel
    def update_shrunk(self, gradient: Vector) -> None:
        expect_short_loops()
        _restore(self)
        oldest = _next_place(self, self.newest)
        is_weighed = self.recorded >= len(self.points) and _weigh(self, gradient, oldest)
        self.inner.update(self.gradient if is_weighed else gradient)
        if is_weighed and (self.weighed < _OPENING or self.weighed % _EVERY == 0):
            error = max(math.sqrt(self.pull_variance) / self.stiffness, _LEAST_ERROR)
            likely = _likely_share(self.pull / self.stiffness, error) / _NEARLY_WHOLE
            self.share = min(self.share + self.rate * (likely - self.share), 1.0)
            if self.share == 1 and self.weighed >= _OPENING:
                self.to_skip, self.recorded = min(self.weighed // 3, _MOST_SKIPPED), 0
                return
        self.newest, self.recorded = oldest, self.recorded + 1
        _play(self)


@inline
def _next_place(state: Shrinkage, k: int) -> int:
    return k + 1 if k + 1 < len(state.points) else 0


@inline
def _restore(state: Shrinkage) -> None:
    """Put the inner agent's own point back in `x`."""
    if state.share < 1:
        copy(state.points[state.newest], state.x)


@inline
def _play(state: Shrinkage) -> None:
    """Record the inner agent's point, and replace it by the one to play."""
    x, point, center = state.x, state.points[state.newest], state.domain.center
    state.shares[state.newest], cut = state.share, 1 - state.share
    for i in range(x.size):
        point[i] = x[i]
        x[i] -= cut * (x[i] - center[i])


@inline
def _weigh(state: Shrinkage, gradient: Vector, oldest: int) -> bool:
    """Add the answered round's ℓ to the sums, and work out its gradient at that round's x."""
    k = _next_place(state, oldest)
    point, share, center = state.points[k], state.shares[k], state.domain.center
    curvature, corrected, slope, square = state.curvature, state.gradient, 0.0, 0.0
    for i in range(point.size):
        offset = point[i] - center[i]
        slope, square = slope + tamed(gradient[i]) * offset, square + offset**2
        corrected[i] = gradient[i] + curvature * (1 - share) * offset
    if not (slope and square):  # as when zeros stand in for late feedback
        return False
    steepest = curvature * state.domain.diameter**2  # so that an outlier is soon forgotten
    slope = min(max(slope, -steepest), steepest)
    state.stiffness += curvature * square
    state.pull += curvature * square * share - slope
    state.pull_variance += slope**2
    state.weighed += 1
    if state.movement.weight:
        cost = movement_cost(state.movement, state.points[oldest], point)
        if state.movement.norm == 2:
            state.stiffness += 2 * cost
        else:
            state.pull -= cost
    return True


@inline
def _likely_share(best: float, error: float) -> float:
    """Return the posterior mean of s, given its estimate `best` with a normal `error`."""
    between, precision = min(max(best, 0.0), 1.0), 0.5 / error**2
    none = math.exp(precision * between * (between - 2 * best))
    whole = _TRUST * math.exp(precision * (1 - between) * (2 * best - 1 - between))
    partial = min(error, _WIDEST_ERROR)
    return (whole + partial * between) / (none + whole + partial)


def shrunk(state: AgentState, facts: Facts) -> AgentState:
    """Return the state under `Shrinkage`, or as it is if the facts suggest no curvature.

    κ is midway between σ and L. With no L it is that of a bowl whose slope is H at the boundary.
    """
    domain, kept = facts.domain, facts.delay + 2
    if smoothness := stated_smoothness(None, facts):
        curvature = ((facts.strong_convexity or 0.0) + smoothness) / 2
    elif not (curvature := 2 * (facts.gradient_bound or 0.0) / domain.diameter):
        return state
    return Shrinkage(
        inner=state,
        curvature=curvature,
        movement=Movement(facts.movement_cost, facts.movement_norm),
        rate=1 / math.sqrt(1 + facts.movement_cost / curvature) if facts.movement_norm == 2 else 1,
        points=np.zeros((kept, facts.dim)),
        shares=np.zeros(kept),
        gradient=np.zeros(facts.dim),
    )
