"""Autostep: a step size for each coordinate, learned by descending on it."""

from __future__ import annotations

import math

import numpy as np

from nsenv.agent.compiled import CompiledAgent
from nsenv.agent.facts import Facts
from nsenv.agent.state import AgentState
from nsenv.jit import OutVector, Vector, fill, kernel
from nsenv.options import optional_positive, positive
from nsenv.problems.domains.geometry import project
from nsenv_agents.gradient.scaled import ScaledState, measure, stated_smoothness
from nsenv_agents.gradient.shrinkage import shrunk
from nsenv_agents.scales import doublings, tamed

_FIRST_STEP = 0.03


class AutostepState(ScaledState):
    smoothness: float  # L, or 0 for H/D
    first_step: float
    rate: float
    memory: float
    steps: OutVector  # αL
    traces: OutVector  # h
    normalizers: OutVector  # v

    @kernel
    def start_here(self) -> None:
        fill(self.steps, self.first_step)
        fill(self.traces, 0.0)
        fill(self.normalizers, 0.0)

    @kernel
    def update(self, gradient: Vector) -> None:
        if not measure(self, gradient):
            return
        smoothness = self.smoothness or self.size / self.domain.diameter
        for i in range(gradient.size):
            slope, step, scale = tamed(gradient[i]), self.steps[i], self.normalizers[i]
            agreement = -slope * self.traces[i]
            scale = max(abs(agreement), scale + step / self.memory * (abs(agreement) - scale))
            if scale > 0:
                step *= math.exp(self.rate * agreement / scale)
            step = min(step, 1 / (self.delay + 1))
            self.x[i] -= step * slope / smoothness
            self.traces[i] = (1 - step) * self.traces[i] - step * slope / smoothness
            self.steps[i], self.normalizers[i] = step, scale
        project(self.x, self.domain)


class Autostep(CompiledAgent):
    """Autostep (Mahmood, Sutton, Degris and Pilarski, 2012), projected onto the domain.

    The paper learns a linear model and sees its inputs. Here only the gradient g is seen, so each
    coordinate is that model with one input, whose square is the smoothness L:

        v ← max(|gh|, v + αL/τ · (|gh| − v))          α ← min(α · exp(−μgh/v), 1/L)
        x ← x − αg                                    h ← (1 − αL) h − αg

    With no smoothness, L = H/D. H is the root mean square of the gradients so far, or with no
    gradient bound either, is learned as in `OGD`. A delay divides the limit on α by 1 + the delay.

    Args:
        first_step: the first αL. By default it is 0.03, since under heavy noise the paper's 0.1
            takes too long to fall, and play is shrunk towards the center where that pays.
        rate: μ. `tune` searches it with `first_step`.
        memory: τ.

    >>> import nsenv
    >>> agent = Autostep()
    >>> agent.reset(nsenv.Facts(nsenv.Box(0, 100), smoothness=1))
    >>> agent.observe([3.0])
    >>> agent.act()
    array([49.91])
    """

    feedbacks = ("gradient",)

    def __init__(
        self, first_step: float | None = None, rate: float = 0.01, memory: float = 10_000.0
    ) -> None:
        self.first_step = optional_positive("first_step", first_step)
        self.rate, self.memory = positive("rate", rate, 100), positive("memory", memory)

    def tuning_grid(self, facts: Facts) -> dict[str, list[float]]:
        return {"first_step": doublings(1.0, 10, 0), "rate": [0.003, 0.01, 0.03, 0.1, 0.3]}

    def build(self, facts: Facts) -> AgentState:
        smoothness = stated_smoothness(None, facts)
        state = AutostepState(facts, smoothness=smoothness, rate=self.rate, memory=self.memory)
        state.first_step = self.first_step or _FIRST_STEP
        state.steps, state.traces, state.normalizers = np.zeros((3, facts.dim))
        return state if self.first_step else shrunk(state, facts)
