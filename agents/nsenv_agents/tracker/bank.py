"""A bank of Kalman filters that forecasts the gradient at the point played."""

from __future__ import annotations

import math

import numpy as np

from nsenv.options import Array
from nsenv.problems.kernels import OUT_MATRIX, OUT_VECTOR, VOID, kernel
from nsenv_agents.tracker.access import *
from nsenv_agents.tracker.layout import *

STEP = VOID(OUT_VECTOR, OUT_MATRIX)
LEVEL_RATES = np.array([0, 0.005, 0.014, 0.033, 0.075, 0.18, 0.5, 1.5, 6.0])
TREND_RATES = np.array([0.0005, 0.005, 0.012, 0.027, 0.06, 0.15, 0.5])
_PRIOR = np.array([3, 1, 1, 1, 1, 1, 1, 1, 1, 1, .7, .7, .7, .7, .7, .7])
_PRIOR = _PRIOR / _PRIOR.sum()
_TINY = 1e-150


@kernel(STEP)
def start_bank(scalars: Array, vectors: Array) -> None:
    count = columns(scalars, vectors)
    for j in range(FILTERS):
        trending = LEVEL_RATES.size <= j < STEADY
        rate = scalars[TUNE + 36] * TREND_RATES[j - LEVEL_RATES.size] if trending else 0.0
        scalars[WEIGHT + j] = scalars[PRIOR + j] if j < STEADY else _TINY
        scalars[LEVEL_NOISE + j] = (scalars[TUNE + 35] * LEVEL_RATES[j]) ** 2 if j < LEVEL_RATES.size else 0.0
        scalars[TREND_NOISE + j] = rate**4
        scalars[KEEPS_TREND + j] = trending or j >= STEADY
        for i in range(len(vectors)):
            row = vectors[i]
            row[LEVEL + j] = row[TREND + j] = row[COVARIANCE + j] = 0.0
            reach = scalars[TUNE + 0] * scalars[WIDTH] * curvature(vectors, count, i)
            row[LEVEL_VAR + j] = min(min(max(reach**2, scalars[GRADIENT_POWER] - row[NOISE] * row[NOISE_RATIO], row[NOISE] * scalars[TUNE+19]), (scalars[TUNE + 27] * scalars[GRADIENT_BOUND])**2) / row[NOISE], 1e12)
            row[TREND_VAR + j] = max(rate, scalars[TUNE + 1]) ** 3 if trending else 0.0
    for i in range(len(vectors)):
        vectors[i, SLOPE_VAR] = vectors[i, LEVEL_VAR]
    scalars[JUMPS] = 0.0
    scalars[HOME_VAR] = vectors[0, LEVEL_VAR] * vectors[0, NOISE]


@kernel(STEP, reorders=True)
def correct(scalars: Array, vectors: Array) -> None:
    for i in range(len(vectors)):
        row = vectors[i]
        seen, precision, total = row[SEEN], 1 / (15 * row[NOISE]), 0.0
        ratio = row[NOISE_RATIO]
        extra = row[DOUBT_ADDED] * scalars[TUNE + 17]
        row[SURPRISE] = seen - row[SLOPE]
        misfit = gain = trend_gain = 0.0
        for j in range(FILTERS):
            error = seen - row[LEVEL + j]
            inverse = 1 / (row[LEVEL_VAR + j] + ratio)
            wide = 1 / (row[LEVEL_VAR + j] + ratio + extra)
            excess = min(error * error * wide * precision, 1e6)
            fit = 1 / (1 + excess)
            inverse *= min(1.0, 2 * fit)
            likelihood = fit * fit
            likelihood *= likelihood
            weight = scalars[WEIGHT + j] * likelihood * likelihood * math.sqrt(wide) + _TINY
            scalars[WEIGHT + j] = weight
            total += weight
            misfit += weight * excess * fit
            level_gain, slope_gain = row[LEVEL_VAR + j] * inverse, row[COVARIANCE + j] * inverse
            gain += weight * level_gain
            trend_gain += weight * slope_gain
            row[LEVEL + j] += level_gain * error
            row[TREND + j] += slope_gain * error
            row[TREND_VAR + j] -= slope_gain * row[COVARIANCE + j]
            row[COVARIANCE + j] *= 1 - level_gain
            row[LEVEL_VAR + j] *= 1 - level_gain
        total = 1 / total
        for j in range(FILTERS):
            scalars[WEIGHT + j] *= total
        row[GAIN], row[TREND_GAIN] = gain * total, trend_gain * total
        row[SPREAD] = row[NOISE] * (ratio + row[SLOPE_VAR])
        rate = max(1 / (scalars[ROUND] + (scalars[TUNE + 2] if scalars[LEAST_NOISE] else 1.0)), scalars[TUNE + 3])
        noise = row[NOISE] * (1 + rate * (scalars[TUNE + 4] * misfit * total - 1))
        row[NOISE] = max(noise, scalars[LEAST_NOISE], 1e-14 * scalars[GRADIENT_POWER], _TINY)


