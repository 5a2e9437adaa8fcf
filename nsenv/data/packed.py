"""Dates that are written as one number, such as 24052023, told apart from ordinary numbers."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from nsenv.data.spellings import by_words

# The fields in their order. A spreadsheet drops a leading zero, so the widths come from here.
_LONG = [f"{day} H M S"[:n] for day in ("Y m d", "d m Y", "m d Y") for n in (5, 7, 9, 11)]
_SHORT = ["Y m", "m Y", "d m y", "m d y", "y m d"]
_VALID_SHARE, _CHANCE, _DRAWS = 0.9, 1e-4, 500
_QUARTER, _MOST_STEPS_PER_DATE = np.timedelta64(92, "D"), 4


def read_packed(values: Any) -> tuple[list[Any], bool]:
    """Return the readings of these numbers as dates, and whether that is beyond chance.

    It is not if other numbers of their size are dates too, as those from 101200 to 101299 are.
    """
    codes, numbers = pd.factorize(values, use_na_sentinel=False)
    is_given, readings, chances = ~np.isnan(values), [], []
    for layout in _LONG + _SHORT:
        if np.isnat(_by_layout(numbers[:20], layout)).all():
            continue
        dates = _by_layout(numbers, layout)
        is_valid = ~np.isnat(dates)
        if is_valid[codes[is_given]].mean() < _VALID_SHARE:
            continue
        if layout in _LONG or _fill_a_calendar(dates[is_valid]):  # six digits are often a date
            low, high = np.quantile(numbers[is_valid], [0.1, 0.9])
            others = np.random.default_rng(0).uniform(low, high, _DRAWS).round()
            chances.append((~np.isnat(_by_layout(others, layout))).mean() ** is_valid.sum())
            readings.append(dates[codes])
    most = max((np.count_nonzero(~np.isnat(dates)) for dates in readings), default=0)
    best = [dates for dates in readings if np.count_nonzero(~np.isnat(dates)) == most]
    return best, max(chances, default=1) < _CHANCE


def _by_layout(numbers: Any, layout: str) -> Any:
    fields = layout.split()
    widths = [4 if field == "Y" else 2 for field in fields]
    fits = (numbers >= 10 ** (sum(widths) - 2)) & (numbers < 10 ** sum(widths))
    fits &= numbers == numbers.round()
    dates = np.full(len(numbers), "NaT", "M8[us]")
    if fits.any():
        digits = pd.Series(numbers[fits].astype(np.int64)).astype(str).str.zfill(sum(widths))
        spans = zip(np.cumsum(widths), widths, strict=True)
        first, *others = (digits.str[end - width : end] for end, width in spans)
        dates[fits] = by_words(first.str.cat(others, " "), [" ".join(f"%{f}" for f in fields)])
    return dates


def _fill_a_calendar(dates: Any) -> bool:
    steps = np.diff(np.sort(dates))
    if not len(steps):
        return False
    usual = np.median(steps)
    return bool(usual <= _QUARTER and steps.mean() <= _MOST_STEPS_PER_DATE * usual)
