"""Finding the columns that hold a table's time, when the user has not named them."""

from __future__ import annotations

import re
from collections.abc import Collection
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from nsenv.data.cells import Sheet, as_text, listed, plain_numbers, spaced_name
from nsenv.data.dates import AS_THEY_STAND, Times, holds_numbers, read_dates
from nsenv.data.packed import read_packed
from nsenv.options import UsageError

_FIRST_CELLS = 12
_MINUTE, _WEEK = np.timedelta64(1, "m"), np.timedelta64(7, "D")
# Column names, as `spaced_name` spells them. "Sold to date" holds no dates.
_DATE_NAME = r"(.*(?<! to) )?(date|timestamp)( time)?( utc)?|datetime|datum|fecha"
_PERIOD_NAME = _DATE_NAME + r"|(.* )?time|hour|day|week|month|year|period|epoch|unix|ts|dt|ds"
_COUNTER_NAME = r"t|step|round|time|hour|day|week|month|quarter|year|period"
_PART_NAMES = ("year|yr", "month|mon|mo|mnth", "day|dy|day of month", "hour|hr")
_YEAR = r"(?<!\d)(19|20)\d\d"
_LIKE_A_DATE = rf"{_YEAR}\W+\d\d?\W+\d\d?\b|\b(\d\d?\W+\w+|\w+ \d\d?)\W+{_YEAR}\b"
# A year and perhaps its part, a time of day, or a Unix time.
_LIKE_A_TIME = rf"\D*{_YEAR}(\D.*|[0-5]\d|[0-3]\d\d)?|\d\d?:\d\d.*|1\d{{9}}(\d{{3}})*(\.\d*)?"


def find_time_columns(
    sheet: Sheet, taken: Collection[int | None], date_format: str | None
) -> list[int]:
    """Return the column or index that holds dates, or the parts of one, or one that counts."""
    columns = {i: sheet.column(i) for i in range(len(sheet.names)) if i not in taken}
    found = [i for i, column in columns.items() if _holds_dates(column, date_format)]
    found = found or [i for i, column in columns.items() if _holds_packed_dates(column)]
    if not found and (parts := _date_parts(columns)):
        return parts
    found = found or [i for i, column in columns.items() if _counts_periods(column)]
    if not found and (doubtful := [i for i, column in columns.items() if _may_run_back(column)]):
        raise UsageError(
            f"{sheet.names[doubtful[0]]!r}, which starts with {sheet.quote(0, doubtful[0])}, may "
            "hold times that run backwards or out of order. If so, name it with time=, or put the "
            f"oldest row first; {AS_THEY_STAND}"
        )
    if len(found) > 1:
        orders = {i: read_dates(columns[i], date_format)[0].ranks for i in found}
        found = [i for i in found if orders[i].max() > 0] or found  # not the date of the export
        if len({orders[i].tobytes() for i in found}) > 1:
            raise UsageError(
                f"several columns hold dates: {listed([sheet.names[i] for i in found])}. Name the "
                f"time axis with time=; {AS_THEY_STAND}"
            )
    return found[:1]


def _holds_dates(column: pd.Series, date_format: str | None) -> bool:
    """Judge by the first cells with digits. Unreadable dates count too, and are then refused."""
    with_digits = (i for i, cell in enumerate(column.array[:200]) if re.search(r"\d", str(cell)))
    head = column.take(list(islice(with_digits, _FIRST_CELLS)))
    cells, name = [str(cell).strip() for cell in head.tolist()], spaced_name(column)
    if not cells:
        return False
    if holds_numbers(head):
        is_compact = all(re.fullmatch(rf"{_YEAR}[01]\d[0-3]\d([0-5]\d){{,3}}", c) for c in cells)
        if not is_compact:  # short numbers count periods
            return min(map(len, cells)) > 4 and bool(re.fullmatch(_DATE_NAME, name))
    if re.fullmatch(_DATE_NAME, name):
        return True
    times = read_dates(head, date_format)[0]
    like = _LIKE_A_DATE
    if re.fullmatch(_PERIOD_NAME, name):  # under such a name, two numbers will do, as in 11/07
        like += r"|\d[^\d:]+\d+$"
    is_dated = times.is_dated | [bool(re.search(like, cell)) for cell in cells]
    return times.has_calendar and bool(is_dated.mean() >= 0.5 or is_dated[:3].sum() >= 2)


