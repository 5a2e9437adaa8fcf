"""From a user's table to the numbers that an episode replays."""

from __future__ import annotations

import os
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from nsenv.data.cells import Sheet, name_list, plain_name
from nsenv.data.columns import Columns, choose_columns
from nsenv.data.feature_columns import FeatureColumns
from nsenv.data.features import CALENDAR, Features
from nsenv.data.files import load_file
from nsenv.data.gaps import GAP_RULES, add_missing_periods, filled, require_numbers, require_periods
from nsenv.data.history import Rows
from nsenv.data.scales import first_tenth
from nsenv.data.time_axis import Axis, read_axis
from nsenv.data.totals import refuse_a_total_item, refuse_a_total_row
from nsenv.options import Array, UsageError, choice, whole


@dataclass
class Selection:
    """The usable `rows` of a table as numbers. The first `unscored` of them are not rounds.

    The rounds come from start ≤ row < stop. `earlier` holds the usable rows before them, which
    `earlier_options` would replay. `features` has a row for each round.
    """

    values: Array
    chosen: Columns
    rows: Any
    unscored: int
    start: int
    stop: int
    replayed: Rows
    earlier: Array
    earlier_options: dict[str, Any] | None
    features: Array | None
    encoder: Features | None

    def require(self, valid: Any, rule: str) -> None:
        self.chosen.require(self.rows, valid, rule)


