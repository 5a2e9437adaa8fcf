"""The Online Newton Step, for exp-concave losses such as a portfolio's."""

from __future__ import annotations

import math

import numpy as np

from nsenv.agent.compiled import CompiledAgent
from nsenv.agent.facts import Facts
from nsenv.agent.state import AgentState
from nsenv.jit import OutMatrix, OutVector, Vector, dot, fill, kernel, long_dot
from nsenv.options import optional_positive, positive
from nsenv_agents.gradient.scaled import ScaledState, gradient_size, measure
from nsenv_agents.gradient.shrinkage import shrunk
from nsenv_agents.metric import WORK_ROWS, project_in_metric
from nsenv_agents.scales import doublings, tamed

_PROJECTION_STEPS = 500
_LONGEST = 1e4  # a longer γDg would cost the inverse its accuracy


class NewtonState(ScaledState):
    gamma: float
    rate: float
    metric: OutMatrix  # (γD)² A, which starts as the identity
    inverse: OutMatrix
    scaled: OutVector  # γDg
    direction: OutVector
    work: OutMatrix

    @kernel
    def start_here(self) -> None:
        for i in range(self.x.size):
            fill(self.metric[i], 0.0)
            fill(self.inverse[i], 0.0)
            self.metric[i, i] = self.inverse[i, i] = 1.0

    @kernel
    def update(self, gradient: Vector) -> None:
        if not measure(self, gradient):
            return
        dim, diameter = gradient.size, self.domain.diameter
        scaled, direction = self.scaled, self.direction
        factor = self.gamma * diameter or self.rate / (8 * self.size)
        for i in range(dim):
            scaled[i] = tamed(gradient[i])
        factor = min(factor, _LONGEST / math.sqrt(dot(scaled, scaled)))
        for i in range(dim):
            scaled[i] *= factor
        for i in range(dim):
            direction[i] = long_dot(self.inverse[i], scaled)
        shrink = 1 / (1 + dot(scaled, direction))
        for i in range(dim):
            for j in range(dim):  # Sherman and Morrison's update
                self.metric[i, j] += scaled[i] * scaled[j]
                self.inverse[i, j] -= shrink * (direction[i] * direction[j])
            self.x[i] -= diameter * shrink * direction[i]
        project_in_metric(self.x, self.metric, self.domain, _PROJECTION_STEPS, self.work)


class ONS(CompiledAgent):
    """The Online Newton Step (Hazan, Agarwal and Kale, 2007), on any domain:

        A ← A + ggᵀ          x ← Proj_A(x − A⁻¹g/γ)

    A starts as I/(γD)², and Proj_A is the projection in A's norm. It seeks the best fixed point,
    which for a portfolio is the best constant rebalancing. A round costs O(d²), and more on the
    boundary.

    Args:
        gamma: γ. For an α-exp-concave loss the paper's is ½ min(1/(4GD), α), and a portfolio has
            α = 1. By default γ = `rate`/(8GD), divided by √(1 + τ) under a delay τ. Each gradient
            enters A with the γ of its round. G and the shrinking of play are `Ader`'s defaults.
        rate: multiplies the default γ. `tune` searches it.

    >>> import nsenv
    >>> agent = ONS()
    >>> agent.reset(nsenv.Facts(nsenv.Simplex(2), gradient_bound=0.1))
    >>> agent.observe([-0.02, 0.01])
    >>> agent.act().round(3)
    array([0.369, 0.316])
    """

    feedbacks = ("gradient",)

    def __init__(self, gamma: float | None = None, rate: float = 1.0) -> None:
        self.gamma, self.rate = optional_positive("gamma", gamma), positive("rate", rate)

    def tuning_grid(self, facts: Facts) -> dict[str, list[float]]:
        return {"rate": doublings(1.0, 8, 5)}

    def build(self, facts: Facts) -> AgentState:
        state = NewtonState(facts, gradient_size(None, facts), gamma=self.gamma or 0.0)
        state.rate, state.learns_reach = self.rate / math.sqrt(facts.delay + 1), True
        state.work = np.zeros((WORK_ROWS, facts.dim))
        state.metric, state.inverse = np.zeros((2, facts.dim, facts.dim))
        state.scaled, state.direction = np.zeros((2, facts.dim))
        return state if self.gamma else shrunk(state, facts)
