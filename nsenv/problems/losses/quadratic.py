"""F(x; c) = ½ (x − c)ᵀ H (x − c)."""

from __future__ import annotations

import numpy as np

from nsenv.options import Array, UsageError, real
from nsenv.problems.domains import Domain
from nsenv.problems.kernels import Kernel, kernel
from nsenv.problems.losses.base import LossFamily, farthest
from nsenv.problems.signatures import EVALUATE
from nsenv.problems.variation import Ruler, affine_ruler


@kernel(EVALUATE)
def _round(x: Array, center: Array, constants: Array, gradient: Array) -> float:
    total = 0.0
    for i in range(x.size):
        gap = x[i] - center[i]
        total += gap * gap
        if gradient.size:
            gradient[i] = gap
    return total / 2


@kernel(EVALUATE, reorders=True)
def _stretched(x: Array, center: Array, hessian: Array, gradient: Array) -> float:
    total = 0.0
    for i in range(x.size):
        row, slope = hessian[i * x.size :], 0.0
        for j in range(x.size):
            slope += row[j] * (x[j] - center[j])
        total += slope * (x[i] - center[i])
        if gradient.size:
            gradient[i] = slope
    return total / 2


def _hessian(dim: int, condition: float) -> Array:
    """Spread the eigenvalues geometrically over [1, condition], along the cosine basis.

    Axes that are not the coordinates' give per-coordinate step sizes no free advantage.
    """
    angles = np.pi / dim * np.outer(np.arange(dim) + 0.5, np.arange(dim) + 0.5)
    basis = np.sqrt(2 / dim) * np.cos(angles)
    hessian = (basis * np.geomspace(1, condition, dim)) @ basis.T
    return np.asarray((hessian + hessian.T) / 2)


class Quadratic(LossFamily):
    def __init__(self, domain: Domain, condition: float = 1.0) -> None:
        self.condition = real("condition", condition, 1.0, 1e8)
        if condition > 1 and domain.dim == 1:
            raise UsageError("a condition number above 1 needs dim of at least 2")
        self.domain, self.drift_box = domain, domain.inner_box()
        self.constants = _hessian(domain.dim, condition).ravel() if condition > 1 else np.empty(0)
        self.strong_convexity, self.smoothness = 1.0, self.condition

    @property
    def evaluate(self) -> Kernel:
        return _stretched if self.condition > 1 else _round

    @property
    def hessian(self) -> Array:
        dim = self.domain.dim
        return self.constants.reshape(dim, dim) if self.condition > 1 else np.eye(dim)

    def gradient_bound(self, low: Array, high: Array) -> float:
        distance = farthest(self.domain, low, high)
        box = self.domain.inner_box()
        if (box.low <= low).all() and (high <= box.high).all():
            distance = min(distance, self.domain.diameter)
        return self.condition * distance

    def make_ruler(self, p: float) -> Ruler:
        return affine_ruler(self.domain, p)

    def minimizers(self, theta: Array) -> Array:
        if self.condition > 1:
            return self._solve_outside(theta, theta)
        return self.domain.project(theta)

    def minima(self, theta: Array) -> Array:
        box = self.domain.inner_box()
        if box.low.max() <= theta.min() and theta.max() <= box.high.min():
            return np.zeros(len(theta))
        return super().minima(theta)

    def static_minimizer(self, theta: Array) -> Array:
        return np.asarray(self.minimizers(theta.mean(axis=0, keepdims=True))[0])
