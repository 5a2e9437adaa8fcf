"""The convex quadratic that the filters agree on, and its minimizer over the domain."""

from __future__ import annotations

import math

import numpy as np

from nsenv.jit import OutMatrix, OutVector, Struct, Vector, copy, inline, kernel, squared_distance
from nsenv.jit.hints import expect_short_loops
from nsenv.problems.domains import Domain
from nsenv.problems.domains.geometry import project

_DESCENT_STEPS = 8


class Model(Struct):
    """Its coordinates are (x − origin)/half_widths, and its Hessian has a block for each filter."""

    width: int  # of a block
    half_widths: Vector
    is_round: bool  # so that projecting Newton's point gives the minimizer
    origin: OutVector
    slopes: OutVector
    hessian: OutMatrix  # each row within its block
    axes: OutMatrix  # its eigenvectors, likewise
    curvatures: OutVector  # its eigenvalues
    errors: OutVector  # each axis's slope's variance over its curvature: twice the regret of that
    newton: OutVector  # the minimizer, in the domain or not
    trial: OutVector
    ahead: OutVector

    def __init__(self, half_widths: Vector, width: int, is_round: bool) -> None:
        self.half_widths, self.width, self.is_round = half_widths, width, is_round
        self.origin, self.slopes, self.curvatures, self.errors = np.zeros((4, half_widths.size))
        self.newton, self.trial, self.ahead = np.zeros((3, half_widths.size))
        self.hessian, self.axes = np.zeros((2, half_widths.size, width))

    @kernel(reorders=True)
    def rise(self, x: Vector) -> float:
        """Return the value at x less that at the origin."""
        if self.width > 1:
            return block_rise(self, x, 0)
        total, curvatures = 0.0, self.curvatures
        for i in range(x.size):  # the sum of `block_rise`, in a form that vectorizes
            step = way(self, x, i)
            total += (self.slopes[i] + curvatures[i] * step / 2) * step
        return total

    @kernel
    def turn_axes(self) -> None:
        """One sweep of Jacobi's method, which is enough since the Hessian changes little."""
        expect_short_loops()
        axes, hessian = self.axes, self.hessian
        for p in range(self.width):
            for q in range(p):
                coupling = gap = size = 0.0
                for i in range(self.width):
                    for j in range(self.width):
                        coupling += hessian[i, j] * axes[p, i] * axes[q, j]
                        gap += hessian[i, j] * (axes[p, i] * axes[p, j] - axes[q, i] * axes[q, j])
                    size += abs(hessian[i, i])
                if abs(coupling) > 1e-4 * size:
                    angle = math.atan2(2 * coupling, gap) / 2
                    cos, sin = math.cos(angle), math.sin(angle)
                    for i in range(self.width):
                        one, other = axes[p, i], axes[q, i]
                        axes[p, i], axes[q, i] = cos * one + sin * other, cos * other - sin * one

    @kernel
    def aim(self, domain: Domain, target: OutVector) -> None:
        """Move the target to Newton's point or, if that leaves the domain, by projected steps."""
        expect_short_loops()
        width, widths, trial, ahead = self.width, self.half_widths, self.trial, self.ahead
        copy(self.newton, ahead)
        project(ahead, domain)
        is_exact = self.is_round or squared_distance(self.newton, ahead) == 0
        if is_exact or self.rise(ahead) < self.rise(target):
            copy(ahead, target)
        if is_exact:
            return
        steepest = 0.0
        for i in range(target.size):
            size, ahead[i] = 0.0, target[i]
            for j in range(width):
                size += abs(self.hessian[i, j]) / widths[j if width > 1 else i]
            steepest = max(steepest, size / widths[i])
        for step in range(_DESCENT_STEPS):
            for i in range(target.size):
                slope = self.slopes[i] + bend(self, ahead, 0 if width > 1 else i, i)
                trial[i] = ahead[i] - slope / (widths[i] * steepest)
            domain.move_inside(trial)
            for i in range(target.size):
                ahead[i] = trial[i] + step / (step + 3) * (trial[i] - target[i])
                target[i] = trial[i]


@inline
def way(model: Model, x: Vector, i: int) -> float:
    return float((x[i] - model.origin[i]) / model.half_widths[i])


@inline
def bend(model: Model, x: Vector, first: int, i: int) -> float:
    """Return slope i at x less that at the origin. Its block begins at `first`."""
    total = 0.0
    for j in range(model.width):
        total += model.hessian[i, j] * way(model, x, first + j)
    return total


@inline
def block_rise(model: Model, x: Vector, first: int) -> float:
    expect_short_loops()
    total = 0.0
    for i in range(first, first + model.width):
        total += (model.slopes[i] + bend(model, x, first, i) / 2) * way(model, x, i)
    return total
