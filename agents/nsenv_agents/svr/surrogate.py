"""The function that a fit yields, and the kernels that it is made of."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from nsenv.options import Array, UsageError, finite_array, whole
from nsenv.problems.domains import Domain

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_PLOTTED_POINTS = 81


def _rbf(left: Array, right: Array) -> Array:
    halves = (left**2).sum(axis=1)[:, None] / 2 + (right**2).sum(axis=1) / 2
    return np.asarray(np.exp(left @ right.T - halves))


def _quadratic(left: Array, right: Array) -> Array:
    return np.asarray((1 + left @ right.T / 2) ** 2)


# Each has k(a, b) ≈ const + aᵀb near the origin, so C means the same for all.
KERNELS: dict[str, Callable[[Array, Array], Array]] = {
    "linear": lambda left, right: left @ right.T,
    "quadratic": _quadratic,
    "rbf": _rbf,
}


@dataclass(frozen=True)
class Surrogate:
    """The fitted loss, up to a constant: a bowl plus a support vector expansion.

        s(x) = curvature/2 · ‖x − anchor‖² + Σ coefficients_i · k(z(x), support_i)

    with z(x) = (x − origin)/length. `window`, `C` and `epsilon` are those of this fit.
    """

    domain: Domain
    kernel: str
    curvature: float
    anchor: Array
    origin: Array
    length: float
    support: Array
    coefficients: Array
    window: float
    C: float
    epsilon: float

    def _scaled(self, x: Any) -> tuple[Array, Array]:
        points = finite_array("x", x)
        if points.shape[-1:] != (self.domain.dim,):
            raise UsageError(f"points have {self.domain.dim} coordinates, not shape {points.shape}")
        return points, (points.reshape(-1, self.domain.dim) - self.origin) / self.length

    def value(self, x: Any) -> Any:
        """Return the surrogate at x, or at each row of x."""
        points, z = self._scaled(x)
        expansion = KERNELS[self.kernel](z, self.support) @ self.coefficients
        bowl = self.curvature / 2 * ((points - self.anchor) ** 2).sum(axis=-1)
        return bowl + expansion.reshape(points.shape[:-1])

    def gradient(self, x: Any) -> Array:
        """Return the surrogate's gradient at x, or at each row of x."""
        points, z = self._scaled(x)
        if self.kernel == "rbf":
            weights = _rbf(z, self.support) * self.coefficients
            slopes = weights @ self.support - weights.sum(axis=1, keepdims=True) * z
        else:
            bend = 0.5 if self.kernel == "quadratic" else 0.0
            slopes = ((1 + bend * z @ self.support.T) * self.coefficients) @ self.support
        bowl = self.curvature * (points - self.anchor)
        return np.asarray(bowl + slopes.reshape(points.shape) / self.length)

    def plot(self, ax: Axes | None = None, coordinates: tuple[int, ...] = (0, 1)) -> Axes:
        """Draw the surrogate over one or two coordinates, with the others as in the last probes."""
        import matplotlib.pyplot as plt

        domain = self.domain
        shown = [whole("a coordinate", i, minimum=0) for i in coordinates[: domain.dim]]
        if len(set(shown)) != len(shown) or len(shown) not in (1, 2) or max(shown) >= domain.dim:
            raise UsageError(f"choose one or two coordinates below {domain.dim}, not {coordinates}")
        ticks = np.linspace(domain.low[shown], domain.high[shown], _PLOTTED_POINTS).T
        grid = np.stack(np.meshgrid(*ticks), axis=-1)
        points = np.broadcast_to(self.origin, (*grid.shape[:-1], domain.dim)).copy()
        points[..., shown] = grid
        values = np.where(domain.contains(points), self.value(points), np.nan)
        values -= np.nanmin(values)
        probes = (self.origin + self.length * self.support)[:, shown].T
        ax = ax or plt.subplots()[1]
        if len(shown) == 1:
            ax.plot(ticks[0], values)
            ax.plot(probes[0], np.zeros_like(probes[0]), "k|")
            ax.set_ylabel("surrogate, above its minimum")
        else:
            filled = ax.contourf(*ticks, values, levels=16)
            ax.figure.colorbar(filled, ax=ax, label="surrogate, above its minimum")
            ax.plot(*probes, "w.", markersize=2)
            ax.set_ylabel(f"x[{shown[1]}]")
        ax.set_xlabel(f"x[{shown[0]}]")
        return ax
