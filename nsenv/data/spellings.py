"""The ways in which people spell a day, a week, a month or a quarter."""

from __future__ import annotations

import itertools
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from nsenv.data.cells import plain_name

_USUAL_DAYS = ["%m %d %Y", "%d %m %Y", "%Y %m %d", "%d %b %Y"]
_USUAL_TIMES = ["", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p"]
_AFTER_SHORT = pa.array([3, 5, 7, 10, 12])
# Formats for a date's words, as `_words` joins them. Each reading has one length of period, so
# that a month's subtotal is not a date among days.
_DAYS = ["%Y %m %d", "%Y%m%d", "%d %b %Y", "%b %d %Y", "%Y %b %d", "%d %b %y", "%b %d %y"]
_DAYS += ["%Y%m%d %H%M%S", "%Y%m%d %H%M%S z"]
_YEAR_FIRST = ["%y %m %d"]
_READINGS = [
    [*_DAYS, "%m %d %Y", "%m %d %y"],
    [*_DAYS, "%d %m %Y", "%d %m %y"],
    _YEAR_FIRST,
    ["%G w %V %u"],
    ["%Y %m", "%m %Y", "%b %Y", "%Y %b", "%Y m %m", "%b %y"],
    ["%b %d", "%d %b"],
    ["q %m %Y", "%Y q %m"],
]
_FILLER = re.compile(r"mon|tue|wed|thu|fri|sat|sun|st|nd|rd|th|of|at|t|[年月日년월일]")
# Rewritings of the joined words: (pattern, what it stands for).
_PHRASES: list[tuple[str, Any]] = [
    (r"^(?:w [ce]|wee(?: end| sta| beg| com)?) (?=\w+ \w+ \w+$)", ""),  # "week ending" and a day
    (r"^(\d{4} \d+ \d+) \d{4} \d+ \d+$", r"\1"),  # a range stands for its start
    (r"^(\d{4}) (?:w|wk|wee|kw) (\d+)$", r"\1 w \2 1"),  # a week stands for its Monday
    (r"^(?:w|wk|wee|kw) (\d+) (\d{4})$", r"\2 w \1 1"),
    (r"\bq ([1-4])\b", lambda quarter: f"q {3 * int(quarter[1]) - 2}"),
]


def by_usual_format(text: Any) -> list[Any]:
    """Return each reading by one usual format that fits every cell. Arrow is quick at those."""
    with suppress(pa.ArrowInvalid):
        return [np.asarray(text.cast(pa.timestamp("us")))]
    first, readings = text[:1], {}
    mark = re.sub(r"\w", "", first[0].as_py())[:1]
    for day, time in itertools.product(_USUAL_DAYS, _USUAL_TIMES):
        spelling = day.replace(" ", mark) + time
        with suppress(ValueError):
            for cells in (first, text):
                stamps = pc.strptime(cells, spelling, "us")
            # Arrow takes February 30 for a day of March, and the year 24 as it is. Pandas refuses.
            spills = pc.and_(pc.less(pc.day(stamps), 4), pc.is_in(pc.month(stamps), _AFTER_SHORT))
            doubtful = text.filter(pc.or_(spills, pc.less(pc.year(stamps), 1700))).unique()
            pd.to_datetime(doubtful.to_pandas(), format=spelling)
            readings[np.asarray(stamps).tobytes()] = np.asarray(stamps)
    return list(readings.values())


def read_days(days: Sequence[str], cells: Any) -> list[Any]:
    """Return the distinct readings of `days` that date the most `cells`, counted for each day."""
    words = pd.Series([_words(day) for day in days], dtype=object)
    readings = [by_words(words, formats) for formats in _READINGS]
    counts = [cells @ ~np.isnat(reading) for reading in readings]
    best = [r for r, count in zip(readings, counts, strict=True) if count == max(counts)]
    # 31.01.24 could be a day of 2031, but not in a table that would then span decades.
    year_first = readings[_READINGS.index(_YEAR_FIRST)]
    best = [r for r in best if r is not year_first or all(_span(r) <= _span(o) for o in best)]
    return list({reading.tobytes(): reading for reading in best}.values())


def _words(date: str) -> str:
    """Return "Friday, January 5th, 2024" as "jan 5 2024"."""
    found = re.findall(r"\d+|[^\W\d_]+", plain_name(date))
    short = (word if word.isdigit() else word[:3] for word in found)
    text = " ".join(word for word in short if not _FILLER.fullmatch(word))
    for pattern, meaning in _PHRASES:
        text = re.sub(pattern, meaning, text)
    return text


def by_words(words: pd.Series, formats: Sequence[str]) -> Any:
    """Read each text by the first of these formats that fits it."""
    days, spaces = np.full(len(words), "NaT", "M8[us]"), words.str.count(" ").to_numpy()
    for spelling in formats:
        if not (left := np.isnat(days) & (spaces == spelling.count(" "))).any():
            continue
        found = pd.DatetimeIndex(pd.to_datetime(words[left], format=spelling, errors="coerce"))
        if "%y" in spelling:  # pandas would put 1962 in 2062
            found = found.where(~(found.year >= 2050), found - pd.DateOffset(years=100))
        days[left] = found.where((found.year >= 1700) & (found.year < 2200)).to_numpy("M8[us]")
    return days


def _span(days: Any) -> Any:
    dated = days[~np.isnat(days)]
    return np.ptp(dated) if len(dated) else 0
