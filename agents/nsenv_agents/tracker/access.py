"""Views into the tracker's state."""

from __future__ import annotations

from nsenv.options import Array
from nsenv.problems.kernels import inline
from nsenv_agents.tracker.layout import AXIS, DENSE, HESSIAN, MATRIX_START, SCALARS


@inline
def point(name: int, dim: int) -> slice:
    return slice(SCALARS + name * dim, SCALARS + (name + 1) * dim)


@inline
def columns(scalars: Array, vectors: Array) -> int:
    """Return how many entries of each matrix an axis keeps."""
    return len(vectors) if scalars[DENSE] else 1


@inline
def entry(matrix: int, count: int, k: int) -> int:
    """Return where a row keeps the k-th of its `count` entries of a matrix."""
    return MATRIX_START + matrix * count + k


@inline
def diagonal(matrix: int, count: int, i: int) -> int:
    return entry(matrix, count, i if count > 1 else 0)


@inline
def curvature(vectors: Array, count: int, i: int) -> float:
    return float(vectors[i, diagonal(HESSIAN, count, i)])


@inline
def along_axis(vector: Array, vectors: Array, count: int, i: int) -> float:
    if count == 1:
        return float(vector[i])
    axis, total = vectors[i, entry(AXIS, count, 0) :], 0.0
    for k in range(count):
        total += axis[k] * vector[k]
    return total


@inline
def add_along_axis(vector: Array, vectors: Array, count: int, i: int, length: float) -> None:
    if count == 1:
        vector[i] += length
        return
    axis = vectors[i, entry(AXIS, count, 0) :]
    for k in range(count):
        vector[k] += length * axis[k]
