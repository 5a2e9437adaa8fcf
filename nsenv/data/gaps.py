"""The rules for gaps: cells that hold no number, and periods of demand that have no row."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pandas as pd

from nsenv.data.cells import Numbers, Sheet
from nsenv.data.columns import Columns
from nsenv.data.periods import with_missing_periods
from nsenv.data.time_axis import Axis
from nsenv.options import Array, UsageError

GAP_RULES = ("error", "drop", "previous", "zero")
_CHOOSE = "choose gaps='drop', 'previous' or 'zero'"


def add_missing_periods(axis: Axis) -> Axis:
    """Give each missing period a row of empty cells."""
    if axis.times is None:
        return axis
    periods, times = with_missing_periods(axis.times)
    return replace(axis, rows=np.where(periods[:, None] < 0, -1, axis.rows[periods]), times=times)


def require_periods(sheet: Sheet, axis: Axis, start: int, stop: int) -> None:
    """Refuse a period that is missing between these rows."""
    if axis.times is None:
        return
    periods = with_missing_periods(axis.times)[0]
    before = periods[:-1][periods[1:] < 0]
    if len(before := before[(before >= start) & (before < stop - 1)]):
        around = axis.rows[before[0] : before[0] + 2].max(axis=1)
        last, following = (sheet.quote(row, *axis.columns) for row in around)
        raise UsageError(f"a period is missing between {last} and {following}: {_CHOOSE}")


def filled(values: Array, rule: str) -> Array:
    if rule == "previous":
        return np.asarray(pd.DataFrame(values).ffill())
    return np.nan_to_num(values) if rule == "zero" else values


def require_numbers(
    chosen: Columns, numbers: Numbers, values: Array, rows: range, rule: str, features_from: int
) -> None:
    """Refuse the cells of these rows that the rule, which gave `values`, cannot stand in for."""
    part = slice(rows.start, rows.stop)
    is_valid = ~numbers.text[part]
    is_valid[:, :features_from] = True
    chosen.require(
        rows,
        is_valid | numbers.unclear[part],
        "this feature began with numbers; to read it as, say, 8 categories, put :8 after its name",
    )
    chosen.require(
        rows,
        ~numbers.unclear[part],
        "say how numbers are written with decimal= and thousands=, such as decimal=',' for 1,5 or "
        "thousands=',' for 1,500, and remove any units",
    )
    if rule == "zero":
        remedy = "empty the cell, or give gaps='drop'"
        chosen.require(rows, ~numbers.text[part], f"text is not zero; {remedy}")
    elif rule != "drop":
        remedy = _CHOOSE if rule == "error" else "no row is before it"
        chosen.require(rows, ~np.isnan(values[part]), f"a number is needed; {remedy}, or use rows=")
