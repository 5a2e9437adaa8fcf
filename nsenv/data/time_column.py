"""Settling how to read the columns that hold a table's time."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd

from nsenv.data.cells import Sheet, as_text, matches, spaced_name
from nsenv.data.dates import (
    AS_THEY_STAND,
    Times,
    holds_numbers,
    read_dates,
    shapes,
    with_time_of_day,
)
from nsenv.data.periods import count_periods
from nsenv.options import UsageError

_MOST_TOTALS, _FEW_STEPS_BACK = 6, 2


def read_times(
    sheet: Sheet, columns: Sequence[int], date_format: str | None, needs: Collection[str]
) -> Times:
    """Read a date and any times of day. `needs` holds "periods" or "calendar" if they matter."""
    dates, *rest = (sheet.column(position) for position in columns)
    if rest and holds_numbers(dates) and not read_dates(dates, date_format)[0].has_calendar:
        dates, rest = _joined(dates, rest[:2]), rest[2:]
    readings = read_dates(dates, date_format)
    is_dated = readings[0].is_dated
    if not readings[0].has_calendar and spaced_name(dates).endswith("date"):
        # Small numbers count periods. Large ones are dates in a format that is not known.
        is_dated &= not (readings[0].instant > np.datetime64(10**5, "s")).any()
    _require_dates(sheet, columns[0], dates, is_dated)
    for position, unit in zip(columns[len(columns) - len(rest) :], "hms", strict=False):
        was_dated = readings[0].is_dated
        readings = [with_time_of_day(times, sheet.column(position), unit) for times in readings]
        if (lost := was_dated & ~readings[0].is_dated).any():
            raise UsageError(
                f"{sheet.quote(lost.argmax(), position)} is not a time of day; time= takes a date "
                "column and then one of hours, or of times such as 13:30"
            )
    if len(readings) > 1:
        readings = [times for times in readings if (_steps(times) == 1).all()] or readings
        if len({_meaning(times, needs) for times in readings}) > 1:
            row = (readings[0].clock != readings[-1].clock) & readings[0].is_dated
            raise UsageError(
                f"day and month cannot be told apart in dates such as "
                f"{sheet.quote(row.argmax(), columns[0])}, and it matters here; give date_format=, "
                "such as '%d/%m/%Y' or '%m/%d/%Y'"
            )
    _require_years(sheet, columns[0], readings[0])
    if date_format is None and readings[0].has_calendar:
        _refuse_swapped(sheet, columns[0], readings[0])
    return readings[0]


def _joined(years: pd.Series, parts: Sequence[pd.Series]) -> pd.Series:
    """Spell a date from its year, its month or week, and perhaps its day."""
    mark = "-W" if "week" in spaced_name(parts[0]).split() else "-"
    year, *others = (as_text(part).str.removesuffix(".0") for part in (years, *parts))
    dates = year + mark + others[0] + ("-" + others[1] if len(others) > 1 else "")
    return dates.where(others[0] != "", "")  # a year's total has no month


def _require_years(sheet: Sheet, position: int, times: Times) -> None:
    """Dates with no year are read in 1900. That is right only if they do not cross New Year."""
    dated = times.clock[times.is_dated]
    steps = np.diff(dated).astype(np.int64)
    if (
        (dated.astype("datetime64[Y]") == np.datetime64("1900")).all()
        and steps.size
        and steps.min() < 0 < steps.max()
    ):
        raise UsageError(
            f"dates such as {sheet.quote(times.is_dated.argmax(), position)} have no year, and do "
            f"not run one way; add their years; {AS_THEY_STAND}"
        )


def _refuse_swapped(sheet: Sheet, position: int, times: Times) -> None:
    """A spreadsheet of another locale swaps day and month wherever it can, and leaves the rest."""
    rows = np.flatnonzero(times.is_dated)
    days = times.clock[rows].astype("datetime64[D]")
    if _steps_back(days.astype(np.int64)) < _FEW_STEPS_BACK:
        return
    year, month, day = (getattr(pd.DatetimeIndex(days), part) for part in ("year", "month", "day"))
    swapped = 10_000 * year + np.where(day <= 12, 100 * day + month, 100 * month + day)
    if not _steps_back(swapped):
        first = rows[((day <= 12) & (day != month)).argmax()]
        raise UsageError(
            f"day and month seem swapped in some dates, such as {sheet.quote(first, position)}: "
            f"the rows are in order only if they are. Correct them; {AS_THEY_STAND}"
        )


def _steps_back(values: Any) -> int:
    """Count the steps that go against the way most of them go."""
    steps = np.diff(values)
    return int(min((steps < 0).sum(), (steps > 0).sum()))


def _steps(times: Times) -> Any:
    dated = times[times.is_dated]
    return count_periods(dated[np.unique(dated.instant, return_index=True)[1]])[0]


def _meaning(times: Times, needs: Collection[str]) -> tuple[bytes, ...]:
    """Return all that the episode takes from a reading of the dates."""
    return (
        times.ranks.tobytes(),
        _steps(times).tobytes() if "periods" in needs else b"",
        times.clock.tobytes() if "calendar" in needs else b"",
    )


def _require_dates(sheet: Sheet, position: int, dates: pd.Series, is_dated: Any) -> None:
    """Totals, notes and footers have no date. Refuse the undated rows that may be more."""
    if is_dated.all():
        return
    dated, undated = np.flatnonzero(is_dated), np.flatnonzero(~is_dated)
    shape = shapes(text := as_text(dates))
    # A spreadsheet shows a date as its number of days, or as #### in a narrow column.
    is_like = shape.isin(shape[dated].unique()) | matches(text, r"[34]\d{4}|##+")
    mistyped = undated[is_like[undated]] if len(dated) else undated
    if len(mistyped):
        raise UsageError(
            f"cannot read {sheet.quote(mistyped[0], position)} as a date; correct it, or give "
            f"date_format=, such as '%d/%m/%Y'; {AS_THEY_STAND}"
        )
    within = undated[(undated > dated[0]) & (undated < dated[-1])]
    lacking = np.union1d(within, np.flatnonzero(text == ""))
    if len(lacking) >= max(len(dated) / 3, _MOST_TOTALS):
        raise UsageError(
            f"many rows have no date in {sheet.names[position]!r}, first "
            f"{sheet.place(lacking[0])}; fill them in; {AS_THEY_STAND}"
        )
    for row, cells in zip(within, sheet.frame.iloc[within].to_numpy(), strict=True):
        words = [cell.strip() for cell in cells if isinstance(cell, str) and cell.strip()]
        is_header = len(words) > 1 and not any(re.match(r"[-+]?[.,]?\d", str(c)) for c in cells)
        is_page_break = is_dated[row - 1] and set(words) <= set(sheet.names)
        if is_header and not is_page_break:
            raise UsageError(
                f"a second table with dates seems to start in {sheet.place(row)}, under a header "
                "of its own; keep one table in the file"
            )
