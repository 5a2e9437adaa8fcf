"""Ader: exponential weights over gradient descents with doubling step sizes."""

from __future__ import annotations

import math

from nsenv.agent.compiled import CompiledAgent
from nsenv.agent.facts import Facts
from nsenv.agent.state import AgentState
from nsenv.jit import Vector, copy, kernel
from nsenv.options import choice, optional_positive, positive
from nsenv_agents.gradient.hedge import Ensemble, mix, score_and_descend, step_pool
from nsenv_agents.gradient.scaled import gradient_size, measure
from nsenv_agents.gradient.shrinkage import shrunk
from nsenv_agents.scales import RULES, doublings, planned_horizon


class AderState(Ensemble):
    steps: Vector  # in units of D/G
    rate: float

    @kernel
    def start_here(self) -> None:
        self.round = 0
        for k in range(len(self.experts)):
            copy(self.x, self.experts[k])
            self.log_weights[k] = -math.log((k + 1) * (k + 2))

    @kernel
    def update(self, gradient: Vector) -> None:
        if not measure(self, gradient):
            return
        diameter, count = self.domain.diameter, len(self.experts)
        rate = self.rate / (self.size * diameter * math.sqrt(self.round))
        unit = diameter / self.size
        for k in range(count):
            self.log_weights[k] -= rate * score_and_descend(self, k, gradient, unit * self.steps[k])
        mix(self, count)


class Ader(CompiledAgent):
    """Exponential weights over gradient descents with doubling steps (Zhang, Lu and Zhou, 2018).

    This is the improved Ader, which needs one gradient g a round. It plays x = Σ w_i x_i, and then

        w_i ← w_i · exp(−α_t gᵀ(x_i − x))          x_i ← Proj(x_i − η_i g)

    The steps η_i double from (D/G)·√(7/(2T)) to (D/G)·√(7/(2T) + 2), and the weights start in
    proportion to 1/(i(i + 1)). In round t, α_t = `rate`/(GD√t), where the paper has T for t. A
    delay τ divides the smallest step and α by √(1 + τ), and the largest step by 1 + τ.

    Args:
        gradient_bound: replaces the problem's H. G is H with the noise added in quadrature.
            With no H it is learned, as in `OGD`.
        rate: multiplies α. `tune` searches it.
        rule: by default G is multiplied by D/R, for a reach R that starts at D and shrinks when
            moves overshoot, as in `OGD`, and play is shrunk towards the center where that pays.
            Under "paper", even the smallest step can be worse than standing still.

    >>> import nsenv
    >>> agent = Ader()
    >>> agent.reset(nsenv.Facts(nsenv.Box(0, 100), gradient_bound=3))
    >>> agent.observe([3.0])
    >>> agent.act().round(1)
    array([42.5])
    """

    feedbacks = ("gradient",)

    def __init__(
        self, gradient_bound: float | None = None, rate: float = 1.0, rule: str = "unit-free"
    ) -> None:
        self.gradient_bound = optional_positive("gradient_bound", gradient_bound)
        self.rate, self.rule = positive("rate", rate), choice("rule", rule, RULES)

    def tuning_grid(self, facts: Facts) -> dict[str, list[float]]:
        return {"rate": doublings(1.0, 3, 8)}

    def build(self, facts: Facts) -> AgentState:
        still, lag = 7 / (2 * planned_horizon(facts)), facts.delay + 1
        steps = step_pool(math.sqrt(still / lag), math.sqrt(still + 2) / lag)
        size, rate = gradient_size(self.gradient_bound, facts), self.rate / math.sqrt(lag)
        state = AderState(facts, len(steps), steps=steps, rate=rate, stated_size=size)
        if self.rule == "paper":
            return state
        state.learns_reach = True
        return shrunk(state, facts)
