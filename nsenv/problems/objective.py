"""A loss as kernels see it, and the way that it measures its own changes."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any, ClassVar

import numpy as np

from nsenv.jit import Matrix, OutVector, Struct, Vector, inline, kernel
from nsenv.options import Array, UsageError
from nsenv.problems.domains import Domain


class Objective(Struct, ABC):
    """The functions F(·; θ) on one domain."""

    domain: Domain
    #: A numerical gradient's least step, and its step for each unit of the loss. 0 if it is exact.
    least_step: float
    step_growth: float
    #: 0 for a merely convex loss and ∞ for a non-smooth one. None means unknown.
    strong_convexity: float | None = None
    smoothness: float | None = None

    def __init_subclass__(cls) -> None:
        if "evaluate" in vars(cls) and "value" not in vars(cls):
            cls.value = vars(cls)["evaluate"]  # type: ignore[method-assign]
        super().__init_subclass__()

    @kernel
    @abstractmethod
    def evaluate(self, x: Vector, theta: Vector, gradient: OutVector, /) -> float:
        """Return F(x; θ), and write its gradient, for which there is always room."""

    @kernel
    def value(self, x: Vector, theta: Vector, scratch: OutVector, /) -> float:
        """Return F(x; θ). It is `evaluate`, unless a loss overrides it to save the gradient."""
        return self.evaluate(x, theta, scratch)


@inline
def difference_step(loss: Objective, value: Any) -> Any:
    """Return a numerical gradient's step, which grows to stay clear of a large value's rounding."""
    grown = np.maximum(loss.least_step, loss.step_growth * np.abs(value))
    return np.minimum(grown, 1e3 * loss.least_step)


@inline
def gradient_error(loss: Objective, value: Any) -> Any:
    """Return the error that rounding leaves in each entry of a numerical gradient."""
    return 2e-16 * np.abs(value) / (difference_step(loss, value) if loss.least_step else np.inf)


class Distance(Struct, ABC):
    """A method for ‖f_{t+1} − f_t‖_p. It is `estimated` unless exact or a true upper bound."""

    loss: Objective
    p: float
    estimated: ClassVar[bool] = False
    is_affine: ClassVar[bool] = False  # whether f_{t+1} − f_t always is

    @kernel
    @abstractmethod
    def measure(self, theta: Matrix, out: OutVector, /) -> None:
        """Write the distance from row t to row t + 1 to out[t], or NaN where it cannot tell."""

    def checked(self, distances: Array) -> Array:
        """Return what `measure` wrote, unless it could not tell."""
        if self.estimated and np.isnan(distances).any():
            t = int(np.isnan(distances).argmax())
            raise UsageError(
                f"sampling cannot measure the change from round {t} to {t + 1} at p = {self.p:g}: "
                "θ changes, but too few sample points show it. For a built-in loss use p = 2 or "
                "p = inf; for your own, give Loss(distance=...)"
            )
        return distances
