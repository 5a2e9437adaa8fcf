"""One round of the tracker under gradient feedback."""

from __future__ import annotations

import math

from nsenv.benchmark.agent import MOVE
from nsenv.options import Array
from nsenv.problems.geometry import *
from nsenv.problems.kernels import *
from nsenv.problems.streams import Words
from nsenv_agents.tracker.access import *
from nsenv_agents.tracker.bank import *
from nsenv_agents.tracker.curvature import *
from nsenv_agents.tracker.layout import *


@inline
def _begin(scalars: Array, vectors: Array) -> None:
    dim, count = len(vectors), columns(scalars, vectors)
    guess = min(math.sqrt(scalars[GRADIENT_POWER]), scalars[GRADIENT_BOUND]) / (scalars[TUNE + 23] * scalars[WIDTH])
    if scalars[MOST_CURVATURE] < math.inf:
        guess = max(guess, scalars[TUNE + 24] * scalars[MOST_CURVATURE])
    guess = min(max(guess, scalars[LEAST_CURVATURE]), scalars[MOST_CURVATURE])
    learns = scalars[LEARNS_CURVATURE]
    scalars[SHARE + STEADY] = scalars[TUNE + 20]
    for i in range(dim):
        row = vectors[i]
        for k in range(count):
            row[entry(DOUBT, count, k)] = learns * scalars[TUNE + 15] / dim
        row[diagonal(DOUBT, count, i)] = learns * scalars[TUNE + 14]
        row[diagonal(HESSIAN, count, i)] = guess
        row[NOISE] = scalars[LEAST_NOISE] or scalars[GRADIENT_POWER] * scalars[TUNE + 25] / row[NOISE_RATIO]
        row[DRIFT_SCALE] = 1.0
    start_bank(scalars, vectors)


@kernel(VOID(VECTOR, OUT_VECTOR, OUT_MATRIX, VECTOR))
def aim(x: Array, scalars: Array, vectors: Array, domain: Array) -> None:
    dim, count = x.size, columns(scalars, vectors)
    target, ahead, trial = scalars[point(TARGET, dim)], scalars[point(AHEAD, dim)], scalars[point(TRIAL, dim)]
    copy(x, trial)
    steepest = 0.0
    for i in range(dim):
        row, bend = vectors[i], curvature(vectors, count, i)
        variance = row[SLOPE_VAR] * row[NOISE] / scalars[WIDTH] ** 2
        caution = scalars[LEARNS_CURVATURE] * scalars[TUNE + 31] * variance / (bend + scalars[TUNE + 34] * math.sqrt(variance))
        row[MOVED], row[SPREAD] = row[SLOPE] + caution * row[OFFSET], bend + caution
        steepest = max(steepest, row[SPREAD])
        add_along_axis(trial, vectors, count, i, -row[MOVED] / row[SPREAD])
    copy(trial, target)
    project(target, domain)
    if not scalars[LEARNS_CURVATURE] or (count == 1 and domain[KIND] == BOX) or squared_distance(trial, target) == 0:
        return
    copy(x, target)
    copy(x, ahead)
    for step in range(int(scalars[TUNE + 26])):
        copy(ahead, trial)
        for k in range(dim):
            ahead[k] -= x[k]
        for i in range(dim):
            slope = vectors[i, MOVED] + vectors[i, SPREAD] * along_axis(ahead, vectors, count, i)
            add_along_axis(trial, vectors, count, i, -slope / steepest)
        project(trial, domain)
        for k in range(dim):
            ahead[k] = trial[k] + step / (step + 3) * (trial[k] - target[k])
            target[k] = trial[k]


@kernel(MOVE)
def start(x: Array, scalars: Array, vectors: Array, stream: Words, domain: Array, _: Array) -> None:
    count = columns(scalars, vectors)
    scalars[ROUND] = scalars[GRADIENT_POWER] = 0.0
    for i in range(x.size):
        fill(vectors[i], 0.0)
        vectors[i, diagonal(AXIS, count, i)] = vectors[i, NOISE_RATIO] = 1.0
    move_to_center(x, domain)


start_gradient = start


@kernel(BOOL(OUT_VECTOR, OUT_MATRIX))
def learn(scalars, vectors):
    dim, power = len(vectors), 0.0
    for i in range(dim):
        power += vectors[i, SEEN] ** 2 / dim / max(1.0, vectors[i, NOISE_RATIO])
    if scalars[ROUND] == 0:
        if power == 0:
            return False
        scalars[GRADIENT_POWER] = power
        _begin(scalars, vectors)
    scalars[ROUND] += 1
    scalars[GRADIENT_POWER] += (power - scalars[GRADIENT_POWER]) / min(scalars[ROUND], scalars[TUNE + 37])
    correct(scalars, vectors)
    if scalars[LEARNS_CURVATURE]:
        learn_curvature(scalars, vectors)
    forecast(scalars, vectors)
    return True


@inline
def move(x, scalars, vectors):
    dim, count = x.size, columns(scalars, vectors)
    target = scalars[point(TARGET, dim)]
    for k in range(dim):
        x[k] = target[k] - x[k]
    for i in range(dim):
        vectors[i, MOVED] = along_axis(x, vectors, count, i)
    copy(target, x)
    carry_forecast(scalars, vectors)


@kernel(MOVE)
def update(x: Array, scalars: Array, vectors: Array, stream: Words, domain: Array, gradient: Array) -> None:
    for i in range(x.size):
        vectors[i, SEEN] = along_axis(gradient, vectors, columns(scalars, vectors), i)
    if learn(scalars, vectors):
        aim(x, scalars, vectors, domain)
        move(x, scalars, vectors)
