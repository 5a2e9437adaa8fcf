"""Schedule-free SGD: gradient descent that plays between its iterate and their mean."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from nsenv.agent.compiled import CompiledAgent
from nsenv.agent.facts import Facts
from nsenv.agent.state import AgentState
from nsenv.jit import OutVector, Vector, copy, kernel
from nsenv.options import optional_positive, positive
from nsenv.problems.domains.geometry import project
from nsenv_agents.gradient.moments import decay, first_share
from nsenv_agents.gradient.scaled import ScaledState, measure, stated_smoothness
from nsenv_agents.gradient.shrinkage import shrunk
from nsenv_agents.scales import doublings, tamed


class ScheduleFreeState(ScaledState):
    lr: float
    relative_lr: float
    largest_lr: float
    momentum: float
    mean: OutVector

    @kernel
    def start_here(self) -> None:
        self.round = 0
        copy(self.x, self.mean)

    @kernel
    def update(self, gradient: Vector) -> None:
        if not measure(self, gradient):
            return
        x, mean, momentum = self.x, self.mean, self.momentum
        lr = self.lr or min(self.relative_lr * self.reach / self.typical_size, self.largest_lr)
        for i in range(x.size):
            z = (x[i] - momentum * mean[i]) / (1 - momentum) - lr * tamed(gradient[i])
            mean[i] += (z - mean[i]) / self.round
            x[i] = (1 - momentum) * z + momentum * mean[i]
        project(x, self.domain)
        project(mean, self.domain)


class ScheduleFree(CompiledAgent):
    """Schedule-free SGD (Defazio and others, 2024), as in the authors' `SGDScheduleFree`.

    It plays x, the point where the gradient g is taken. In round t,

        z ← z − lr · g          m ← m + (z − m)/t          x ← (1 − β) z + β m

    x and m are then projected onto the domain, and z is set to fit them. Projecting z itself would
    confine x to a small neighbourhood of the mean m.

    Args:
        lr: a constant step. `tune` searches it with `momentum`, where a gradient bound is known.
        momentum: β.
        relative_lr: with no `lr`, the step in units of D/G, where G is the root mean square of
            the gradients so far. `tune` searches it where no gradient bound is known. That step
            is divided by √(1 + τ) under a delay τ, is kept below 1/((1 − β)(1 + τ)L), and
            shrinks as `RMSprop`'s default does. So does play, towards the center.

    >>> import nsenv
    >>> agent = ScheduleFree(lr=1)
    >>> agent.reset(nsenv.Facts(nsenv.Box(0, 100)))
    >>> for _ in range(2):
    ...     agent.observe([2.0])
    >>> agent.act()
    array([46.9])
    """

    feedbacks = ("gradient",)

    def __init__(
        self, lr: float | None = None, momentum: float = 0.9, relative_lr: float = 0.03
    ) -> None:
        self.lr, self.momentum = optional_positive("lr", lr), decay("momentum", momentum)
        self.relative_lr = positive("relative_lr", relative_lr)

    def tuning_grid(self, facts: Facts) -> list[dict[str, Any]]:
        name, unit = "relative_lr", 0.25
        if facts.gradient_bound:
            name, unit = "lr", facts.domain.diameter / facts.gradient_bound
        return [
            {name: step / (1 - momentum), "momentum": momentum}
            for momentum in (0.5, 0.9, 0.98)
            for step in doublings(unit, 12, 1)
        ]

    def build(self, facts: Facts) -> AgentState:
        state = ScheduleFreeState(
            facts, lr=self.lr or 0.0, relative_lr=self.relative_lr / math.sqrt(facts.delay + 1)
        )
        state.learns_reach, state.first_reach = not self.lr, first_share(facts)
        # x drifts towards z whatever the step, so shorter steps cannot always end an overshoot.
        state.least_reach = state.first_reach / 5
        steepest = stated_smoothness(None, facts) * (facts.delay + 1) * (1 - self.momentum)
        state.largest_lr = 1 / steepest if steepest else math.inf
        state.momentum, state.mean = self.momentum, np.zeros(facts.dim)
        return state if self.lr else shrunk(state, facts)
