"""Follow the leading history: exponential weights over gradient descents of different ages."""

from __future__ import annotations

import math

import numpy as np

from nsenv.agent.compiled import CompiledAgent
from nsenv.agent.facts import Facts
from nsenv.agent.state import AgentState
from nsenv.jit import OutInts, Vector, copy, inline, kernel
from nsenv.options import choice, optional_positive, positive
from nsenv.problems.domains.geometry import project
from nsenv_agents.gradient.hedge import Ensemble, mix
from nsenv_agents.gradient.scaled import curvatures, descent_step, measure
from nsenv_agents.gradient.shrinkage import shrunk
from nsenv_agents.scales import RULES, doublings, tamed

_PLACES = 108  # two experts for each power of two, which lasts for 2^53 rounds


class HistoryState(Ensemble):
    sigma: float
    smoothness: float
    rate: float
    births: OutInts  # each expert's first round
    alive: int

    @kernel
    def start_here(self) -> None:
        self.round, self.alive = 0, 1
        self.births[0], self.log_weights[0] = 1, 0.0
        copy(self.x, self.experts[0])

    @kernel
    def update(self, gradient: Vector) -> None:
        if measure(self, gradient):
            _learn(self, gradient)
        now, newborn = self.round, self.alive
        for k in range(self.alive):
            # The expert born in round r·2^k, with r odd, lives for 2^(k+2) rounds.
            if self.births[k] + 4 * (self.births[k] & -self.births[k]) == now + 1:
                newborn = k
        self.log_weights[newborn] = -math.inf
        total = mix(self, self.alive)
        # The newborn takes 1/(t + 1) of the weight. It starts at the mean, so the mean stays.
        self.births[newborn], self.log_weights[newborn] = now + 1, math.log(total / now)
        copy(self.x, self.experts[newborn])
        self.alive = max(self.alive, newborn + 1)


@inline
def _learn(state: HistoryState, gradient: Vector) -> None:
    now, sigma, size, x = state.round, state.sigma, state.typical_size, state.x
    if state.delay:
        x = state.points[state.newest - state.delay]
    rate = state.rate / (state.delay + 1) * sigma / size**2
    if not (sigma and state.smoothness):
        span = size * state.domain.diameter * math.sqrt(now * (state.delay + 1))
        rate = max(rate, state.rate / span)
    longest_step = 1 / (state.smoothness * (state.delay + 1)) if not sigma else math.inf
    for k in range(state.alive):
        expert, loss = state.experts[k], 0.0
        step = descent_step(state, now - state.births[k] + 1, sigma, state.smoothness)
        for i in range(x.size):
            gap = expert[i] - x[i]
            loss += (tamed(gradient[i]) + sigma / 2 * gap) * gap
            expert[i] -= min(step, longest_step) * (gradient[i] + sigma * gap)
        state.log_weights[k] -= rate * loss
        project(expert, state.domain)


class FollowLeadingHistory(CompiledAgent):
    """Exponential weights over gradient descents of different ages (Hazan and Seshadhri, 2009).

    Each round t starts a new `OGD` at the point played, with 1/t of the weight. The one from round
    r·2^k, with r odd, lives for 2^(k+2) rounds, so about 2 log₂ t are alive. The agent plays
    x = Σ w_i x_i and sees one gradient g, so the experts descend on and are weighed by

        ℓ(y) = gᵀ(y − x) + σ/2 ‖y − x‖²          w_i ← w_i · exp(−α ℓ(x_i))

    For a loss that is known to be σ-strongly convex and smooth, α = σ/G². For any other it is at
    least 1/(GD√t). Under a delay τ, x in ℓ is the point that g answers, and these two rates are
    divided by 1 + τ and by √(1 + τ). The experts take G for H where the problem states an H, but
    never step by more than 1/L.

    Args:
        gradient_bound: G. By default it is the root mean square of the gradients so far, because
            the problem's worst case makes α far too small.
        sigma: replaces the problem's σ, and its L if that is unknown.
        rate: multiplies α. `tune` searches it.
        rule: by default play is shrunk towards the center where that pays. Under "paper" it is
            not, and the steps make no allowance for L.

    >>> import nsenv
    >>> agent = FollowLeadingHistory()
    >>> agent.reset(nsenv.Facts(nsenv.Box(0, 100), strong_convexity=1, smoothness=1))
    >>> agent.observe([3.0])
    >>> agent.act()
    array([47.])
    """

    feedbacks = ("gradient",)

    def __init__(
        self,
        gradient_bound: float | None = None,
        sigma: float | None = None,
        rate: float = 1.0,
        rule: str = "unit-free",
    ) -> None:
        self.gradient_bound = optional_positive("gradient_bound", gradient_bound)
        self.sigma, self.rate = optional_positive("sigma", sigma), positive("rate", rate)
        self.rule = choice("rule", rule, RULES)

    def tuning_grid(self, facts: Facts) -> dict[str, list[float]]:
        return {"rate": doublings(1.0, 4, 8)}

    def build(self, facts: Facts) -> AgentState:
        state = HistoryState(facts, _PLACES, stated_size=self.gradient_bound or 0.0)
        state.rate, state.births = self.rate, np.zeros(_PLACES, np.int64)
        state.sigma, state.smoothness = curvatures(self.sigma, facts, self.rule)
        return state if self.rule == "paper" else shrunk(state, facts)
