"""One round of the tracker under value feedback."""

from __future__ import annotations

import math

from nsenv.benchmark.agent import MOVE
from nsenv.problems.geometry import *
from nsenv.problems.kernels import *
from nsenv_agents.tracker.gradient import *
from nsenv_agents.tracker import gradient


@inline
def _probe(x, scalars, vectors):
    axis, side = divmod(int(scalars[PROBE]), 2)
    copy(scalars[point(ESTIMATE, x.size)], x)
    sign = 1 - 2 * ((side + int(scalars[ROUND])) % 2)
    add_along_axis(x, vectors, columns(scalars, vectors), axis, sign * vectors[axis, RADIUS])


@kernel(MOVE)
def start(x, scalars, vectors, stream, domain, _):
    start_gradient(x, scalars, vectors, stream, domain, _)
    copy(x, scalars[point(ESTIMATE, x.size)])
    scalars[PROBE] = scalars[HEIGHT] = scalars[BASELINE] = scalars[HEIGHT_VAR] = 0
    for i in range(x.size):
        vectors[i, RADIUS] = scalars[TUNE + 40] * scalars[INRADIUS]
        vectors[i, NOISE_RATIO] = (0.15 / scalars[TUNE + 40]) ** 2
    _probe(x, scalars, vectors)


@inline
def _weigh_height(scalars, vectors):
    dim, count = len(vectors), columns(scalars, vectors)
    height = scalars[HEIGHT]
    for i in range(dim):
        height -= curvature(vectors, count, i) * vectors[i, RADIUS] ** 2 / (2 * dim)
    now = scalars[ROUND]
    if now <= 1:
        scalars[BASELINE] = height
        return
    rise = height - scalars[BASELINE]
    if now > 6 and scalars[HEIGHT_VAR] > 0:
        sd = math.sqrt(scalars[HEIGHT_VAR])
        rise = min(max(rise, -scalars[TUNE + 48] * sd), scalars[TUNE + 48] * sd) 
        jumped = 0.0
        for j in range(STEADY, FILTERS):
            jumped += scalars[WEIGHT + j]
        shift = scalars[TUNE + 41]
        odds = math.exp(shift * min((height - scalars[BASELINE]) / sd, 8.0) - shift * shift / 2)
        odds = jumped + (1 - jumped) * odds if odds < 1 else odds
        for j in range(STEADY, FILTERS):
            scalars[WEIGHT + j] *= odds
    scalars[BASELINE] += max(1 / now, scalars[TUNE + 42]) * rise
    scalars[HEIGHT_VAR] += max(1 / (now - 1), scalars[TUNE + 43]) * (rise * rise - scalars[HEIGHT_VAR])


@kernel(MOVE)
def update(x, scalars, vectors, stream, domain, value):
    dim, count = x.size, columns(scalars, vectors)
    axis, side = divmod(int(scalars[PROBE]), 2)
    scalars[HEIGHT] += value[0] / (2 * dim)
    if side == 0:
        scalars[FIRST_VALUE] = value[0]
    else:
        sign = 1 - 2 * (int(scalars[ROUND]) % 2)
        vectors[axis, SEEN] = sign * (scalars[FIRST_VALUE] - value[0]) / (2 * vectors[axis, RADIUS])
    scalars[PROBE] += 1
    if scalars[PROBE] == 2 * dim:
        _weigh_height(scalars, vectors)
        scalars[PROBE] = scalars[HEIGHT] = 0
        estimate, target = scalars[point(ESTIMATE, dim)], scalars[point(TARGET, dim)]
        if learn(scalars, vectors):
            aim(estimate, scalars, vectors, domain)
            cost = push = 0.0
            for i in range(dim):
                variance, bend = vectors[i, SLOPE_VAR] * vectors[i, NOISE], curvature(vectors, count, i)
                cost += variance / (bend + scalars[TUNE + 44] * math.sqrt(variance) / scalars[WIDTH]) / 2
            for k in range(dim):
                x[k] = target[k] - estimate[k]
            for i in range(dim):
                slope = vectors[i, SLOPE] + curvature(vectors, count, i) * along_axis(x, vectors, count, i)
                push -= slope * (along_axis(target, vectors, count, i) - along_axis(domain[CENTER:], vectors, count, i))
            widest = scalars[TUNE + 45]
            if push > 0:
                widest = min(widest, scalars[TUNE + 46] * cost / push)
            margin = 0.0
            for i in range(dim):
                share = math.sqrt(scalars[TUNE + 47] * cost / curvature(vectors, count, i)) / scalars[INRADIUS]
                share = max(min(share, widest), 1e-4)
                vectors[i, RADIUS] = share * scalars[INRADIUS]
                vectors[i, NOISE_RATIO] = (0.15 / share) ** 2
                margin = max(margin, share)
            project_with_margin(target, domain, margin)
            move(estimate, scalars, vectors)
    _probe(x, scalars, vectors)
