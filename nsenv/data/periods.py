"""The period of a time axis, and the periods that it leaves out."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from nsenv.data.dates import Times
from nsenv.options import UsageError

_DAY = np.timedelta64(1, "D")
# A holiday moves a weekly date by a seventh of its period, and summer time a daily one by less.
_JITTER = 0.15
# Steps that differ by less, such as half months or closing times, leave no room for a period.
_NO_ROOM = 1.75
_MOST_PERIODS_PER_ROW = 1000
_CHANCE, _EARLY_CHANCE = 1e-3, 1.5e-3
_SETTLING_WEEKS = np.unique((2 * 1.25 ** np.arange(40)).astype(int))  # 2, 3, 4, 6, 7, 9, 11, 14, …


def count_periods(times: Times) -> tuple[Any, Any]:
    """Return how many periods lie between each of these ascending times and the next, and one."""
    spans = np.diff(times.instant)
    if not len(spans) or spans.max() < _NO_ROOM * spans.min():
        return np.ones(len(spans), dtype=np.int64), _DAY
    months = np.diff(times.clock.astype("datetime64[M]"))
    if times.has_calendar and spans.min() >= 25 * _DAY and months.min() > 0:
        spans = months
    lengths = spans.astype(np.int64)
    distinct, counts = np.unique(lengths, return_counts=True)
    period = distinct[counts.argmax()]
    multiples = distinct / period
    if (np.abs(multiples - np.maximum(multiples.round(), 1)) > _JITTER).any():
        period = np.gcd.reduce(distinct)
        clock_spans = np.diff(times.clock)
        if spans is not months and clock_spans.min() >= _DAY and not (clock_spans % _DAY).any():
            period = np.gcd.reduce(clock_spans.astype(np.int64))  # summer time is no period
    return (lengths / period).round().astype(np.int64), period.astype(spans.dtype)


def with_missing_periods(times: Times) -> tuple[Any, Times]:
    """Return the row of every period from the first to the last, −1 if it has none, and its time.

    Times when the business is closed, such as weekends or nights, are not periods.
    """
    steps, period = count_periods(times)
    rows = np.arange(len(steps) + 1)
    if (steps == 1).all():
        return rows, times
    # Rare sales come on consecutive days at times. Steps that are never short have another cause.
    is_chance = (1 - 1 / steps.mean()) ** (len(steps) * (steps.min() - 1)) > _CHANCE
    if steps.sum() > _MOST_PERIODS_PER_ROW * len(rows) or not is_chance:
        raise UsageError(
            "the times follow no period, so a missing one cannot be told: sum the rows into days "
            "or hours, or give gaps='drop' to take each row as a round"
        )
    latest = np.repeat(rows, np.append(steps, 1))
    ahead = np.arange(len(latest)) - np.append(0, np.cumsum(steps))[latest]
    clock = times.clock[latest]
    if period.dtype == "timedelta64[M]":
        month = clock.astype("datetime64[M]")
        since = (month + ahead * period).astype(clock.dtype) - month.astype(clock.dtype)
        is_open = np.ones(len(clock), dtype=bool)
    else:
        since = ahead * period
        is_open = _is_open(clock + since, period, ahead == 0) | (not times.has_calendar)
    filled = Times(clock + since, times.instant[latest] + since, times.has_calendar)
    return np.where(ahead == 0, latest, -1)[is_open], filled[is_open]


def _is_open(clock: Any, period: Any, has_row: Any) -> Any:
    """A time of the day or of the week is closed until its first row, if the wait is no chance.

    The first weeks settle that as soon as they can, and no later row undoes it.
    """
    is_open, is_weekend = np.ones(len(clock), dtype=bool), ~np.is_busday(clock.astype("M8[D]"))
    ends = clock[0] + _SETTLING_WEEKS * 7 * _DAY
    time_of_day = one_group = np.zeros(len(clock), dtype=np.intp)
    for cycle in (_DAY, 7 * _DAY):
        if period >= cycle or cycle % period:
            continue
        phase = (clock - clock[0] + period / 2) // period % (cycle // period)
        phase = np.unique(phase, return_inverse=True)[1]
        is_waiting = pd.Series(has_row).groupby(phase).cumsum().to_numpy() == 0
        slots = np.array([phase, has_row, is_weekend & (cycle > _DAY)])
        closed = _closed_phases(slots[:, is_open], one_group[is_open], is_early=False)
        for end in ends[ends < clock[is_waiting].max(initial=clock[0])]:
            early = is_open & (clock < end)
            closed |= _closed_phases(slots[:, early], time_of_day[early], is_early=True)
        is_open &= ~(is_waiting & np.isin(phase, list(closed)))
        time_of_day = phase
    return is_open


def _closed_phases(slots: Any, group: Any, is_early: bool) -> set[int]:
    """Return the phases that have no row, though others of their group seldom lack one.

    The first weeks are few and are judged many times. So there each group counts one more missing
    and one more present row (Laplace's rule), and the limit on chance shrinks as the wait grows.
    """

    def total(by: Any, counted: Any) -> Any:
        return np.bincount(by, counted)[by]

    phase, (has_row, is_weekend) = slots[0], slots[1:] > 0
    is_seen, visits = total(phase, has_row) > 0, total(phase, None)
    if not has_row[is_weekend].any():  # weekends count as one habit
        visits = np.where(is_weekend, total(group, is_weekend), visits)
    added, chance = (1, _EARLY_CHANCE / visits**2) if is_early else (0, _CHANCE)
    missing = (total(group, is_seen & ~has_row) + added) / (total(group, is_seen) + 2 * added)
    return set(np.unique(phase[~is_seen & (visits > 1) & (missing**visits <= chance)]))