@kernel(STEP, reorders=True)
def forecast(scalars: Array, vectors: Array) -> None:
    count, now = columns(scalars, vectors), int(scalars[ROUND])
    oldest = STEADY + now % JUMPED
    steady = typical_noise = strayed = 0.0
    for j in range(STEADY):
        steady += scalars[WEIGHT + j]
        typical_noise += scalars[WEIGHT + j] * scalars[LEVEL_NOISE + j]
    retired = scalars[WEIGHT + oldest]
    blend = retired / (steady + retired)
    scalars[JUMPS] += retired - scalars[JUMPS] / 2000
    hazard = min((scalars[JUMPS] + scalars[TUNE + 5]) / (min(now, 2000) + scalars[TUNE + 6]), 0.1)
    for i in range(len(vectors)):
        row = vectors[i]
        scale, added = row[DRIFT_SCALE], 0.0
        level = trend = variance = 0.0
        home = curvature(vectors, count, i) * row[OFFSET]
        strayed += ((row[SLOPE] - home) ** 2 + row[SLOPE_VAR] * row[NOISE]) / scale
        pull = scalars[TUNE + 28] * row[NOISE] / scalars[HOME_VAR]
        for j in range(FILTERS):
            reversion = min(pull * scalars[LEVEL_NOISE + j], 0.3)
            row[LEVEL + j] += row[TREND + j] + reversion * (home - row[LEVEL + j])
            row[LEVEL_VAR + j] *= (1 - reversion) ** 2
            row[LEVEL_VAR + j] += 2 * row[COVARIANCE + j] + row[TREND_VAR + j] + scale * scalars[LEVEL_NOISE + j]
            row[COVARIANCE + j] += row[TREND_VAR + j]
            row[TREND_VAR + j] += scale * scalars[TREND_NOISE + j]
            level += scalars[WEIGHT + j] * row[LEVEL + j]
            trend += scalars[WEIGHT + j] * row[TREND + j]
            variance += scalars[WEIGHT + j] * row[LEVEL_VAR + j]
        row[SLOPE], row[SLOPE_TREND], row[SLOPE_VAR] = level, trend, variance
        precision = 1 / row[NOISE]
        jumped, jumped_var = row[LEVEL + oldest], row[LEVEL_VAR + oldest]
        for j in range(STEADY):
            gap = jumped - row[LEVEL + j]
            row[LEVEL + j] += blend * gap
            row[LEVEL_VAR + j] += blend * (jumped_var - row[LEVEL_VAR + j] + (1 - blend) * gap * gap * precision)
            row[COVARIANCE + j] *= 1 - blend
        reach = scalars[TUNE + 7] * scalars[WIDTH] * curvature(vectors, count, i)
        row[LEVEL + oldest], row[TREND + oldest] = level, trend
        row[LEVEL_VAR + oldest] = variance + min(min(reach**2 + scalars[TUNE + 8] * scalars[GRADIENT_POWER], (scalars[TUNE + 30] * scalars[GRADIENT_BOUND])**2) * precision, 1e12)
    scalars[LEVEL_NOISE + oldest] = typical_noise / steady
    scalars[HOME_VAR] += (strayed / len(vectors) - scalars[HOME_VAR]) * max(1 / (now + scalars[TUNE + 29]), 0.002)
    growth = 1 + retired / steady
    for j in range(STEADY):
        scalars[WEIGHT + j] *= growth
    scalars[WEIGHT + oldest] = hazard
    if now % 8 == 0:
        share = 8 * scalars[TUNE + 9] * (steady + retired)
        for j in range(STEADY):
            scalars[WEIGHT + j] += share * scalars[PRIOR + j]
            scalars[SHARE + j] = share * scalars[PRIOR + j] / scalars[WEIGHT + j]
        for i in range(len(vectors)):
            row = vectors[i]
            level, trend, variance = row[SLOPE], row[SLOPE_TREND], row[SLOPE_VAR]
            for j in range(STEADY):
                part = scalars[SHARE + j]
                row[LEVEL + j] += part * (level - row[LEVEL + j])
                row[TREND + j] += part * (trend * scalars[KEEPS_TREND + j] - row[TREND + j])
                row[LEVEL_VAR + j] += part * (variance - row[LEVEL_VAR + j])
                row[COVARIANCE + j] *= 1 - part
