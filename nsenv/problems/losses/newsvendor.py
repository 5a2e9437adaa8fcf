"""The newsvendor problem: ordering against uncertain demand."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

import numpy as np

from nsenv.data.history import Rows
from nsenv.data.scales import Excess, derived_bound, first_tenth
from nsenv.jit import Matrix, OutVector, Vector, inline, kernel
from nsenv.options import Array, UsageError, vector
from nsenv.problems.building import drift_without_data, make_box, read_data, settle_dim
from nsenv.problems.domains import Box
from nsenv.problems.drifts import Table
from nsenv.problems.losses.base import LossFamily
from nsenv.problems.objective import Distance
from nsenv.problems.problem import Problem, Replay


def newsvendor(
    dim: int | None = None,
    horizon: int | None = None,
    drift: Any = None,
    overage: Any = 1.0,
    underage: Any = 3.0,
    bounds: Any = None,
    **reading: Any,
) -> Problem:
    """`nsenv/Newsvendor-v0`: the cost of an order x against the demand θ. Convex, not smooth.

        F(x; θ) = Σ overage · (x_i − θ_i)⁺ + underage · (θ_i − x_i)⁺

    The gradient says only whether each product sold out, as a shop's own records do. By default
    there is one product, and the noise is 0.3, or 0 for a table.

    Args:
        dim: The number of products.
        horizon: The number of rounds.
        drift: How the demand moves. It is never negative.
        overage: The cost of a unit left over: one number, or one for each product.
        underage: The cost of a unit short, likewise.
        bounds: The least and the greatest order, by default (0, 1). For a table the default is 0
            to 4 times each product's largest demand before `rows`. With no earlier rows, the first
            tenth sets the bounds and is not scored, and so does an array's if it exceeds 1. Later
            demand beyond a default bound counts in full, in the regret too, with a warning. If that
            is so in over 1% of the rounds, `compare` asks for bounds.
        **reading: `data=` replays a table of demand. See `nsenv.data.tables.read_table`.

    >>> import gymnasium as gym, pandas as pd, nsenv
    >>> env = gym.make("nsenv/Newsvendor-v0", data=pd.Series([10, 20]), bounds=(0, 50))
    >>> _ = env.reset(seed=0)
    >>> [env.step([15])[1] for _ in range(2)]
    [-5.0, -15.0]
    """

    def costs(default: Any, dim: int, is_replayed: bool = True) -> Newsvendor:
        box = make_box(default if bounds is None else bounds, dim)
        return Newsvendor(box, overage, underage, bounds is None and is_replayed)

    if reading.get("data") is not None:
        table = read_data(drift, horizon, **reading, is_demand=True, needs_earlier=bounds is None)
        table.require(table.values >= 0, "demand cannot be negative")
        demand, high, excess = table.values[table.unscored :], None, None
        if bounds is None:
            high = derived_bound(table.earlier, "demand")
            excess = Excess.reported(demand, high, "demand")
        return Problem.replaying(costs((0, high), demand.shape[1]), demand, table, dim, excess)

    drift = drift_without_data(drift, **reading)
    dim = settle_dim(dim, drift, 1)
    given = Problem.drifting(costs((0, 1), dim, isinstance(drift, Table)), drift, horizon, 0.3)
    if bounds is not None or not isinstance(drift, Table):
        return given
    start, stop = first_tenth(given.horizon), given.horizon
    earlier, demand = drift.values[:start], drift.values[start:]
    if earlier.max() <= 1:
        return replace(given, excess=Excess.reported(drift.values, np.ones(dim), "demand"))
    if start == stop:
        raise UsageError("one row of demand cannot set the bounds; give bounds=(low, high)")
    high = derived_bound(earlier, "demand")
    rows, excess = Rows(np.arange(start, stop), demand), Excess.reported(demand, high, "demand")
    replay = Replay(start, stop, rows, {"drift": earlier}, True)
    loss, noise = costs((0, high), dim), given.default_noise
    return Problem(loss, Table(demand), len(demand), noise, replay, excess=excess)


@inline
def _cost(order: float, demand: float, overage: float, underage: float) -> float:
    return max(overage * (order - demand), underage * (demand - order))


@inline
def _ramp_power(first: float, last: float, p: float) -> float:
    """Return the mean of |v|^p as v runs evenly from first to last."""
    if abs(last - first) <= 1e-6 * abs(first):
        return float(abs((first + last) / 2) ** p)
    return float((last * abs(last) ** p - first * abs(first) ** p) / ((p + 1) * (last - first)))


class Newsvendor(LossFamily):
    overage: Vector
    underage: Vector
    valid_range = (0.0, math.inf)
    strong_convexity, smoothness = 0.0, math.inf

    def __init__(
        self, domain: Box, overage: Any = 1.0, underage: Any = 3.0, is_guess: bool = False
    ) -> None:
        """Bounds that are only a guess hold the agents, but not the orders made in hindsight."""
        if (domain.low < 0).any():
            raise UsageError(f"orders cannot be negative, but the bounds are {domain}")
        self.domain = self.drift_box = domain
        self._is_guess = is_guess
        self.overage = vector("overage", overage, domain.dim)
        self.underage = vector("underage", underage, domain.dim)
        if (np.minimum(self.overage, self.underage) <= 0).any():
            raise UsageError(f"overage and underage must be positive, not {overage} and {underage}")

    @kernel
    def evaluate(self, x: Vector, demand: Vector, gradient: OutVector) -> float:
        total = 0.0
        for i in range(x.size):
            overage, underage = self.overage[i], self.underage[i]
            total += _cost(x[i], demand[i], overage, underage)
            gradient[i] = overage * (x[i] > demand[i]) - underage * (x[i] < demand[i])
        return total

    @kernel
    def value(self, x: Vector, demand: Vector, _: OutVector) -> float:
        total = 0.0
        for i in range(x.size):
            total += _cost(x[i], demand[i], self.overage[i], self.underage[i])
        return total

    def gradient_bound(self, low: Array, high: Array) -> float:
        return float(np.linalg.norm(np.maximum(self.overage, self.underage)))

    def make_distance(self, p: float) -> Distance:
        exact = self.domain.dim == 1 or p in (2, math.inf)
        return _Distance(loss=self, p=p) if exact else super().make_distance(p)

    def minimizers(self, theta: Array) -> Array:
        return self.domain.project(theta)

    def minima(self, theta: Array) -> Array:
        return np.zeros(len(theta)) if self._is_guess else super().minima(theta)

    def static_minimizer(self, theta: Array) -> Array:
        fractiles = self.underage / (self.overage + self.underage)
        pairs = zip(theta.T, fractiles, strict=True)
        best = np.array([np.quantile(*pair, method="inverted_cdf") for pair in pairs])
        return best if self._is_guess else self.domain.project(best)

    def coordinate(self, i: int) -> Newsvendor:
        box = Box(self.domain.low[i], self.domain.high[i])
        return Newsvendor(box, self.overage[i], self.underage[i])

    def gradient_changes(self, theta: Array) -> Array:
        """A product's slope changes only between its two demands."""
        moved = np.diff(self.domain.project(theta), axis=0) != 0
        return np.asarray(moved @ (self.overage + self.underage) ** 2)


