"""Learning the Hessian from how the gradient answers the tracker's own moves."""

from __future__ import annotations

import math

from nsenv.options import Array
from nsenv.problems.kernels import inline, kernel
from nsenv_agents.tracker.access import *
from nsenv_agents.tracker.bank import STEP
from nsenv_agents.tracker.layout import *


@inline
def shift_forecast(row: Array, level: float, trend: float, variance: float) -> None:
    row[SLOPE] += level
    for j in range(FILTERS):
        row[LEVEL + j] += level
        row[LEVEL_VAR + j] += variance


@kernel(STEP)
def learn_curvature(scalars: Array, vectors: Array) -> None:
    """DOUBT is relative: the variance of entry (i, k) is DOUBT λ_i λ_k."""
    dim, count = len(vectors), columns(scalars, vectors)
    floor = max(scalars[LEAST_CURVATURE], scalars[TUNE + 10] * math.sqrt(scalars[GRADIENT_POWER]) / scalars[WIDTH], 1e-150)
    unexplained = top = 0.0
    for i in range(dim):
        unexplained += (vectors[i, NOISE] - scalars[LEAST_NOISE]) / dim
        top = max(top, curvature(vectors, count, i))
    floor = max(floor, scalars[TUNE + 32] * math.sqrt(unexplained) / scalars[WIDTH])
    floor = max(floor, scalars[TUNE + 33] * top * min(1.0, unexplained / scalars[GRADIENT_POWER])**2)
    floor = min(floor, scalars[MOST_CURVATURE])
    hessian, doubt, lever = entry(HESSIAN, count, 0), entry(DOUBT, count, 0), entry(LEVER, count, 0)
    lever_trend = entry(LEVER_TREND, count, 0)
    pull = information = 0.0
    for i in range(dim):
        vectors[i, DRIFT_SCALE] = curvature(vectors, count, i)
    for i in range(dim):
        row, unsure, effect = vectors[i], 0.0, 0.0
        for k in range(count):
            other = vectors[k if count > 1 else i]
            unsure += row[doubt + k] * other[DRIFT_SCALE] * row[lever + k] ** 2
            effect += row[hessian + k] * row[lever + k]
        row[SPREAD] += unsure * row[DRIFT_SCALE]
        row[SPREAD] = 1 / max(row[SPREAD], row[SURPRISE] ** 2 / scalars[TUNE + 11])
        pull += effect * row[SURPRISE] * row[SPREAD]
        information += effect * effect * row[SPREAD]
    common = scalars[SHARE + STEADY]
    common = common / (1 + common * information)
    growth = min(max(common * pull, -0.5), 0.5)
    scalars[SHARE + STEADY] = common + scalars[TUNE + 12] * (scalars[TUNE + 20] - common)
    for i in range(dim):
        row, effect = vectors[i], 0.0
        for k in range(count):
            effect += row[hessian + k] * row[lever + k]
        row[SURPRISE] -= growth * effect
    for i in range(dim):
        row, shift = vectors[i], 0.0
        for k in range(count):
            own = count == 1 or k == i
            other = vectors[k if count > 1 else i]
            pull = row[lever + k] * row[SURPRISE] * row[SPREAD]
            if not own:
                pull += other[lever + i] * other[SURPRISE] * other[SPREAD]
            size = row[DRIFT_SCALE] * other[DRIFT_SCALE]
            change = row[doubt + k] * size * pull + growth * row[hessian + k]
            if own:
                old = row[hessian + k]
                change = min(max(old + change, old / 2, floor), scalars[MOST_CURVATURE]) - old
            row[hessian + k] += change
            shift += change * row[lever + k]
        row[MOVED] = shift
    for i in range(dim):
        row = vectors[i]
        for k in range(count):
            own = count == 1 or k == i
            other = vectors[k if count > 1 else i]
            information = row[lever + k] ** 2 * row[SPREAD]
            if not own:
                information += other[lever + i] ** 2 * other[SPREAD]
            size = row[DRIFT_SCALE] * other[DRIFT_SCALE]
            left = row[doubt + k] / (1 + row[doubt + k] * size * information * scalars[TUNE + 21])
            row[doubt + k] = left + scalars[TUNE + 13] * ((scalars[TUNE + 14] if own else scalars[TUNE + 15] / dim) - left)
    for i in range(dim):
        row = vectors[i]
        shift_forecast(row, row[MOVED] * (1 - row[GAIN]), 0.0, 0.0)
        for k in range(count):
            row[lever_trend + k] -= row[TREND_GAIN] * row[lever + k]
            row[lever + k] = row[lever + k] * (1 - row[GAIN]) + row[lever_trend + k]
            row[lever_trend + k] *= 1 - 0.1 * row[GAIN]
    if count > 1:
        for i in range(dim):
            for k in range(i):
                a, b, off = vectors[i, hessian + i], vectors[k, hessian + k], vectors[i, hessian + k]
                if off * off * dim > scalars[TUNE + 16] * a * b:
                    _turn(vectors, i, k)
                    least = max(min(a, b) / 2, floor)
                    for n in (i, k):
                        vectors[n, hessian + n] = min(max(vectors[n, hessian + n], least), scalars[MOST_CURVATURE])
    flat = math.sqrt(scalars[GRADIENT_POWER]) / scalars[WIDTH] * scalars[TUNE + 18]
    mean = 0.0
    for i in range(dim):
        vectors[i, DRIFT_SCALE] = curvature(vectors, count, i) + flat
        mean += math.log(vectors[i, DRIFT_SCALE]) / dim
    mean = math.exp(-mean)
    for i in range(dim):
        vectors[i, DRIFT_SCALE] = (vectors[i, DRIFT_SCALE] * mean) ** 2


