"""Measuring the noise, and finding out whether it grows away from the center.

The filters take the noise to be the same everywhere. Where it grows with the loss, as over a
table's rows, they put it down to a fast drift, widen the probes, and so make it louder still.
"""

from __future__ import annotations

import math

import numpy as np

from nsenv.agent.facts import Facts
from nsenv.jit import OutVector, Struct, Vector, copy, inline, kernel

FULL_REACH, _FIRST_REACH = 0.4, 1e-3  # in half-widths. The first is for when no bound is stated.
_HARMLESS_RATIO, _THRESHOLD = 1.5, 3.0  # of the two changes, and of a CUSUM test on its logarithm
_MEMORY = 8  # of the noise at the center, in inspections
_LEAST_SCORE, _MOST_SCORE = -0.5, 2.0  # so that no one inspection settles it
_SLIGHT = 0.1  # of the rise: a drift of the minimizer changes a value by less
_SKEW = 0.3  # of the change: noise that comes of the loss raises its mean by more
_LONGER_REST = 4  # steps, after each suspicion that comes to nothing
_GROWTH, _WARY_GROWTH = 3.0, 1.7  # of the reach


class Inspection(Struct):
    """Play the center, a suspect point, and both again, and compare how much each value changed.

    Under the same noise, the changes are alike whatever the loss is and however its level drifts.
    """

    hold: int  # steps at each point, so that the two visits meet different losses
    patience: float  # under a delay, several answers about one reach arrive after it has grown
    is_wanted: bool  # whether high values make a point suspect
    is_due: bool
    is_half_placed: bool
    is_rough: bool  # whether one round's loss is unlike the next
    suspect: OutVector
    reach: float  # from the center, within which the noise is harmless
    values: OutVector
    count: int  # of values
    center_value: float
    center_change: float
    change_ratio: float  # at the last suspect, over that at the center
    cusum: float
    rest: int
    rested: int
    trials: int  # inspections at full reach, over which the last two are sums of squares
    rises: float
    changes: float

    def __init__(self, facts: Facts, is_wanted: bool) -> None:
        self.hold, self.patience = (facts.queries + 1) // 2, math.sqrt(1 + facts.delay / 4)
        self.is_wanted, self.suspect, self.values = is_wanted, np.zeros(facts.dim), np.zeros(4)

    @kernel
    def forget(self, is_bounded: bool) -> None:
        self.is_due = self.is_half_placed = self.is_rough = False
        self.count = self.center_change = self.cusum = self.rest = self.rested = 0
        self.trials = self.rises = self.changes = 0
        self.center_value, self.reach = -math.inf, FULL_REACH if is_bounded else _FIRST_REACH

    @kernel
    def note(self, value: float, distance: float) -> bool:
        """Take in the next of the four values, and return whether it was the last."""
        values = self.values
        values[self.count // self.hold % 4] = value
        self.count += 1
        if self.count % (4 * self.hold):
            return False
        done = self.count // (4 * self.hold)
        at_center, at_suspect = abs(values[0] - values[2]), abs(values[1] - values[3])
        self.center_value = (values[0] + values[2]) / 2
        self.center_change += (at_center - self.center_change) / min(done, _MEMORY)
        usual = max(self.center_change, at_center) + 1e-300
        rise = (values[1] + values[3]) / 2 - self.center_value
        self.change_ratio, growth, score = at_suspect / usual, _GROWTH, _LEAST_SCORE
        if _SLIGHT * rise < at_suspect < rise / _SKEW:
            score = max(math.log(self.change_ratio / _HARMLESS_RATIO), score)
            if rise > usual:
                growth, score = (1.0, score) if score > 0 else (_WARY_GROWTH, 0.0)
        self.cusum = max(self.cusum + min(score, _MOST_SCORE, done), 0.0)
        self.is_rough = self.cusum > _THRESHOLD
        if score > 0:
            self.rested = self.rest
        if self.reach == FULL_REACH and distance > FULL_REACH / _GROWTH:
            self.trials += 1
            self.rises += rise**2
            self.changes += (at_center**2 + at_suspect**2) / 2
        self.reach = min(self.reach * growth ** (1 / self.patience), FULL_REACH)
        return True


@inline
def watch(inspection: Inspection, x: Vector, value: float) -> None:
    """Suspect a point of ordinary play whose value is well above the center's."""
    inspection.rested += 1
    is_high = value > inspection.center_value + 2 * inspection.center_change
    if is_high and inspection.rested > inspection.rest and not inspection.is_due:
        inspection.is_due, inspection.rested = True, 0
        inspection.rest += _LONGER_REST
        copy(x, inspection.suspect)