class _Distance(Distance):
    loss: Newsvendor

    @kernel
    def measure(self, demand: Matrix, out: OutVector) -> None:
        """A product's change is flat below both demands, flat above both, and linear between."""
        loss, domain, p = self.loss, self.loss.domain, self.p
        dim = demand.shape[1]
        for t in range(len(out)):
            lowest = highest = mean = variance = single = 0.0
            for i in range(dim):
                low, high = domain.low[i], domain.high[i]
                old, new = demand[t, i], demand[t + 1, i]
                over, under = loss.overage[i], loss.underage[i]
                first = _cost(low, new, over, under) - _cost(low, old, over, under)
                last = _cost(high, new, over, under) - _cost(high, old, over, under)
                lowest += min(first, last)
                highest += max(first, last)
                below = min(max((min(old, new) - low) / (high - low), 0.0), 1.0)
                above = min(max((high - max(old, new)) / (high - low), 0.0), 1.0)
                between = max(1 - below - above, 0.0)
                part = below * first + above * last + between * (first + last) / 2
                mean += part
                variance += below * first**2 + above * last**2 - part**2
                variance += between * (first**2 + first * last + last**2) / 3
                scale = max(abs(first), abs(last))
                if p != 2 and p != math.inf and scale > 0:
                    first, last = first / scale, last / scale
                    power = below * abs(first) ** p + above * abs(last) ** p
                    single = scale * (power + between * _ramp_power(first, last, p)) ** (1 / p)
            if p == math.inf:
                out[t] = max(highest, -lowest)
            else:
                out[t] = math.sqrt(max(mean**2 + variance, 0.0)) if p == 2 else single
