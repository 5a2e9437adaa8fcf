"""RMSprop and Adam: steps divided by each coordinate's recent root mean square gradient."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from nsenv.agent.compiled import CompiledAgent
from nsenv.agent.facts import Facts
from nsenv.agent.state import AgentState
from nsenv.jit import OutVector, Vector, fill, kernel
from nsenv.options import Array, UsageError, optional_positive, real
from nsenv.problems.domains.geometry import project
from nsenv_agents.gradient.scaled import ScaledState, measure
from nsenv_agents.gradient.shrinkage import shrunk
from nsenv_agents.scales import doublings, tamed

_LR_SHARE = 0.01  # of each coordinate's half width


class MomentState(ScaledState):
    lr: Vector
    mean_decay: float
    square_decay: float
    eps: float
    unbiased: bool
    means: OutVector
    mean_squares: OutVector
    # The share of each average that gradients have filled so far.
    mean_weight: float
    square_weight: float

    @kernel
    def start_here(self) -> None:
        self.mean_weight = self.square_weight = 0.0 if self.unbiased else 1.0
        fill(self.means, 0.0)
        fill(self.mean_squares, 0.0)

    @kernel
    def update(self, gradient: Vector) -> None:
        if self.learns_reach:
            measure(self, gradient)
        share = self.reach / self.domain.diameter if self.learns_reach else 1.0
        first, second = 1 - self.mean_decay, 1 - self.square_decay
        self.mean_weight += first * (1 - self.mean_weight)
        self.square_weight += second * (1 - self.square_weight)
        for i in range(gradient.size):
            slope = tamed(gradient[i])
            self.means[i] += first * (slope - self.means[i])
            self.mean_squares[i] += second * (slope**2 - self.mean_squares[i])
            size = math.sqrt(self.mean_squares[i] / self.square_weight) + self.eps
            if size > 0:
                self.x[i] -= share * self.lr[i] * self.means[i] / (self.mean_weight * size)
        project(self.x, self.domain)


def decay(name: str, value: float) -> float:
    if real(name, value, 0.0, 1.0) == 1:
        raise UsageError(f"{name} must be below 1")
    return float(value)


def default_lr(facts: Facts) -> Array:
    return _LR_SHARE * (facts.domain.high - facts.domain.low) / 2 / math.sqrt(facts.delay + 1)


def first_share(facts: Facts) -> float:
    """Return the share of a default lr to begin with: with no bound, the domain may be too wide."""
    return 1.0 if facts.gradient_bound else 0.05


def lr_grid(facts: Facts) -> list[float]:
    return doublings(float(default_lr(facts).mean()), 8, 6)


def _state(agent: RMSprop | Adam, facts: Facts, **fields: Any) -> AgentState:
    lr = np.full(facts.dim, agent.lr or default_lr(facts))
    fields |= {"learns_reach": not agent.lr, "first_reach": first_share(facts)}
    state = MomentState(facts, lr=lr, eps=agent.eps, means=0 * lr, mean_squares=0 * lr, **fields)
    return state if agent.lr else shrunk(state, facts)


class RMSprop(CompiledAgent):
    """RMSprop as in `torch.optim.RMSprop`, projected onto the domain. In each coordinate,

        v ← αv + (1 − α) g²          x ← x − lr · g/(√v + eps)

    Args:
        lr: a constant, as in torch. By default it is at most 0.01 of each coordinate's half width,
            which on [−1, 1] is torch's default, over √(1 + the delay). It shrinks when moves
            overshoot, as `Ader`'s steps do, and with no gradient bound it starts at a twentieth.
            Play is then shrunk towards the center where that pays.
        alpha: α. `tune` searches it with `lr`.
        eps: torch's is 1e-8. At 0, the loss's units do not matter.

    >>> import nsenv
    >>> agent = RMSprop()
    >>> agent.reset(nsenv.Facts(nsenv.Box(0, 100), gradient_bound=3))
    >>> agent.observe([3.0])
    >>> agent.act()
    array([45.])
    """

    feedbacks = ("gradient",)

    def __init__(self, lr: float | None = None, alpha: float = 0.99, eps: float = 0.0) -> None:
        self.lr, self.alpha = optional_positive("lr", lr), decay("alpha", alpha)
        self.eps = real("eps", eps)

    def tuning_grid(self, facts: Facts) -> dict[str, list[float]]:
        return {"lr": lr_grid(facts), "alpha": [0.9, 0.99, 0.999]}

    def build(self, facts: Facts) -> AgentState:
        return _state(self, facts, square_decay=self.alpha)


class Adam(CompiledAgent):
    """Adam (Kingma and Ba, 2015) as in `torch.optim.Adam`, projected onto the domain. In round t,

        m ← β₁m + (1 − β₁) g          v ← β₂v + (1 − β₂) g²
        x ← x − lr · m/(1 − β₁ᵗ) / (√(v/(1 − β₂ᵗ)) + eps)

    Args:
        lr: by default as in `RMSprop`. Torch's 0.001 is too slow to track.
        beta1: β₁. `tune` searches it with `lr`.
        beta2: β₂.
        eps: torch's is 1e-8. At 0, the loss's units do not matter.

    >>> import nsenv
    >>> agent = Adam()
    >>> agent.reset(nsenv.Facts(nsenv.Box(0, 100), gradient_bound=3))
    >>> agent.observe([3.0])
    >>> agent.act()
    array([49.5])
    """

    feedbacks = ("gradient",)

    def __init__(
        self, lr: float | None = None, beta1: float = 0.9, beta2: float = 0.999, eps: float = 0.0
    ) -> None:
        self.lr, self.eps = optional_positive("lr", lr), real("eps", eps)
        self.beta1, self.beta2 = decay("beta1", beta1), decay("beta2", beta2)

    def tuning_grid(self, facts: Facts) -> dict[str, list[float]]:
        return {"lr": lr_grid(facts), "beta1": [0.0, 0.5, 0.9]}

    def build(self, facts: Facts) -> AgentState:
        return _state(self, facts, mean_decay=self.beta1, square_decay=self.beta2, unbiased=True)
