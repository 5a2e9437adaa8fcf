"""Step sizes that follow the size of the gradients: as stated, or else as seen so far."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from nsenv.agent.facts import Facts
from nsenv.agent.state import AgentState
from nsenv.jit import OutMatrix, Vector, copy, inline, kernel
from nsenv_agents.scales import tamed

# The first and the least reach as shares of D, and the rounds added to t. With no bound, ten times
# the first overshoots on wide tables under a delay. With one, the steps are nearly right already,
# so the reach moves slowly, and stays long enough to follow a sudden change.
_UNBOUNDED, _BOUNDED = (1e-3, 1e-9, 0), (1.0, 1 / 16, 50)
_STEEPEST = 3.0  # so that one outlier cannot wreck the reach


class ScaledState(AgentState):
    """The state of an agent that needs the size of a gradient, and can start from any point.

    Where the problem states no gradient bound, `size` estimates one from the feedback so far:

        H = G · D/R          R ← min(D, R · exp(−gᵀu / (G √(t(1 + τ)))))

    G is the root mean square of the t gradients since the first that was not zero, τ the delay,
    and u the direction of the move that led to g. So the reach R grows while moves end downhill,
    and shrinks when they overshoot. G alone would not do: in a wide domain the gradients near the
    minimizer are far below the bound, and steps of D/G diverge.

    An agent that sets `learns_reach` learns R where a bound is stated too. R then starts at D and
    stays above D/16, and H is the stated bound times D/R. Steps that do not decay need this where
    little drifts.

    A subclass calls `measure` in `update`, and writes `start_here`, which keeps these scales.
    """

    stated_size: float  # 0 if it must be measured
    learns_reach: bool
    first_reach: float  # as a share of D
    least_reach: float
    warm_up: int  # added to t
    delay: int
    size: float  # H
    typical_size: float  # G
    reach: float
    squares: float
    seen: int
    round: int
    points: OutMatrix  # a ring of the last delay + 2 that were played
    newest: int

    def __init__(self, facts: Facts, stated_size: float = 0.0, **fields: Any) -> None:
        self.stated_size, self.delay = stated_size, facts.delay
        is_bounded = bool(stated_size or facts.gradient_bound)
        self.learns_reach = not is_bounded
        self.first_reach, self.least_reach, self.warm_up = _BOUNDED if is_bounded else _UNBOUNDED
        super().__init__(points=np.zeros((facts.delay + 2, facts.dim)), **fields)

    @kernel
    def start(self) -> None:
        self.size = self.typical_size = self.stated_size
        self.squares, self.seen = 0.0, 0
        self.reach = self.domain.diameter * self.first_reach
        copy(self.domain.center, self.x)
        for k in range(len(self.points)):
            copy(self.x, self.points[k])
        self.start_here()

    @kernel
    def start_here(self) -> None:
        self.round = 0


@inline
def measure(state: ScaledState, gradient: Vector) -> bool:
    """Count the round and update the sizes. Say whether there are any yet to step by."""
    state.round += 1
    if state.stated_size and not (state.learns_reach or state.delay):
        return True
    return _learn_sizes(state, gradient)


@kernel
def _learn_sizes(state: ScaledState, gradient: Vector) -> bool:
    state.newest = state.newest + 1 if state.newest + 1 < len(state.points) else 0
    copy(state.x, state.points[state.newest])
    if state.stated_size and not state.learns_reach:
        return True
    answered = state.newest - state.delay
    before, after = state.points[answered - 1], state.points[answered]
    square = move_square = rise = 0.0
    for i in range(gradient.size):
        slope, move = tamed(gradient[i]), after[i] - before[i]
        square, move_square, rise = square + slope**2, move_square + move**2, rise + slope * move
    state.squares += square
    if not state.squares:
        return False
    state.seen += 1
    state.typical_size, diameter = math.sqrt(state.squares / state.seen), state.domain.diameter
    state.size = (state.stated_size or state.typical_size) * (diameter / state.reach)
    if state.learns_reach and move_square > 0:
        uphill = min(max(rise / math.sqrt(move_square) / state.typical_size, -_STEEPEST), _STEEPEST)
        rounds = (state.seen + state.warm_up) * (state.delay + 1)
        reach = state.reach * math.exp(-uphill / math.sqrt(rounds))
        state.reach = min(max(reach, state.least_reach * diameter), diameter)
    return True


def gradient_size(own: float | None, facts: Facts) -> float:
    """Return G: an agent's `own` bound or the problem's, with the noise added. 0 is unknown."""
    bound = own or facts.gradient_bound or 0.0
    return bound and math.hypot(bound, math.sqrt(facts.dim) * (facts.noise or 0.0))


def stated_smoothness(own: float | None, facts: Facts) -> float:
    """Return L: an agent's `own` option, else the problem's smoothness if finite, else 0."""
    known = own or facts.smoothness or 0.0
    return known if math.isfinite(known) else 0.0


def curvatures(own_sigma: float | None, facts: Facts, rule: str) -> tuple[float, float]:
    """Return σ and L for `descent_step`. The paper's step is that of a round bowl."""
    sigma = own_sigma or facts.strong_convexity or 0.0
    return sigma, sigma if rule == "paper" else stated_smoothness(None, facts) or own_sigma or 0.0


@inline
def descent_step(state: ScaledState, age: int, sigma: float, smoothness: float) -> float:
    """Return the step of `OGD` in round `age`. A `sigma` or `smoothness` of 0 is unknown."""
    lag = state.delay + 1
    if sigma and smoothness:
        return 1 / (sigma * age + max(smoothness - sigma, 0.0) * lag)
    return 1 / max(sigma * age, state.size * math.sqrt(age * lag) / state.domain.diameter)
