"""An episode's ground truth."""

from __future__ import annotations

import math
import operator
from functools import cached_property
from typing import Any

import numpy as np

from nsenv.jit.portable import Cached
from nsenv.options import Array, UsageError, exponent, positive, whole
from nsenv.problems.losses.base import LossFamily
from nsenv.problems.variation.gradients import searched_changes
from nsenv.problems.variation.mean import mean_over_rounds

_KEPT_NUMBERS = 2**22  # minimizers that took work are kept, up to 32 MiB


def _frozen(array: Array) -> Array:
    array.flags.writeable = False
    return array


class FunctionSequence(Cached):
    """An episode's ground truth, `env.unwrapped.sequence`. For analysis, never for agents.

    It holds the losses f_t = F(·; theta[t]) of the family `loss`, for t = 0 … T−1. Each figure is
    worked out when it is first asked for.

    >>> import gymnasium as gym, nsenv
    >>> env = gym.make("nsenv/Quadratic-v0", drift=[[0.0], [0.5], [-0.5]])
    >>> _ = env.reset(seed=0)
    >>> truth = env.unwrapped.sequence
    >>> truth.value(1, [1]), truth.minimizer(1), truth.static_minimum
    (0.125, array([0.5]), 0.25)
    >>> truth.path_length(), truth.gradient_variation(), truth.distances()
    (1.5, 1.25, array([0.625, 1.   ]))
    """

    def __init__(self, loss: LossFamily, theta: Array) -> None:
        self.loss, self.domain = loss, loss.domain
        self.theta = _frozen(np.ascontiguousarray(theta, dtype=np.float64))
        self.horizon = len(theta)

    def __len__(self) -> int:
        return self.horizon

    def value(self, t: int, x: Any) -> float:
        return self.loss.value(*self._arguments(t, x), np.empty(self.domain.dim))

    def gradient(self, t: int, x: Any) -> Array:
        gradient = np.empty(self.domain.dim)
        self.loss.evaluate(*self._arguments(t, x), gradient)
        return gradient

    def minimizer(self, t: int) -> Array:
        return np.array(self.minimizers[self._round(t)])

    def minimum(self, t: int) -> float:
        return float(self.minima[self._round(t)])

    @cached_property
    def minimizers(self) -> Array:
        return _frozen(self.loss.minimizers(self.theta))

    def minimizers_at(self, rounds: Any) -> Array:
        """Return these rounds' minimizers, without solving for any other."""
        if "minimizers" in vars(self):
            return np.asarray(self.minimizers[rounds])
        return self.loss.minimizers(self.theta[rounds])

    @cached_property
    def minima(self) -> Array:
        needs_minimizers = type(self.loss).minima is LossFamily.minima
        if needs_minimizers and self.horizon * self.domain.dim <= _KEPT_NUMBERS:
            return _frozen(self.loss.values(self.minimizers, self.theta))
        return _frozen(self.loss.minima(self.theta))

    @cached_property
    def static_losses(self) -> Array:
        """Each round's loss at the best single point in hindsight."""
        points = np.tile(self.loss.static_minimizer(self.theta), (self.horizon, 1))
        return _frozen(self.loss.values(points, self.theta))

    @property
    def static_minimum(self) -> float:
        """The total loss of the best single point in hindsight."""
        return float(self.static_losses.sum())

    def static_regret(self, dynamic_regret: Any) -> Any:
        """Convert a whole episode's dynamic regret to regret against the best single point."""
        return dynamic_regret + float(self.minima.sum()) - self.static_minimum

    def interval_minima(self, length: int) -> Array:
        """Return the total loss of the best single point over each run of `length` rounds."""
        if whole("length", length) > self.horizon:
            raise UsageError(f"an interval has at most {self.horizon} rounds, not {length}")
        runs = (self.theta[t : t + int(length)] for t in range(self.horizon - int(length) + 1))
        return np.array([FunctionSequence(self.loss, run).static_minimum for run in runs])

    def path_length(self, power: float = 1) -> float:
        """Return Σ_t ‖x*_{t+1} − x*_t‖^power, a total, along the points of `minimizer`."""
        moves = np.linalg.norm(np.diff(self.minimizers, axis=0), axis=1)
        return float((moves ** positive("power", power)).sum())

    def gradient_variation(self) -> float:
        """Return Σ_t sup_x ‖∇f_{t+1}(x) − ∇f_t(x)‖², a total. An estimate is a lower bound."""
        changes = self.loss.gradient_changes(self.theta)
        if changes is None:
            changes = searched_changes(self.loss, self.theta, self.minimizers)
        return float(changes.sum())

    def is_gradient_estimate(self) -> bool:
        """Say whether the gradient variation comes from a search, for lack of a closed form."""
        return self.loss.gradient_changes(self.theta[:2]) is None

    def distances(self, p: float = math.inf) -> Array:
        """Return ‖f_{t+1} − f_t‖_p for t = 0 … T−2, as a mean over the domain."""
        p = exponent("p", p)
        if p not in self._distances:
            self.keep_distances(p, self.loss.distances(self.theta, p))
        return self._distances[p]

    def keep_distances(self, p: float, distances: Array) -> None:
        """Remember distances that have been measured already, as a budget's fit does."""
        self._distances[p] = _frozen(distances)

    def variation(self, p: float = math.inf, q: float = 1) -> float:
        """Return Var_{p,q}, a mean per round. Besbes, Gur and Zeevi's total is T · Var_{∞,1}."""
        return mean_over_rounds(self.distances(p), exponent("q", q))

    def is_estimate(self, p: float = math.inf) -> bool:
        """Say whether the variation at this p comes from sampling."""
        return self.loss.distance(exponent("p", p)).estimated

    @cached_property
    def last_fit(self) -> tuple[object, FunctionSequence | None]:
        """The budget that was last fitted to this sequence, and the rewrite if it took one."""
        return None, None

    @cached_property
    def references(self) -> dict[Any, Array]:
        """The costs of each comparator that has been asked for them."""
        return {}

    @cached_property
    def _distances(self) -> dict[float, Array]:
        return {}

    def _round(self, t: int) -> int:
        if not 0 <= operator.index(t) < self.horizon:
            raise UsageError(f"rounds count from 0 to {self.horizon - 1}, not {t}")
        return t

    def _arguments(self, t: int, x: Any) -> tuple[Array, Array]:
        return self.domain.point(x), self.theta[self._round(t)]
