"""Kernels on any domain: projection, support function, covariance and barrier."""

from __future__ import annotations

import math

import numpy as np

from nsenv.jit import OutMatrix, OutVector, Vector, dot, inline, kernel, squared_distance
from nsenv.jit.hints import expect_short_loops
from nsenv.options import Array
from nsenv.problems.domains.base import BALL, BOX, SIMPLEX, Domain

# A point this many diameters away projects like any farther one on its ray, up to 1 / FAR.
FAR = 1e6


@inline
def project(x: Array, domain: Domain) -> None:
    """Move x to the nearest point of the domain. A box, the usual case, takes no call."""
    if domain.kind == BOX:
        low, high = domain.low, domain.high
        for i in range(x.size):
            if x[i] < low[i] or x[i] > high[i]:
                x[i] = low[i] if x[i] < low[i] else high[i]
    else:
        domain.move_inside(x)


@inline
def project_copy(source: Array, x: Array, domain: Domain) -> None:
    """Write the projection of `source` to x: on a box, in one pass."""
    expect_short_loops()
    if domain.kind == BOX:
        for i in range(x.size):
            x[i] = min(max(source[i], domain.low[i]), domain.high[i])
    else:
        for i in range(x.size):
            x[i] = source[i]
        domain.move_inside(x)


@inline
def pull_within(x: Array, domain: Domain, distance: float) -> None:
    """Move x along its ray from the center until it is at most `distance` away."""
    center = domain.center
    length = math.sqrt(squared_distance(x, center))
    if length > distance:
        shrink = 1.0
        if length == math.inf:  # the squares overflowed
            shrink, length = 1e-160, 0.0
            for i in range(x.size):
                length += (x[i] * shrink) ** 2
            length = math.sqrt(length)
        for i in range(x.size):
            x[i] = center[i] + (x[i] - center[i]) * shrink * (distance / length)


@inline
def descend(x: Array, gradient: Array, step: float, domain: Domain) -> None:
    """Take one projected gradient step."""
    for i in range(x.size):
        x[i] -= step * gradient[i]
    project(x, domain)


@inline
def project_with_margin(x: Array, domain: Domain, margin: float) -> None:
    """Project onto the domain shrunk towards its center by the fraction `margin`."""
    center = domain.center
    for i in range(x.size):
        x[i] = center[i] + (x[i] - center[i]) / (1 - margin)
    project(x, domain)
    for i in range(x.size):
        x[i] = center[i] + (x[i] - center[i]) * (1 - margin)


@kernel(allocates=True)
def _curved_reach(x: Vector, slope: Vector, sign: float, domain: Domain) -> float:
    length = math.sqrt(dot(slope, slope))
    if domain.kind == BALL:
        return float(
            sign * (dot(slope, domain.center) - dot(slope, x)) + domain.diameter / 2 * length
        )
    if domain.kind == SIMPLEX or length == 0:
        best = 0.0
        for i in range(x.size):
            best = max(best, sign * slope[i])
        return best - sign * dot(slope, x)
    # The projection of a far point solves the linear program. The last term bounds what is left.
    far = np.empty(x.size)
    for i in range(x.size):
        far[i] = x[i] + sign * slope[i] / length * (FAR / 2 * domain.diameter)
    domain.move_inside(far)
    slack = 2 * length * math.sqrt(squared_distance(far, x)) / FAR
    return sign * (dot(slope, far) - dot(slope, x)) + slack


@inline
def reach(x: Array, slope: Array, sign: float, domain: Domain) -> float:
    """Return the maximum of sign · slopeᵀ(y − x) over the points y of the domain."""
    if domain.kind != BOX:
        return float(_curved_reach(x, slope, sign, domain))
    total = 0.0
    for i in range(x.size):
        low, high = domain.low[i], domain.high[i]
        total += max(sign * slope[i] * (low - x[i]), sign * slope[i] * (high - x[i]))
    return total


@inline
def linear_variance(slope: Array, domain: Domain) -> float:
    """Return the variance of slopeᵀx for x uniform on a box, a ball or the simplex."""
    dim, total = slope.size, 0.0
    if domain.kind == BOX:
        for i in range(dim):
            low, high = domain.low[i], domain.high[i]
            total += (slope[i] * (high - low)) ** 2
        return total / 12
    if domain.kind == BALL:
        return float(dot(slope, slope) * (domain.diameter / 2) ** 2 / (dim + 2))
    for i in range(dim):
        total += slope[i]
    return (dot(slope, slope) - total**2 / (dim + 1)) / ((dim + 1) * (dim + 2))


@inline
def _add_outer(hessian: Array, normal: Array, weight: float) -> None:
    for i in range(normal.size):
        for j in range(i + 1):
            hessian[i, j] += weight * normal[i] * normal[j]


@kernel
def barrier_derivatives(
    x: Vector, domain: Domain, gradient: OutVector, hessian: OutMatrix
) -> float:
    """Write the log barrier's gradient and its Hessian's lower triangle (a box: its diagonal).

    Return the smallest slack, which is positive strictly inside the domain.
    """
    dim = x.size
    if domain.kind == BOX:
        smallest = math.inf
        for i in range(dim):
            low, high = domain.low[i], domain.high[i]
            below, above = x[i] - low, high - x[i]
            gradient[i] = 1 / above - 1 / below
            hessian[i, i] = (1 / above) ** 2 + (1 / below) ** 2
            smallest = min(smallest, min(below, above))
        return smallest
    for i in range(dim):
        gradient[i] = 0.0
        for j in range(i + 1):
            hessian[i, j] = 0.0
    if domain.kind == BALL:
        slack = (domain.diameter / 2) ** 2 - squared_distance(x, domain.center)
        for i in range(dim):
            gradient[i] = 2 * (x[i] - domain.center[i]) / slack
            hessian[i, i] = 2 / slack
        _add_outer(hessian, gradient, 1.0)
        return float(slack / domain.diameter)
    if domain.kind == SIMPLEX:
        smallest = 1.0
        for i in range(dim):
            smallest -= x[i]
        for i in range(dim):
            gradient[i] = 1 / smallest
        _add_outer(hessian, gradient, 1.0)
        for i in range(dim):
            gradient[i] -= 1 / x[i]
            hessian[i, i] += 1 / x[i] ** 2
            smallest = min(smallest, x[i])
        return smallest
    smallest = math.inf
    for face in range(len(domain.faces)):
        normal = domain.faces[face, :dim]
        slack = domain.faces[face, dim] - dot(normal, x)
        for i in range(dim):
            gradient[i] += normal[i] / slack
        _add_outer(hessian, normal, 1 / slack**2)
        smallest = min(smallest, slack)
    return smallest
