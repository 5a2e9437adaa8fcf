"""Noticing a jump within a few rounds, long before a block's reading shows it."""

from __future__ import annotations

import math

_ALLOWANCE, _THRESHOLD = 0.7, 2.75  # in standard deviations
_LEVEL_SPAN, _SPREAD_SPAN = 16, 64  # in triples


class Alarm:
    """Page's CUSUM test for a rise in a level: a triple's mean value, or mean gradient's length.

    The unit is `deafness` times how far levels have typically been from their running mean, so a
    level that always wanders raises few alarms.
    """

    def __init__(self, deafness: float) -> None:
        self.deafness = deafness
        self.level = self.variance = self.excess = 0.0
        self.since_alarm = self.seen = 0

    def rings(self, level: float, noise: float) -> bool:
        self.since_alarm += 1
        if self.since_alarm == 1:
            self.level, self.excess = level, 0.0
            return False
        surprise = (level - self.level) * math.sqrt(1 - 1 / self.since_alarm)
        unit = self.deafness * max(math.sqrt(self.variance), noise)
        self.seen += 1
        self.variance += (surprise**2 - self.variance) / min(self.seen, _SPREAD_SPAN)
        self.level += (level - self.level) / min(self.since_alarm, _LEVEL_SPAN)
        self.excess = max(self.excess + surprise - _ALLOWANCE * unit, 0.0)
        if unit and self.excess > _THRESHOLD * unit:
            self.since_alarm = 0
        return self.since_alarm == 0
