"""Sword++: optimistic exponential weights over optimistic gradient descents."""

from __future__ import annotations

import math

import numpy as np

from nsenv.agent.compiled import CompiledAgent
from nsenv.agent.facts import Facts
from nsenv.agent.state import AgentState
from nsenv.jit import OutMatrix, OutVector, Vector, copy, inline, kernel, squared_distance
from nsenv.options import choice, optional_positive, positive
from nsenv.problems.domains.geometry import descend
from nsenv_agents.gradient.hedge import Ensemble, mix, step_pool
from nsenv_agents.gradient.scaled import gradient_size, measure, stated_smoothness
from nsenv_agents.gradient.shrinkage import shrunk
from nsenv_agents.scales import RULES, doublings, planned_horizon, tamed


class SwordState(Ensemble):
    steps: Vector  # in units of D/G
    smoothness: float  # L, or 0 for G/D
    caution: float  # multiplies L
    anchors: OutMatrix  # x̂
    guesses: OutVector  # each expert's next linear loss, if the gradient repeats
    surprise: float  # S
    rate: float  # ε
    previous: OutVector

    @kernel
    def start_here(self) -> None:
        self.round, self.surprise, self.rate = 0, 0.0, 0.0
        for k in range(len(self.experts)):
            self.log_weights[k] = self.guesses[k] = 0.0
            copy(self.x, self.experts[k])
            copy(self.x, self.anchors[k])

    @kernel
    def update(self, gradient: Vector) -> None:
        if not measure(self, gradient):
            return
        experts, anchors, count = self.experts, self.anchors, len(self.experts)
        least, most = math.inf, -math.inf
        for k in range(count):
            miss = linear_loss(gradient, experts[k], self.x) - self.guesses[k]
            least, most = min(least, miss), max(most, miss)
            self.log_weights[k] -= self.rate * miss
        self.surprise += (most - least) ** 2
        unit = self.domain.diameter / self.size
        smoothness = self.caution * (self.smoothness or 1 / unit)
        largest_step = 1 / (8 * smoothness)
        rate = largest_step / self.domain.diameter**2
        if rate * math.sqrt(self.surprise) > math.sqrt(math.log(count)):
            rate = math.sqrt(math.log(count) / self.surprise)
        self.rate = rate
        for k in range(count):
            step = min(unit * self.steps[k], largest_step)
            descend(anchors[k], gradient, step, self.domain)
            copy(experts[k], self.previous)
            copy(anchors[k], experts[k])
            descend(experts[k], gradient, step, self.domain)
            self.guesses[k] = linear_loss(gradient, experts[k], self.x)
            switching = 2 * smoothness * squared_distance(experts[k], self.previous)
            self.log_weights[k] -= rate * (self.guesses[k] + switching)
        mix(self, count)


@inline
def linear_loss(gradient: Vector, point: Vector, origin: Vector) -> float:
    """Return gᵀ(point − origin), which scores any point from the one gradient seen."""
    total = 0.0
    for i in range(origin.size):
        total += tamed(gradient[i]) * (point[i] - origin[i])
    return total


class Sword(CompiledAgent):
    """Sword++: an optimistic ensemble for smooth losses (Zhao, Zhang, Zhang and Zhou, 2024).

    It plays x = Σ w_i x_i, sees the gradient g, and guesses that the next one will be the same:

        x̂_i ← Proj(x̂_i − η_i g)          x_i ← Proj(x̂_i − η_i g)
        w_i ∝ exp(−Σ_s ε_s ℓ_{s,i} − ε m_i)

    Expert i's loss ℓ_i is gᵀx_i + 2L‖x_i − its last x_i‖², and m_i is the next loss under the
    guess. The steps η_i double from D/(G√(8T)) to 1/(8L). The rate is ε = min(1/(8LD²), √(ln N/S))
    for N experts, where S sums the squared range of ℓ − m. A delay τ divides the smallest step by
    √(1 + τ), and keeps the largest below 1/((1 + τ)L).

    Args:
        gradient_bound: replaces the problem's H. G is H with the noise added in quadrature.
            With no H it is learned, as in `OGD`.
        smoothness: replaces the problem's L. With neither, L = G/D, with no guarantee.
        caution: multiplies L. `tune` searches it.
        rule: by default play is shrunk towards the center where that pays, and under "paper" not.

    >>> import nsenv
    >>> agent = Sword(gradient_bound=50, smoothness=1)
    >>> agent.reset(nsenv.Facts(nsenv.Box(0, 100)))
    >>> agent.observe([3.0])
    >>> agent.act().round(1)
    array([49.7])
    """

    feedbacks = ("gradient",)

    def __init__(
        self,
        gradient_bound: float | None = None,
        smoothness: float | None = None,
        caution: float = 1.0,
        rule: str = "unit-free",
    ) -> None:
        self.gradient_bound = optional_positive("gradient_bound", gradient_bound)
        self.smoothness = optional_positive("smoothness", smoothness)
        self.caution, self.rule = positive("caution", caution), choice("rule", rule, RULES)

    def tuning_grid(self, facts: Facts) -> dict[str, list[float]]:
        if smoothness := stated_smoothness(self.smoothness, facts):
            return {"smoothness": doublings(smoothness, 8, 2)}
        return {"caution": doublings(1.0, 8, 4)}

    def build(self, facts: Facts) -> AgentState:
        size, lag = gradient_size(self.gradient_bound, facts), facts.delay + 1
        smoothness = stated_smoothness(self.smoothness, facts)
        caution = self.caution * max(lag / 8, 1)
        longest = 1 / 8  # 1/(8L) in units of D/G, for L = G/D
        if smoothness:  # until G is known, reach D/G, the longest step that any loss needs
            longest = size / (8 * smoothness * facts.domain.diameter) if size else 1.0
        steps = step_pool(1 / math.sqrt(8 * planned_horizon(facts) * lag), longest / caution)
        state = SwordState(facts, len(steps), steps=steps, stated_size=size)
        state.smoothness, state.caution, state.previous = smoothness, caution, np.zeros(facts.dim)
        state.anchors, state.guesses = np.zeros_like(state.experts), np.zeros_like(steps)
        return state if self.rule == "paper" else shrunk(state, facts)
