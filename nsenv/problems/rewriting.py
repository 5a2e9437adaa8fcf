"""The kernels that shrink or slow down a path until it fits a budget."""

from __future__ import annotations

import math

import numpy as np

from nsenv.jit import Matrix, OutMatrix, OutVector, copy, inline, kernel
from nsenv.problems.objective import Distance
from nsenv.problems.variation.mean import mean_over_rounds

_MAX_TRIALS, _MODEL_TRIALS = 200, 6


@inline
def _next_trial(low: float, below: float, high: float, above: float, trial: int) -> float:
    """Interpolate in a bracket whose ends miss the aim by `below` and `above`.

    Variation need not be monotone in the factor, so some trials halve the bracket instead.
    """
    share = 0.5 if trial > 3 and trial % 2 == 0 else below / (below + above)
    return low + share * (high - low)


@kernel(allocates=True)
def clip(
    method: Distance, q: float, budget: float, slack: float, theta: Matrix, out: OutMatrix
) -> None:
    """Move each round towards its θ as far as the budget accrued so far allows."""
    copy(theta[0], out[0])
    budget *= 1 - 1e-12  # room for the rounding of sums over rounds
    distance, credit = np.empty(1), 0.0  # credit counts in units of budget^q
    for t in range(1, len(theta)):
        credit += 1
        allowed = budget * credit ** (1 / q)
        aim = allowed * (1 - slack / 2)
        low, spent, high, excess, share = 0.0, 0.0, 1.0, 0.0, 1.0
        for trial in range(_MAX_TRIALS + 1):
            share = low if trial == _MAX_TRIALS else share
            for i in range(theta.shape[1]):
                out[t, i] = theta[t, i] - (1 - share) * (theta[t, i] - out[t - 1, i])
            if share == 0:
                copy(out[t - 1], out[t])
            method.measure(out[t - 1 : t + 1], distance)
            if distance[0] <= allowed:
                low, spent = share, distance[0]
                if share == 1 or spent >= allowed * (1 - slack):
                    break
            elif math.isnan(distance[0]):
                return  # the caller's own measurement reports this
            else:
                high, excess = share, distance[0] - aim
            share = _next_trial(low, aim - spent, high, excess, trial)
        if q < math.inf:
            credit = max(credit - (spent / budget) ** q, 0.0)


@inline
def _spent(method: Distance, q: float, theta: Matrix, distances: OutVector) -> float:
    method.measure(theta, distances)
    return mean_over_rounds(distances, q)


@inline
def _by_parabola(old: float, old_spent: float, new: float, new_spent: float, aim: float) -> float:
    """Return where the parabola through 0 and two trials reaches the aim. A bowl's is near one."""
    bend = (new_spent / new - old_spent / old) / (new - old)
    slope = new_spent / new - bend * new
    return 2 * aim / (slope + math.sqrt(slope * slope + 4 * bend * aim))


@kernel(allocates=True)
def scale(
    method: Distance,
    q: float,
    limit: float,
    slack: float,
    most: float,
    theta: OutMatrix,
    distances: OutVector,
) -> float:
    """Scale θ about its mean, by at most `most`, to spend as much of the limit as it can.

    Return the factor, and write the new distances, with a NaN if they cannot be measured.
    """
    values, spent = theta.reshape(theta.size), 0.0
    if most == 1:
        spent = _spent(method, q, theta, distances)
        if not spent > limit:
            return 1.0
    center, moves = np.empty(theta.size), np.empty(theta.size)
    for i in range(theta.shape[1]):
        mean = 0.0
        for t in range(len(theta)):
            mean += theta[t, i]
        for t in range(len(theta)):
            center[t * theta.shape[1] + i] = mean / len(theta)
    for i in range(values.size):
        moves[i] = values[i] - center[i]

    aim, factor = limit * (1 - slack / 2), most
    low, below, high, above, old, old_spent = 0.0, aim, most, math.inf, 0.0, 0.0
    for trial in range(_MAX_TRIALS + 1):
        is_last = trial == _MAX_TRIALS or high - low <= 1e-12 * high or limit == 0
        factor = low if is_last else factor
        if most != 1 or trial > 0 or is_last:  # else it was measured above
            for i in range(values.size):
                values[i] = center[i] + factor * moves[i]
            spent = _spent(method, q, theta, distances)
        if spent > limit:
            high, above = factor, spent - aim
        elif spent < limit * (1 - slack):
            low, below = factor, aim - spent
        else:
            break
        if is_last:
            break
        guess = _by_parabola(old, old_spent, factor, spent, aim)
        is_good = 0 < trial < _MODEL_TRIALS and low < guess < high
        old, old_spent = factor, spent
        factor = guess if is_good else _next_trial(low, below, high, above, trial)
    return factor
