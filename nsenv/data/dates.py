"""Dates as people spell them. A column can have several readings, such as day or month first."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from nsenv.data.cells import TEXT, as_text, plain_numbers
from nsenv.data.packed import read_packed
from nsenv.data.spellings import by_usual_format, read_days
from nsenv.options import UsageError

AS_THEY_STAND = "time=False takes the rows as they stand"
_STAMP, _SPAN = "datetime64[us]", "timedelta64[us]"
_DAY_AND_REST = r"(?is)^(?P<day>.*?)(?P<rest>\d\d?(?::\d\d| ?[ap]m).*|$)"
_TIME_OF_DAY = (
    r"(?i)^(?P<hour>\d\d?)(?::(?P<minute>\d\d))?(?::(?P<second>\d\d(?:\.\d+)?))?"
    r" ?(?P<half>[ap]m)? ?(?:(?P<summer>[a-z]{1,2}dt|[cew]est|bst|mesz)|z|[a-z]{3,4})?"
    r" ?(?:(?P<sign>[-+])(?P<hours>\d\d):?(?P<minutes>\d\d)?)?(?: \(.*\))?"
)
# Numbers that stand for dates, known by their size: (least, greatest, how pandas reads them).
_NUMBERED: list[tuple[float, float, dict[str, str]]] = [
    (2e4, 7e4, {"unit": "D", "origin": "1899-12-30"}),  # a spreadsheet's days
    *((1900 * 100**k, 2200 * 100**k, {"format": "%Y%m%d%H%M%S"[: 2 * k + 2]}) for k in range(1, 6)),
    *((3e8 * 1000**k, 5e9 * 1000**k, {"unit": u}) for k, u in enumerate(["s", "ms", "us", "ns"])),
]


@dataclass(frozen=True)
class Times:
    """Each row's time, NaT where it has none: on the local `clock`, and as an `instant` in UTC.

    Plain numbers, such as days 1, 2, 3, are held as seconds and have no calendar.
    """

    clock: Any
    instant: Any
    has_calendar: bool = True

    @classmethod
    def of(cls, stamps: Any) -> Times:
        stamps = pd.DatetimeIndex(stamps)
        instant = stamps.tz_convert(None) if stamps.tz else stamps
        return cls(stamps.tz_localize(None).to_numpy(_STAMP), instant.to_numpy(_STAMP))

    @property
    def is_dated(self) -> Any:
        return ~np.isnat(self.instant)

    @property
    def ranks(self) -> Any:
        return pd.factorize(self.instant, sort=True)[0]

    @property
    def seconds(self) -> Any:
        return (self.instant - np.datetime64(0, "s")) / np.timedelta64(1, "s")

    def __getitem__(self, rows: Any) -> Times:
        return Times(self.clock[rows], self.instant[rows], self.has_calendar)


def read_dates(column: pd.Series, date_format: str | None = None) -> list[Times]:
    """Return the readings that date the most cells: one, unless the spelling is ambiguous."""
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.to_timestamp()
    if pd.api.types.is_datetime64_any_dtype(column):
        return [Times.of(column)]
    if column.dtype.kind == "m":
        return [_counted(column.dt.total_seconds().to_numpy())]
    if date_format is not None:
        return [_by_format(as_text(column), date_format)]
    if holds_numbers(column):
        values = plain_numbers(column)
        packed, is_certain = read_packed(values)
        return [Times(stamps, stamps) for stamps in packed] if is_certain else [_numbered(values)]
    text = as_text(column)
    if usual := by_usual_format(pa.array(text)):
        return [Times(stamps, stamps) for stamps in usual]

    # Days and times of day each repeat, so they are parted, and each is read once.
    day, rest = _parted(text)
    clock, offset = _times_of_day(rest)
    clock[np.isnat(clock)] = 0
    codes, rests = pd.factorize(rest)
    codes, days = pd.factorize(day + rests.str.replace(_TIME_OF_DAY, " ", regex=True).array[codes])
    readings = (read[codes] + clock for read in read_days(days, np.bincount(codes)))
    return [Times(stamps, stamps - offset) for stamps in readings]


def with_time_of_day(times: Times, column: pd.Series, unit: str) -> Times:
    """Add a column of times such as 13:30, or of numbers in `unit`: "h", "m" or "s"."""
    if holds_numbers(column):
        counts = plain_numbers(column)
        is_valid = (counts >= 0) & (counts <= (24 if unit == "h" else 60))
        clock = pd.to_timedelta(np.where(is_valid, counts, np.nan), unit).to_numpy(_SPAN)
    else:
        clock = _times_of_day(_parted(as_text(column))[1])[0]  # 13:00-14:00 has no UTC offset
    return Times(times.clock + clock, times.instant + clock)


def holds_numbers(column: pd.Series) -> bool:
    """Say whether the first cells are mostly numbers. The months 01.2024 and 2024.01 are not."""
    if pd.api.types.is_numeric_dtype(column):
        return True
    cells = [cell for cell in map(str, column.iloc[:12].tolist()) if cell.strip()]
    if all(re.fullmatch(r"\s*(19|20)\d\d\.(0[1-9]|1[0-2])\s*", cell) for cell in cells):
        return False
    numbers = [cell for cell in cells if re.fullmatch(r"\s*[-+']?(?!0\d+\.)\d+([.,]\d+)?\s*", cell)]
    return 2 * len(numbers) > len(cells)


def shapes(text: pd.Series) -> pd.Series:
    """Reduce cells to their pattern of digits and words, which a mistyped date keeps."""
    return text.str.replace(r"[0-9]{1,2}", "9", regex=True).str.replace(
        r"[^[:punct:][:space:]9]+", "a", regex=True
    )


def _parted(text: pd.Series) -> list[pd.Series]:
    """Return what stands before the time of day, and the rest."""
    parts = pc.extract_regex(pa.array(text), _DAY_AND_REST)
    return [pc.struct_field(parts, name).to_pandas().astype(TEXT) for name in ("day", "rest")]


def _times_of_day(text: pd.Series) -> tuple[Any, Any]:
    """Return the time since midnight and the offset from UTC."""
    codes, distinct = pd.factorize(text)
    parts = pd.Series(distinct, dtype=object).str.extract(_TIME_OF_DAY)
    count = parts.drop(columns=["half", "summer", "sign"]).astype(float)
    half = parts.half.astype(str).str.lower()
    hour = count.hour.where(~half.isin(["am", "pm"]), count.hour % 12 + 12 * (half == "pm"))
    clock = 3600 * hour + 60 * count.minute.fillna(0) + count.second.fillna(0)
    offset = 3600 * count.hours.fillna(0) + 60 * count.minutes.fillna(0)
    offset = offset.where(parts.sign != "-", -offset) + 3600 * (
        parts.summer.notna() & parts.sign.isna()
    )
    clock, offset = (pd.to_timedelta(part, "s").to_numpy(_SPAN) for part in (clock, offset))
    return clock[codes], offset[codes]


def _numbered(values: Any) -> Times:
    low, high = pd.Series(values).quantile([0.1, 0.9], interpolation="nearest")
    readings = []
    for least, greatest, reading in _NUMBERED:
        if least <= low and high < greatest:
            numbers = pd.Series(values).where((values >= least) & (values < greatest))
            if "format" in reading:
                numbers = numbers.round().astype("Int64").astype(str)
            stamps = pd.to_datetime(numbers, errors="coerce", **reading)
            readings.append(Times.of(stamps.dt.round("ms")))
    return max(readings, key=lambda times: times.is_dated.sum(), default=_counted(values))


def _counted(values: Any) -> Times:
    seconds = (np.where(np.abs(values) < 9e12, values, np.nan) * 1e6).round().astype(_STAMP)
    return Times(seconds, seconds, has_calendar=False)


def _by_format(text: pd.Series, date_format: str) -> Times:
    if "%V" in date_format and "%u" not in date_format:  # a week stands for its Monday
        text, date_format = text + " 1", date_format + " %u"
    if re.fullmatch(r"(%[YymdHMS])+", date_format):  # as a number, 01052023 loses its zero
        width = len(date_format) + 2 * date_format.count("Y")
        text = text.str.replace(r"\.0*$", "", regex=True).str.zfill(width)
    try:
        instants = pd.to_datetime(text, format=date_format, errors="coerce", utc=True)
    except (TypeError, ValueError, re.error) as error:
        raise UsageError(f"date_format={date_format!r} is not a format: {error}") from None
    instant = Times.of(instants).instant
    return Times(instant + _times_of_day(_parted(text)[1])[1] * ("%z" in date_format), instant)