def _mostly_start_like(column: pd.Series, pattern: str) -> bool:
    cells = [str(cell).strip() for cell in column.iloc[:_FIRST_CELLS].tolist()]
    return 2 * sum(bool(re.fullmatch(pattern, cell)) for cell in cells) > len(cells)


def _holds_packed_dates(column: pd.Series) -> bool:
    return _mostly_start_like(column, r"'?\d{5,}(\.0*)?") and read_packed(plain_numbers(column))[1]


def _date_parts(columns: dict[int, pd.Series]) -> list[int]:
    """Return the columns of a year with its week, or with its month and any day and hour."""

    def named(pattern: str) -> int | None:
        return next((i for i, c in columns.items() if re.fullmatch(pattern, spaced_name(c))), None)

    year, *others = map(named, _PART_NAMES)
    if year is None or not _mostly_start_like(columns[year], rf"{_YEAR}(\.0)?"):
        return []
    parts = [year]
    for part in others:
        if part is None or (len(parts) > 1 and not holds_numbers(columns[part])):
            break
        parts.append(part)
    if len(parts) < 3 and (week := named("week")) is not None:
        return [year, week]
    return parts if len(parts) > 1 else []


def _counts_periods(column: pd.Series) -> bool:
    """Say whether numbers under a name such as "day" or "open time" run one way.

    Rising ones that repeat, such as the years of monthly rows, are in order as they stand.
    """
    is_named = re.fullmatch(_PERIOD_NAME, spaced_name(column)) and holds_numbers(column)
    if not (is_named or column.dtype.kind == "m"):
        return False
    times = read_dates(column)[0]
    steps = np.diff(times.instant[times.is_dated]).astype(np.int64)
    if times.has_calendar:  # with a stray row, or several items at each time
        return bool(steps.any() and min((steps > 0).mean(), (steps < 0).mean()) < 0.1)
    is_duration = spaced_name(column).endswith(" time")  # such as a lead time
    return bool(steps.any() and not is_duration and ((steps > 0).all() or (steps <= 0).all()))


def _may_run_back(column: pd.Series) -> bool:
    """Say whether a column that cannot be taken for the time axis still looks like one unsorted."""
    is_named = re.fullmatch(_COUNTER_NAME, spaced_name(column))
    if is_named or _mostly_start_like(column, _LIKE_A_TIME):
        digits = as_text(column).str.replace(r"[^\d.]", "", regex=True)
        numbers = plain_numbers(column if holds_numbers(column) else digits)
        if _falls(numbers) or _is_shuffled(numbers):
            return True
    if not _mostly_start_like(column, r"\d{5,}(\.\d*)?"):
        return False
    if packed := read_packed(plain_numbers(column))[0]:
        return any(_falls(Times(dates, dates).seconds) for dates in packed)
    times = read_dates(column)[0]  # a spreadsheet's days are like any sum of money but for the step
    if not (times.has_calendar and _falls(times.seconds)):
        return False
    steps = -np.diff(times.instant[times.is_dated])
    step = np.median(steps[steps > 0])
    return bool(step >= _MINUTE and not _WEEK % step)


def _falls(values: Any) -> bool:
    steps = np.diff(values[~np.isnan(values)])
    return bool((steps <= 0).all() and np.count_nonzero(steps) > 3)


def _is_shuffled(values: Any) -> bool:
    """Say whether a count is out of order. One fall may be the turn of a month or a year."""
    counts = values[~np.isnan(values)]
    return bool(np.count_nonzero(np.diff(counts) < 0) > 3 and (np.diff(np.sort(counts)) == 1).all())
