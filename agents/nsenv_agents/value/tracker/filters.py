"""A Kalman filter for each block of coordinates and each hypothesis about the drift.

A filter's entries are the slope, its trend, the level and the Hessian of a quadratic around the
block's origin. If the Hessian is known, only the slope and the trend have covariances.
"""

from __future__ import annotations

import numpy as np

from nsenv.jit import OutCube, OutMatrix, OutVector, Struct, Vector, inline
from nsenv_agents.value.tracker.lanes import COUNT, Lanes, add, dot, lanes, place, store


class Filters(Struct):
    """Hypotheses lie along the last axis of every array. Functions work on the present block."""

    width: int  # of a block
    block: int
    weights: OutVector
    means: OutCube  # [block, entry]
    covariances: OutCube  # [block, entry · len(links) + entry]
    links: OutMatrix  # each entry's covariance with the last prediction

    def __init__(self, blocks: int, width: int, learns_curvature: bool) -> None:
        self.width, entries = width, 1 + 2 * width + width * (width + 1) // 2
        self.weights, self.means = np.zeros(COUNT), np.zeros((blocks, entries, COUNT))
        self.links = np.zeros((entries if learns_curvature else 2 * width, COUNT))
        self.covariances = np.zeros((blocks, len(self.links) ** 2, COUNT))


@inline
def hessian(width: int, i: int, j: int) -> int:
    """Return its place among the entries. Slope i is at i, its trend at width + i."""
    return 2 * width + 1 + max(i, j) * (max(i, j) + 1) // 2 + min(i, j)


@inline
def mean(filters: Filters, i: int) -> Lanes:
    return place(filters.means[np.uint64(filters.block), np.uint64(i)])


@inline
def covariance(filters: Filters, i: int, j: int) -> Lanes:
    pair = i * len(filters.links) + j
    return place(filters.covariances[np.uint64(filters.block), np.uint64(pair)])


@inline
def predict(filters: Filters, features: Vector) -> tuple[Lanes, Lanes]:
    """Return the mean and the variance of a linear function of the entries, and set the links."""
    prediction = variance = lanes(0.0)
    for i in range(features.size):
        prediction = prediction + features[i] * mean(filters, i)
    for i in range(len(filters.links)):
        link = lanes(0.0)
        for j in range(len(filters.links)):
            if features[j]:
                link = link + features[j] * covariance(filters, i, j)
        store(filters.links[i], link)
        variance = variance + features[i] * link
    return prediction, np.maximum(variance, 0.0)


@inline
def pooled(filters: Filters, means: Lanes, variances: Lanes) -> tuple[float, float]:
    """Return the mean and the variance over all hypotheses."""
    middle = dot(filters.weights, means)
    return middle, dot(filters.weights, variances + (means - middle) * (means - middle))


@inline
def adjust(filters: Filters, misses: Lanes, precisions: Lanes) -> None:
    """Learn that the last prediction missed by so much, which had this inverse of a variance."""
    for i in range(len(filters.links)):
        link = lanes(filters.links[i])
        add(mean(filters, i), precisions * misses * link)
        for j in range(len(filters.links)):
            add(covariance(filters, i, j), -precisions * (link * filters.links[j]))


@inline
def blend(
    filters: Filters, entry: int, kept: Lanes | float, other: int, taken: Lanes | float
) -> None:
    """Replace an entry by `kept` times itself plus `taken` times another."""
    store(mean(filters, entry), kept * mean(filters, entry) + taken * mean(filters, other))
    if max(entry, other) < len(filters.links):
        for i in range(len(filters.links)):
            row = covariance(filters, entry, i)
            store(row, kept * row + taken * covariance(filters, other, i))
        for i in range(len(filters.links)):
            column = covariance(filters, i, entry)
            store(column, kept * column + taken * covariance(filters, i, other))
