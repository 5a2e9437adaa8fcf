"""Scream: Ader's ensemble, with each expert charged for moving."""

from __future__ import annotations

import math

import numpy as np

from nsenv.agent.compiled import CompiledAgent
from nsenv.agent.facts import Facts
from nsenv.agent.state import AgentState
from nsenv.jit import OutVector, Vector, copy, kernel, squared_distance
from nsenv.options import optional_positive, positive, real
from nsenv.problems.movement import Movement, movement_cost
from nsenv_agents.gradient.ader import AderState
from nsenv_agents.gradient.hedge import mix, score_and_descend, step_pool
from nsenv_agents.gradient.scaled import gradient_size, measure
from nsenv_agents.gradient.shrinkage import shrunk
from nsenv_agents.scales import doublings, planned_horizon


class ScreamState(AderState):
    penalty: float  # λ
    movement: Movement  # what experts are charged; at weight 0, λ times the distance
    charges: OutVector  # for each expert's last move
    previous: OutVector

    @kernel
    def update(self, gradient: Vector) -> None:
        if not measure(self, gradient):
            return
        size, penalty = self.size, self.penalty
        diameter, experts = self.domain.diameter, self.experts
        spread = (2 * penalty + size) * (penalty + size) * self.round
        rate = self.rate * math.sqrt(2 / spread) / diameter
        unit = diameter / math.sqrt(size * (penalty + size))
        for k in range(len(experts)):
            charge = self.charges[k] if self.round > 1 else 0.0
            copy(experts[k], self.previous)
            loss = score_and_descend(self, k, gradient, unit * self.steps[k])
            self.log_weights[k] -= rate * (loss + charge)
            if self.movement.weight:
                self.charges[k] = movement_cost(self.movement, self.previous, experts[k])
            else:
                self.charges[k] = penalty * math.sqrt(squared_distance(self.previous, experts[k]))
        mix(self, len(experts))


class Scream(CompiledAgent):
    """Scream (Zhao, Wang and Zhou, 2022): `Ader` for a cost of λ‖x − the last x‖ on each move.

        w_i ← w_i · exp(−ε_t (gᵀx_i + the cost of x_i's last move))          x_i ← Proj(x_i − η_i g)

    As in the authors' PyNOL, the steps η_i double from D/√(G(λ + G)T) to √(1 + 2T) times that,
    and ε_t = `rate` · √(2/((2λ + G)(λ + G)D²t)). G, the first weights and a delay are as in `Ader`.

    Args:
        penalty: λ, which gives the paper's rule. By default experts are charged the env's own
            movement cost c, and λ bounds its cost for each unit of distance: c√d under norm 1, and
            cD/2 under norm 2. Steps then shorten and play is shrunk, as `Ader`'s are by default.
        gradient_bound: replaces the problem's H.
        rate: multiplies ε. `tune` searches it.

    >>> import nsenv
    >>> agent = Scream()
    >>> agent.reset(nsenv.Facts(nsenv.Box(0, 100), gradient_bound=3, movement_cost=1))
    >>> agent.observe([3.0])
    >>> agent.act().round(1)
    array([48.1])
    """

    feedbacks = ("gradient",)

    def __init__(
        self, penalty: float | None = None, gradient_bound: float | None = None, rate: float = 1.0
    ) -> None:
        self.penalty = None if penalty is None else real("penalty", penalty)
        self.gradient_bound = optional_positive("gradient_bound", gradient_bound)
        self.rate = positive("rate", rate)

    def tuning_grid(self, facts: Facts) -> dict[str, list[float]]:
        return {"rate": doublings(1.0, 3, 12)}

    def build(self, facts: Facts) -> AgentState:
        horizon, lag = planned_horizon(facts), facts.delay + 1
        steps = step_pool(1 / math.sqrt(horizon * lag), math.sqrt(1 / horizon + 2) / lag)
        size, rate = gradient_size(self.gradient_bound, facts), self.rate / math.sqrt(lag)
        state = ScreamState(facts, len(steps), steps=steps, rate=rate, stated_size=size)
        state.charges, state.previous = np.zeros_like(steps), np.zeros(facts.dim)
        if self.penalty is not None:
            state.movement, state.penalty = Movement(), self.penalty
            return state
        state.movement = Movement(facts.movement_cost, facts.movement_norm)
        reach = math.sqrt(facts.dim) if facts.movement_norm == 1 else facts.domain.diameter / 2
        state.penalty, state.learns_reach = facts.movement_cost * reach, True
        return shrunk(state, facts)
