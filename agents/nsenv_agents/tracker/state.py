"""A round of the tracker: which point the gradient answers, and which learner moves."""

from __future__ import annotations

import math

import numpy as np

from nsenv.agent.facts import Facts
from nsenv.agent.state import AgentState
from nsenv.jit import OutMatrix, OutVector, Vector, copy, dot, inline, kernel, squared_distance
from nsenv.jit.hints import expect_short_loops
from nsenv_agents.tracker.constants import LARGEST, SMALLEST, Constants
from nsenv_agents.tracker.delay import LAGS, Echoes, likely_delay
from nsenv_agents.tracker.descent import Descent
from nsenv_agents.tracker.learner import Learner
from nsenv_agents.tracker.likeness import Changes, add_change, do_agree, normality
from nsenv_agents.tracker.model import Model, RoundModel
from nsenv_agents.tracker.noise import stated_variance

_POWER_ROUNDS, _MOST_POWER = 100, 1e3  # one gradient counts for at most this many usual ones
_OPENING_ROUNDS = 3
_GROWTH_RATE, _MOST_GROWTH = 0.02, 50  # so an outlier or a jump is not taken for running away
_ALIKE, _UNLIKE = 1, -2  # in deviations, apart so that the learners do not take turns
_SAFE_CONDITION = 1e3  # with the curvature pinned this closely, no round's loss is of low rank
_HEADROOM = 30  # gradients whose mean square is this near their bound cannot run away
_MOST_POINTS, _MOST_KEPT_NUMBERS = 1024, 2**16


class TrackerState(AgentState):
    constants: Constants
    learners: list[Learner]  # the model, and descent if it can ever play
    echoes: Echoes
    changes: Changes
    stated_delay: int
    stated_noise: float  # a variance
    runaway_power: float  # below it, gradients have room to run away
    is_told: bool  # a noise or a bound
    starts_by_descent: bool

    by_descent: bool
    is_undecided: bool  # so the gradients' changes choose the learner
    step: int
    delay: int
    waiting: int  # steps whose feedback answers points from before the learner's start
    points: OutMatrix  # [step mod their number]
    seen: int  # gradients, not counting the zeros before the first
    gradient: OutVector
    power: float  # the running mean square of the gradients' entries
    opening_power: float
    growth: float  # the running mean of the gradients' mean square, over the opening's

    def __init__(self, facts: Facts, constants: Constants) -> None:
        self.constants, self.echoes = constants, Echoes(facts, constants)
        self.stated_delay, self.stated_noise = facts.delay, stated_variance(facts)
        least, bound = facts.strong_convexity or 0.0, facts.gradient_bound or math.inf
        most = max(facts.smoothness or math.inf, least)
        is_bounded, is_noisy = min(most, bound) < math.inf, self.stated_noise > 0
        is_safe = most <= _SAFE_CONDITION * least
        # Losses are alike if noise is stated beside a bound, or they are bowls, or they are kinks.
        is_bowl, is_kink = least > 0 and most < math.inf, bound < most == math.inf
        self.starts_by_descent = not ((is_bounded and is_noisy) or is_bowl or is_kink)
        self.runaway_power = 0.0 if is_safe else bound * bound / (_HEADROOM * facts.dim)
        model = RoundModel if least == most else Model
        self.learners, self.is_told = [model(facts, constants, least, most)], is_bounded or is_noisy
        if not is_safe:
            self.learners.append(Descent(facts, constants))
        kept = max(min(_MOST_POINTS, _MOST_KEPT_NUMBERS // facts.dim), LAGS, facts.delay + 1)
        self.points = np.zeros((1 << (kept - 1).bit_length(), facts.dim))
        self.gradient = np.zeros(facts.dim)
        self.changes = Changes(constants=constants, last_gradient=np.zeros(facts.dim))

    @kernel
    def start(self) -> None:
        expect_short_loops()
        self.step = self.seen = self.echoes.round = 0
        self.echoes.is_listening, self.delay = False, self.stated_delay
        self.opening_power = self.growth = 0.0
        self.is_undecided = self.starts_by_descent
        _hand_over(self, self.starts_by_descent)

    @kernel
    def update(self, feedback: Vector) -> None:
        expect_short_loops()
        gradient, last = self.gradient, len(self.points) - 1
        copy(self.x, self.points[self.step & last])
        self.step += 1
        for i in range(gradient.size):
            gradient[i] = min(max(feedback[i], -LARGEST), LARGEST)
        power = dot(gradient, gradient) / gradient.size
        if self.step <= self.stated_delay or (not self.seen and power < SMALLEST**2):
            # Zeros stand in for feedback that is late. With no noise they may also be true, and
            # then only descent loses little by taking them for a delay.
            is_late = (self.stated_noise > 0 or self.by_descent) and self.step <= last
            self.delay, self.waiting = max(self.stated_delay, is_late * self.step), 0
            return
        _measure(self, power)
        # Gradients that grow only later, as a market's do, grow whatever is played.
        is_wild = _runs_away(self) and _playing(self).round < self.constants.faint_rounds
        delay = likely_delay(self.echoes, self.x, gradient, self.delay, is_wild)
        if delay != self.delay:
            self.delay = delay
            _hand_over(self, self.by_descent)
        elif self.waiting:
            self.waiting -= 1
        elif not self.by_descent and (_runs_away(self) or _looks_like_rows(self)):
            self.is_undecided = False
            _hand_over(self, True)
        else:
            if self.by_descent and self.is_undecided:
                _try_the_model(self, power)
            point = self.points[(self.step - 1 - delay) & last]
            _playing(self).move(self.x, gradient, point, delay, self.power)


@inline
def _playing(state: TrackerState) -> Learner:
    return state.learners[-1 if state.by_descent else 0]


@inline
def _hand_over(state: TrackerState, by_descent: bool) -> None:
    """Start a learner afresh from the center."""
    state.by_descent, state.waiting = by_descent, state.delay
    _playing(state).round = 0
    copy(state.domain.center, state.x)


@inline
def _measure(state: TrackerState, power: float) -> None:
    state.seen += 1
    if state.seen == 1:
        state.power = power
    if state.is_undecided:
        add_change(state.changes, state.gradient, state.seen == 1)
    if state.seen <= _OPENING_ROUNDS:
        state.opening_power = max(state.opening_power, power + state.stated_noise)
    state.growth += _GROWTH_RATE * (min(power / state.opening_power, _MOST_GROWTH) - state.growth)
    power = min(max(power, SMALLEST**2), _MOST_POWER * state.power)
    state.power += (power - state.power) / min(state.seen, _POWER_ROUNDS)


@inline
def _runs_away(state: TrackerState) -> bool:
    return state.growth > state.constants.most_growth and state.power < state.runaway_power


@inline
def _looks_like_rows(state: TrackerState) -> bool:
    return state.is_undecided and normality(state.changes) < _UNLIKE


@inline
def _try_the_model(state: TrackerState, power: float) -> None:
    """Let the model go on from x if the losses look alike. Its moves are as wide as the domain."""
    if state.seen == 2 and state.is_told and do_agree(state.changes, state.stated_noise, power):
        state.by_descent = state.is_undecided = False
    elif normality(state.changes) > _ALIKE:
        least = state.constants.least_travel * state.domain.diameter
        state.by_descent = squared_distance(state.x, state.domain.center) < least**2
    state.learners[0].round = 0
