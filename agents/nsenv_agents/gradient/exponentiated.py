"""Exponentiated gradient: multiplicative updates of a portfolio's shares."""

from __future__ import annotations

import math

import numpy as np

from nsenv.agent.compiled import CompiledAgent
from nsenv.agent.facts import Facts
from nsenv.agent.state import AgentState
from nsenv.jit import OutVector, Vector, kernel
from nsenv.options import UsageError, optional_positive, positive
from nsenv.problems.domains import Simplex
from nsenv_agents.gradient.hedge import exponentiate
from nsenv_agents.gradient.scaled import ScaledState, gradient_size, measure
from nsenv_agents.gradient.shrinkage import shrunk
from nsenv_agents.scales import doublings, planned_horizon, tamed

_LEAST_SHARE = 1e-12  # a restart must leave every share able to grow


class SharesState(ScaledState):
    step: float
    relative_step: float  # in units of 1/G
    log_shares: OutVector  # the last is that of the remainder, 1 − Σx

    @kernel
    def start_here(self) -> None:
        remainder = 1.0
        for i in range(self.x.size):
            self.log_shares[i] = math.log(max(self.x[i], _LEAST_SHARE))
            remainder -= self.x[i]
        self.log_shares[-1] = math.log(max(remainder, _LEAST_SHARE))

    @kernel
    def update(self, gradient: Vector) -> None:
        if not measure(self, gradient):
            return
        x, log_shares = self.x, self.log_shares
        step, largest = self.step or self.relative_step / self.typical_size, log_shares[-1]
        for i in range(x.size):
            log_shares[i] -= step * tamed(gradient[i])
            largest = max(largest, log_shares[i])
        total = exponentiate(log_shares, x.size, largest)
        for i in range(x.size):
            x[i] = exponentiate(log_shares, i, largest)
            total += x[i]
        for i in range(x.size):
            x[i] /= total


class EG(CompiledAgent):
    """Exponentiated gradient (Helmbold, Schapire, Singer and Warmuth, 1998), on the simplex.

    The N = d + 1 shares, x and the remainder 1 − Σx, start equal. With 0 as the remainder's g,

        share_i ← share_i · exp(−η g_i) / Z

    On a portfolio this is the paper's rule, in which each share grows by exp(η × the asset's price
    ratio / the portfolio's). The remainder is cash, or with `cash=False` the last asset.

    Args:
        step: η. By default it is `rate` · √(2 ln N/T)/G, divided by √(1 + τ) under a delay τ.
            G is as in `Ader`, or with no gradient bound, the gradients' root mean square so far.
            Play is then shrunk towards the center where that pays.
        rate: multiplies the default η. `tune` searches it.

    >>> import nsenv
    >>> agent = EG(step=5)
    >>> agent.reset(nsenv.Facts(nsenv.Simplex(2)))
    >>> agent.observe([-0.02, 0.01])
    >>> agent.act().round(3)
    array([0.362, 0.311])
    """

    feedbacks = ("gradient",)

    def __init__(self, step: float | None = None, rate: float = 1.0) -> None:
        self.step, self.rate = optional_positive("step", step), positive("rate", rate)

    def tuning_grid(self, facts: Facts) -> dict[str, list[float]]:
        return {"rate": doublings(1.0, 6, 10)}

    def build(self, facts: Facts) -> AgentState:
        if not isinstance(facts.domain, Simplex):
            kind = type(facts.domain).__name__
            raise UsageError(f"eg needs a Simplex, as on Portfolio, not a {kind}; choose ons")
        rounds = planned_horizon(facts) * (facts.delay + 1)
        state = SharesState(
            facts,
            step=self.step or 0.0,
            relative_step=self.rate * math.sqrt(2 * math.log(facts.dim + 1) / rounds),
            stated_size=gradient_size(None, facts),
            learns_reach=False,
            log_shares=np.zeros(facts.dim + 1),
        )
        return state if self.step else shrunk(state, facts)
