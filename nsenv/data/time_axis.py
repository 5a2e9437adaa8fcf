"""A table's time axis: which rows are rounds, and in which order."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from nsenv.data.cells import Sheet, as_text, name_list, plain_name
from nsenv.data.dates import AS_THEY_STAND, Times
from nsenv.data.time_column import read_times
from nsenv.data.time_search import find_time_columns
from nsenv.options import UsageError


@dataclass
class Axis:
    """The sheet's row for each time and item, or −1. A table that is not long has one item."""

    rows: Any
    times: Times | None = None
    columns: Sequence[int] = ()
    items: Sequence[str] = ()


def read_axis(
    sheet: Sheet, names: list[str], time: Any, series: Any, date_format: str | None, needs: set[str]
) -> Axis:
    """Return the rows in the order of time. A table with no dates stays as it stands."""
    if sheet.frame.empty:
        raise UsageError("the table has no rows")
    if not names and sheet.lines is not None and re.fullmatch(r"[-+\d.,]+", sheet.names[0]):
        raise UsageError(f"the file needs a header row, but starts with {sheet.names[0]!r}")
    item_column = None if series is None else sheet.position(str(series))
    locate = sheet.position if series is None else sheet.find
    taken = {item_column, *map(locate, names)}
    if len(sheet.own_names) == 1:
        taken.add(0)
    columns = [sheet.position(name) for name in name_list("time", time)]
    if time is None:
        columns = find_time_columns(sheet, taken, date_format)
    if columns:
        axis = _order_rows(
            sheet, columns, read_times(sheet, columns, date_format, needs), item_column
        )
    elif series is not None or date_format is not None:
        raise UsageError("series= and date_format= need a time axis; name its column with time=")
    else:
        axis = Axis(np.arange(len(sheet.frame))[:, None])
    if sheet.overlong and sheet.overlong[0] <= sheet.lines[axis.rows.max()]:
        raise UsageError(
            f"line {sheet.overlong[0]} of the file has more cells than its header. Check the names "
            "in columns=; decimal commas need separator=';', and skip_rows= says how many lines "
            "stand above the header"
        )
    return axis


def _order_rows(sheet: Sheet, columns: Sequence[int], times: Times, series: int | None) -> Axis:
    """Sort the dated rows, with a column for each item that the column `series` names."""
    rows = np.flatnonzero(times.is_dated)
    if series is None and (times.instant[1:] > times.instant[:-1]).all():
        return Axis(rows[:, None], times, columns)
    items, item = [""], np.zeros(len(rows), dtype=np.intp)
    if series is not None:
        names = as_text(sheet.column(series, rows))
        rows, names = rows[names != ""], names[names != ""]  # a row with no item is a subtotal
        if not len(rows):
            raise UsageError(f"the column {sheet.names[series]!r} names no items")
        item, spellings = pd.factorize(names, sort=True)
        _, named, same = np.unique(
            spellings.map(plain_name), return_index=True, return_inverse=True
        )
        item, items = same[item], spellings[named]
    _, firsts, moment = np.unique(times.instant[rows], return_index=True, return_inverse=True)
    if len(firsts) * len(items) > max(100 * len(rows), 10**6):
        raise UsageError(
            f"{len(items)} items at {len(firsts)} times would leave the table nearly empty; check "
            "series=, or sum the rows into days"
        )
    grid = np.full((len(firsts), len(items)), -1)
    grid[moment, item] = rows
    if (is_overwritten := grid[moment, item] != rows).any():
        first = is_overwritten.argmax()
        raise UsageError(
            f"the date {sheet.quote(rows[first], *columns)} is repeated in "
            f"{sheet.place(grid[moment[first], item[first]])}. For a long table with more than one "
            "item a date, name the items' column with series=. For hours, give "
            f"time=[{sheet.names[columns[0]]!r}, the hour's column]. An hour that summer time "
            f"repeats needs its zone. Otherwise sum or remove the repeats; {AS_THEY_STAND}"
        )
    return Axis(grid, times[rows[firsts]], columns, () if series is None else list(items))
