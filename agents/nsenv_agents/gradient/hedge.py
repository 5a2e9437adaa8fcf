"""Exponential weights over a pool of experts, which every ensemble here is made of."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from nsenv.agent.facts import Facts
from nsenv.jit import OutMatrix, OutVector, Vector, fill, inline
from nsenv.options import Array
from nsenv.problems.domains.geometry import project
from nsenv_agents.gradient.scaled import ScaledState
from nsenv_agents.scales import tamed

_LEAST_LOG_WEIGHT = -600.0  # keeps weights clear of subnormal numbers, which are slow


class Ensemble(ScaledState):
    """Plays the weighted mean of its experts. Weights are logarithms, so they cannot overflow."""

    experts: OutMatrix
    log_weights: OutVector

    def __init__(self, facts: Facts, count: int, **fields: Any) -> None:
        self.experts, self.log_weights = np.zeros((count, facts.dim)), np.zeros(count)
        super().__init__(facts, **fields)


def step_pool(smallest: float, largest: float) -> Array:
    """Return steps that double from `smallest`, and end at `largest`."""
    count = max(math.ceil(math.log2(largest / smallest)), 0) + 1
    return np.minimum(smallest * 2.0 ** np.arange(count), largest)


@inline
def score_and_descend(state: Ensemble, k: int, gradient: Vector, step: float) -> float:
    """Return expert k's linear loss over the point played, and take its step in the same pass."""
    expert, x, loss = state.experts[k], state.x, 0.0
    for i in range(x.size):
        loss += tamed(gradient[i]) * (expert[i] - x[i])
        expert[i] -= step * gradient[i]
    project(expert, state.domain)
    return loss


@inline
def exponentiate(log_weights: OutVector, k: int, largest: float) -> float:
    """Shift a log weight by the largest one, and return the weight."""
    log_weights[k] = max(log_weights[k] - largest, _LEAST_LOG_WEIGHT)
    return math.exp(log_weights[k])


@inline
def mix(state: Ensemble, count: int) -> float:
    """Play the weighted mean of the first `count` experts. Return the sum of their weights."""
    x, experts, log_weights = state.x, state.experts, state.log_weights
    largest, total = -math.inf, 0.0
    for k in range(count):
        largest = max(largest, log_weights[k])
    fill(x, 0.0)
    for k in range(count):
        weight = exponentiate(log_weights, k, largest)
        total += weight
        for i in range(x.size):
            x[i] += weight * experts[k, i]
    for i in range(x.size):
        x[i] /= total
    return total
