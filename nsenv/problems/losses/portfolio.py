"""Online portfolio selection: sharing wealth among assets, round by round."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from nsenv.jit import Matrix, OutVector, Vector, inline, kernel
from nsenv.options import Array, UsageError, choice, flag
from nsenv.problems.building import drift_without_data, read_data, settle_dim
from nsenv.problems.domains import Box, Simplex
from nsenv.problems.drifts import Table
from nsenv.problems.losses.base import LossFamily
from nsenv.problems.objective import Distance
from nsenv.problems.problem import Problem

_SYNTHETIC_RETURN = 0.05


def portfolio(
    dim: int | None = None,
    horizon: int | None = None,
    drift: Any = None,
    values: str | None = None,
    cash: bool = True,
    **reading: Any,
) -> Problem:
    """`nsenv/Portfolio-v0`: the negative log return of a portfolio. Convex, nearly linear.

        F(x; θ) = −log(1 + θᵀx)    on x ≥ 0, Σx ≤ 1

    x holds the shares of wealth in each asset, the remainder is cash, and θ holds the round's
    returns. By default there are two assets, and the noise is 0.02, or 0 for a table.

    Args:
        dim: The size of x.
        horizon: The number of rounds.
        drift: How the returns move. Built-in drifts keep them within ±0.05.
        values: What a table's columns hold: "prices", "returns" (0.01 is 1%), or
            "inverse-prices" (units of the asset for one unit of cash). n prices give n − 1 rounds.
        cash: With False all wealth is invested: the last asset takes the remainder 1 − Σx, so θ
            has dim + 1 returns, and the domain's center is the equal split.
        **reading: `data=` replays a table. See `nsenv.data.tables.read_table`.

    >>> import gymnasium as gym, pandas as pd, nsenv
    >>> env = gym.make("nsenv/Portfolio-v0", data=pd.Series([100, 120]), values="prices")
    >>> _ = env.reset(seed=0)
    >>> round(env.step([0.5])[1], 4)  # log(1.1)
    0.0953
    """
    if reading.get("data") is None:
        drift = drift_without_data(drift, values=values, **reading)
        is_array = isinstance(drift, Table)
        assets = settle_dim(None, drift, 2) if is_array else settle_dim(dim, None, 2) + (not cash)
        loss = Portfolio(assets, cash)
        if dim not in (None, loss.domain.dim):
            raise UsageError(f"dim is {dim}, but the drift's columns give {loss.domain.dim}")
        return Problem.drifting(loss, drift, horizon, noise=0.02)
    if values is None:
        raise UsageError(
            "say what the columns hold: values='prices', 'returns' (0.01 is 1%), or "
            "'inverse-prices' (units of the asset for one unit of cash)"
        )
    are_returns = choice("values", values, ("prices", "returns", "inverse-prices")) == "returns"
    table = read_data(drift, horizon, **reading, lead_in=0 if are_returns else 1)
    if are_returns:
        table.require(table.values > -1, "a return must be above −1 (0.01 is 1%)")
        returns = table.values
    else:
        table.require(table.values > 0, "a price must be positive")
        old, new = table.values[:-1], table.values[1:]
        returns = (new / old if values == "prices" else old / new) - 1
    return Problem.replaying(Portfolio(returns.shape[1], cash), returns, table, dim, None)


class Portfolio(LossFamily):
    cash: bool
    valid_range = (math.nextafter(-1.0, 0.0), math.inf)
    strong_convexity = 0.0

    def __init__(self, assets: int, cash: bool = True) -> None:
        self.cash = flag("cash", cash)
        if assets == 1 and not cash:
            raise UsageError("with cash=False, a portfolio needs at least two assets")
        self.domain = Simplex(assets if cash else assets - 1)
        self.drift_box = Box(-_SYNTHETIC_RETURN, _SYNTHETIC_RETURN, dim=assets)

    @kernel
    def evaluate(self, x: Vector, returns: Vector, gradient: OutVector) -> float:
        gain, remainder = _gain(self, x, returns)
        for i in range(x.size):
            gradient[i] = (remainder - returns[i]) / (1 + gain)
        return -math.log1p(gain)

    @kernel
    def value(self, x: Vector, returns: Vector, _: OutVector) -> float:
        return -math.log1p(_gain(self, x, returns)[0])

    def valid_set(self) -> str:
        return "returns above −1"

    def gradient_bound(self, low: Array, high: Array) -> float:
        low, high = self._with_remainder(low), self._with_remainder(high)
        excess = np.maximum(high[-1] - low[:-1], high[:-1] - low[-1])
        return float(np.linalg.norm(excess) / (1 + low.min()))

    def make_distance(self, p: float) -> Distance:
        return _Distance(loss=self, p=p) if p == math.inf else super().make_distance(p)

    def minimizers(self, theta: Array) -> Array:
        best = np.roll(self._with_remainder(theta), 1, axis=1).argmax(axis=1)  # ties go to cash
        return np.asarray(best[:, None] == 1 + np.arange(self.domain.dim), np.float64)

    def _with_remainder(self, returns: Array) -> Array:
        """Return the returns with, last, that of the remainder."""
        return np.insert(returns, self.domain.dim, 0.0, axis=-1) if self.cash else returns


@inline
def _gain(loss: Portfolio, x: Vector, returns: Vector) -> tuple[float, float]:
    """Return the portfolio's return, and that of the remainder."""
    gain = remainder = 0.0 if loss.cash else returns[x.size]
    for i in range(x.size):
        gain += x[i] * (returns[i] - remainder)
    return gain, remainder


class _Distance(Distance):
    @kernel
    def measure(self, returns: Matrix, out: OutVector) -> None:
        """A ratio of affine functions peaks at a vertex: all wealth in one asset."""
        for t in range(len(out)):
            growth = 0.0
            for i in range(returns.shape[1]):
                old, new = returns[t, i], returns[t + 1, i]
                growth = max(growth, abs(new - old) / (1 + min(old, new)))
            out[t] = math.log1p(growth)
