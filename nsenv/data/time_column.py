"""Finding the column that holds a table's dates, and settling how to read it."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd

from nsenv.data.cells import Sheet, as_text, listed, matches, plain_name, plain_numbers
from nsenv.data.dates import Times, holds_numbers, read_dates, shapes, with_time_of_day
from nsenv.data.packed import read_packed
from nsenv.data.periods import count_periods
from nsenv.options import UsageError

_FIRST_CELLS, _MOST_TOTALS = 12, 6
_MINUTE, _WEEK = np.timedelta64(1, "m"), np.timedelta64(7, "D")
# Column names, as `_name` spells them. "Sold to date" holds no dates.
_DATE_NAME = r"(.*(?<! to) )?(date|timestamp)( time)?( utc)?|datetime|datum|fecha"
_PERIOD_NAME = _DATE_NAME + r"|(.* )?time|hour|day|week|month|year|period|epoch|unix|ts|dt|ds"
_YEAR = r"(?<!\d)(19|20)\d\d"
_LIKE_A_DATE = rf"{_YEAR}\W+\d\d?\W+\d\d?\b|\b(\d\d?\W+\w+|\w+ \d\d?)\W+{_YEAR}\b"
AS_THEY_STAND = "time=False takes the rows as they stand"


def find_time_column(
    sheet: Sheet, taken: Collection[int | None], date_format: str | None
) -> list[int]:
    """Return the column or index that holds dates, if any. Dates go before plain numbers."""
    columns = {i: sheet.column(i) for i in range(len(sheet.names)) if i not in taken}
    found = [i for i, column in columns.items() if _holds_dates(column, date_format)]
    large = {} if found else {i: c for i, c in columns.items() if _holds_large_numbers(c)}
    found = found or [i for i, column in large.items() if read_packed(plain_numbers(column))[1]]
    found = found or [i for i, column in columns.items() if _counts_periods(column)]
    if not found and (doubtful := [i for i, column in large.items() if _may_run_back(column)]):
        raise UsageError(
            f"the numbers in {sheet.names[doubtful[0]]!r}, such as {sheet.quote(0, doubtful[0])}, "
            f"may be dates that run backwards. If they are, name that column with time=; "
            f"{AS_THEY_STAND}"
        )
    if len(found) > 1:
        orders = {i: _ranks(read_dates(columns[i], date_format)[0]) for i in found}
        found = [i for i in found if orders[i].max() > 0] or found  # not the date of the export
        if len({orders[i].tobytes() for i in found}) > 1:
            raise UsageError(
                f"several columns hold dates: {listed([sheet.names[i] for i in found])}. Name the "
                f"time axis with time=; {AS_THEY_STAND}"
            )
    return found[:1]


def _name(column: pd.Series) -> str:
    """Return "TradeDate", "trade_date" and "<TRADE DATE>" as "trade date"."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]", " ", str(column.name))
    return plain_name(spaced).replace("time stamp", "timestamp")


def _holds_dates(column: pd.Series, date_format: str | None) -> bool:
    """Judge by the first cells with digits. Unreadable dates count too, and are then refused."""
    cells = column.iloc[:200].tolist()
    head = column.iloc[
        [i for i, cell in enumerate(cells) if re.search(r"\d", str(cell))][:_FIRST_CELLS]
    ]
    cells, name = [str(cell).strip() for cell in head.tolist()], _name(column)
    if not cells:
        return False
    if holds_numbers(head):
        is_compact = all(re.fullmatch(rf"{_YEAR}[01]\d[0-3]\d([0-5]\d){{,3}}", c) for c in cells)
        if not is_compact:  # short numbers count periods
            return min(map(len, cells)) > 4 and bool(re.fullmatch(_DATE_NAME, name))
    if re.fullmatch(_DATE_NAME, name):
        return True
    times = read_dates(head, date_format)[0]
    like = r"\d[^\d:]+\d+$" if re.fullmatch(_PERIOD_NAME, name) else "$^"
    is_dated = times.is_dated | [bool(re.search(f"{_LIKE_A_DATE}|{like}", c)) for c in cells]
    return times.has_calendar and bool(is_dated.mean() >= 0.5 or is_dated[:3].sum() >= 2)


def _counts_periods(column: pd.Series) -> bool:
    """Say whether numbers under a name such as "day" or "open time" run one way.

    Rising ones that repeat, such as years beside their months, are in order as they stand.
    """
    is_named = re.fullmatch(_PERIOD_NAME, _name(column)) and holds_numbers(column)
    if not (is_named or column.dtype.kind == "m"):
        return False
    times = read_dates(column)[0]
    steps = np.diff(times.instant[times.is_dated]).astype(np.int64)
    if times.has_calendar:  # with a stray row, or several items at each time
        return bool(steps.any() and min((steps > 0).mean(), (steps < 0).mean()) < 0.1)
    is_duration = _name(column).endswith(" time")  # such as a lead time
    return bool(steps.any() and not is_duration and ((steps > 0).all() or (steps <= 0).all()))


def _holds_large_numbers(column: pd.Series) -> bool:
    """Say whether the first cells are mostly whole numbers with digits enough for a date."""
    cells = column.iloc[:_FIRST_CELLS].tolist()
    return 2 * sum(bool(re.fullmatch(r"\s*\d{5,}(\.0*)?\s*", str(c))) for c in cells) > len(cells)


def _may_run_back(column: pd.Series) -> bool:
    """Say whether numbers that are not surely dates would, as dates, fall by steady steps."""
    packed = read_packed(plain_numbers(column))[0]
    for times in [Times(dates, dates) for dates in packed] or read_dates(column):
        steps = -np.diff(times.instant[times.is_dated])
        if times.has_calendar and len(steps) > 1 and (steps >= 0).all() and steps.any():
            usual = np.median(steps[steps > 0])
            if packed or (usual >= _MINUTE and not _WEEK % usual):
                return True
    return False


def _ranks(times: Times) -> Any:
    return pd.factorize(times.instant, sort=True)[0]


def read_times(
    sheet: Sheet, columns: Sequence[int], date_format: str | None, needs: Collection[str]
) -> Times:
    """Read a date and any times of day. `needs` holds "periods" or "calendar" if they matter."""
    dates, *rest = (sheet.column(position) for position in columns)
    if rest and holds_numbers(dates) and not read_dates(dates, date_format)[0].has_calendar:
        for part in rest[:2]:  # a year, a month and perhaps a day
            dates = as_text(dates) + "-" + as_text(part)
        rest = rest[2:]
    readings = read_dates(dates, date_format)
    is_dated = readings[0].is_dated
    if not readings[0].has_calendar and _name(dates).endswith("date"):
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
    return readings[0]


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


def _steps(times: Times) -> Any:
    dated = times[times.is_dated]
    return count_periods(dated[np.unique(dated.instant, return_index=True)[1]])[0]


def _meaning(times: Times, needs: Collection[str]) -> tuple[bytes, ...]:
    """Return all that the episode takes from a reading of the dates."""
    return (
        _ranks(times).tobytes(),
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