def read_table(
    data: Any,
    columns: Any = None,
    rows: Any = None,
    gaps: str = "error",
    time: Any = None,
    series: str | None = None,
    date_format: str | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    thousands: str | None = None,
    skip_rows: int | None = None,
    encoding: str = "utf-8",
    features: Any = None,
    *,
    target: str | None = None,
    rounds: int | None = None,
    lead_in: int = 0,
    is_demand: bool = False,
    needs_earlier: bool = False,
) -> Selection:
    """Read a table. Newsvendor, Regression and Portfolio take the options up to `features`.

    Args:
        data: A DataFrame, a Series, a Parquet file, or a CSV file, which may be compressed.
        columns: The columns to use. Letter case and surrounding spaces do not matter. Their cells
            are numbers, or true and false (yes and no).
        rows: (start, stop), counting from 0 in the order of time. Filled periods count.
        gaps: What to do with a cell that holds no number, and in demand with a missing period:
            "error", "drop" the row, use the "previous" value, or use "zero" (never for text).
        time: The column of dates, by default the column or index that holds them. A list names a
            date and an hour; a year and a week; or a year, a month, a day and an hour. Rows are
            sorted by it, and one with no date is left out. False takes the rows as they stand.
        series: In a long table of (date, item, value), the column of items. Each item becomes a
            column, in alphabetical order. `columns` names the values, and may add items to keep.
        date_format: As for `strptime`, where day and month cannot be told apart.
        separator: By default a comma, semicolon, tab or bar.
        decimal: "." or ",". Decimal commas are known as such unless commas separate the cells.
        thousands: The mark between groups of digits. An ambiguous 1,200 is an error without it.
        skip_rows: The lines above the header, by default those before the one, among the first
            30, that holds the names.
        encoding: A CSV's encoding. A byte-order mark is ignored.
        features: Columns that are known before their row's round, shown as its context; beside
            prices, before the move to the next row. Numbers are shown as they are, and "calendar"
            shows indicators of the hour and the weekday. Text becomes indicators in order of first
            appearance: twice as many as the earlier rows hold and at least 16, or 64 if there are
            no earlier rows. So does a pandas Categorical. "code:4" reads any column as 4
            categories, and "hour*workday" crosses two columns.
        target: One more column, which is then the only scored one.
        rounds: How many rounds to keep, after `lead_in` rows that only lead up to them.
        is_demand: Whether a missing period is a gap.
        needs_earlier: Whether to leave the first tenth unscored if there are no rows before it.

    >>> import pandas as pd
    >>> sales = pd.DataFrame({"day": ["14/3/2024", "11/3/2024", "12/3/2024"], "sold": [7, 4, 5]})
    >>> read_table(sales, "sold", gaps="zero", is_demand=True).values.ravel().tolist()
    [4.0, 5.0, 0.0, 7.0]
    """
    choice("gaps", gaps, GAP_RULES)
    if target is not None and columns is None:
        raise UsageError("say which columns to use with columns=; they predict the target")
    names = name_list("columns", columns) + name_list("target", target)
    entries = name_list("features", features if np.size(features) else None)
    if isinstance(data, str | os.PathLike):
        wanted = names + entries + name_list("time", time) + name_list("series", series)
        sheet = load_file(Path(data).expanduser(), wanted, separator, skip_rows, encoding)
    elif isinstance(data, pd.DataFrame | pd.Series):
        sheet = Sheet.of(data)
    else:
        raise UsageError(f"data must be a path or a DataFrame, not a {type(data).__name__}")

    has_periods = is_demand and gaps != "drop"
    needs = {CALENDAR} & set(map(plain_name, entries)) | ({"periods"} if has_periods else set())
    axis = read_axis(sheet, names, time, series, date_format, needs)
    if has_periods and gaps != "error":
        axis = add_missing_periods(axis)
    known = FeatureColumns(sheet, axis, entries)
    chosen = choose_columns(sheet, axis, names, series, known.positions)
    width = len(chosen.names)
    scored = slice(0 if target is None else width - 1, width)
    if shown := known.positions & set(chosen.positions[scored]):
        raise UsageError(
            f"{sheet.names[min(shown)]!r} is scored, so it cannot be a feature: agents would see "
            "it before they play. feedback='full' reveals it afterwards"
        )
    chosen = chosen.extended(known.numbers)
    numbers, labels = chosen.read(decimal, thousands), _labels(sheet, axis)
    if rows is None and axis.times is None:
        refuse_a_total_row(numbers.values[:, :width])
    if series is not None and len(names) < 2:
        refuse_a_total_item(chosen.names, np.nan_to_num(numbers.values[:, :width]))
    values = filled(numbers.values, gaps)
    is_usable: Any = ~np.isnan(values).any(axis=1)

    first, stop = _row_range(rows, len(values))
    kept, start = np.arange(first, stop)[is_usable[first:stop] | (gaps != "drop")], first
    if needs_earlier and len(kept) and not is_usable[:first].any():
        start = int(kept[0]) + first_tenth(stop - int(kept[0]))
    unscored = int(np.searchsorted(kept, start))
    needed = lead_in + (1 if rounds is None else whole("horizon", rounds))
    if rounds is not None and len(kept) >= unscored + needed:
        kept = kept[: unscored + needed]
        stop = int(kept[-1]) + 1
    if has_periods and gaps == "error":
        require_periods(sheet, axis, first, stop)
    require_numbers(chosen, numbers, values, range(first, stop), gaps, width)
    if len(kept) < unscored + needed:
        tenth = " after the first tenth, which sets the bounds unless you give bounds="
        raise UsageError(
            f"the episode needs {needed} rows, but only {len(kept) - unscored} are usable"
            + tenth * (start > first)
        )

    earlier = values[:start][is_usable[:start], :width]
    options: dict[str, Any] = {"rows": (int(is_usable.argmax()), start)}
    context = encoder = None
    if entries:
        encoder, options["features"] = known.encoder(start, stop, date_format)
        before = kept[unscored : len(kept) - lead_in]
        context = known.encoded(encoder, before, values[before, width:])
    selected, checksum = values.take(kept, axis=0), zlib.crc32(values[:, scored].tobytes("F"))
    after = slice(unscored + lead_in, None)
    replayed = Rows(labels[kept[after]], selected[after, scored], zlib.crc32(labels, checksum))
    return Selection(
        values=selected[:, :width],
        chosen=chosen,
        rows=kept,
        unscored=unscored,
        start=start,
        stop=stop,
        replayed=replayed,
        earlier=earlier,
        earlier_options=options if len(earlier) > 1 else None,
        features=context,
        encoder=encoder,
    )


def _labels(sheet: Sheet, axis: Axis) -> Any:
    """Return what a row keeps when its table is cut: its time, or else its number."""
    if axis.times is not None:
        return axis.times.instant.astype(np.int64)
    index = sheet.frame.index
    is_numbered = sheet.lines is None and pd.api.types.is_integer_dtype(index) and index.is_unique
    return np.array(index if is_numbered else np.arange(len(index)), dtype=np.int64)


def _row_range(rows: Any, count: int) -> tuple[int, int]:
    try:
        start, stop = (None, None) if rows is None else rows
    except (TypeError, ValueError):
        raise UsageError(f"rows must be a pair (start, stop), not {rows!r}") from None
    start = whole("the first of rows", start or 0, 0)
    stop = whole("the end of rows", count if stop is None else stop)
    if not start < stop <= count:
        raise UsageError(f"rows=({start}, {stop}) does not lie within the table's {count} rows")
    return start, stop