@inline
def _rotate(first: Array, second: Array, start: int, stop: int, cos: float, sin: float) -> None:
    for n in range(start, stop):
        first[n], second[n] = cos * first[n] + sin * second[n], cos * second[n] - sin * first[n]


@inline
def _blend(first: Array, second: Array, start: int, stop: int, part: float) -> None:
    for n in range(start, stop):
        gap = part * (second[n] - first[n])
        first[n] += gap
        second[n] -= gap


@inline
def _turn(vectors: Array, i: int, k: int) -> None:
    dim, first, second = len(vectors), vectors[i], vectors[k]
    hessian, doubt = entry(HESSIAN, dim, 0), entry(DOUBT, dim, 0)
    angle = math.atan(2 * first[hessian + k] / (first[hessian + i] - second[hessian + k])) / 2
    cos, sin = math.cos(angle), math.sin(angle)
    _rotate(first, second, LEVEL, LEVEL_VAR, cos, sin)
    _blend(first, second, LEVEL_VAR, SLOPE, sin * sin)
    _rotate(first, second, SLOPE, SLOPE_VAR, cos, sin)
    _blend(first, second, SLOPE_VAR, MATRIX_START, sin * sin)
    _rotate(first, second, MATRIX_START, doubt, cos, sin)
    _blend(first, second, doubt, doubt + dim, sin * sin)
    _rotate(first, second, doubt + dim, first.size, cos, sin)
    for n in range(dim):
        row = vectors[n]
        for matrix in (HESSIAN, LEVER, LEVER_TREND):
            at = entry(matrix, dim, 0)
            _rotate(row[at + i :], row[at + k :], 0, 1, cos, sin)
        _blend(row[doubt + i :], row[doubt + k :], 0, 1, sin * sin)
    first[hessian + k] = second[hessian + i] = 0.0


@kernel(STEP)
def carry_forecast(scalars: Array, vectors: Array) -> None:
    """Move the forecast to the new point, MOVED away."""
    count = columns(scalars, vectors)
    hessian, doubt, lever = entry(HESSIAN, count, 0), entry(DOUBT, count, 0), entry(LEVER, count, 0)
    for i in range(len(vectors)):
        row, change, unsure, total = vectors[i], 0.0, 0.0, 0.0
        for k in range(count):
            n = k if count > 1 else i
            moved = vectors[n, MOVED]
            change += row[hessian + k] * moved
            unsure += row[doubt + k] * curvature(vectors, count, n) * moved**2
            row[lever + k] += moved
            total += row[doubt + k] * curvature(vectors, count, n) * row[lever + k]**2
        unit = curvature(vectors, count, i) / row[NOISE]
        row[OFFSET] += row[MOVED]
        row[DOUBT_ADDED] = total * unit
        shift_forecast(row, change, 0.0, scalars[TUNE + 22] * unsure * unit)
