"""Finding the columns that `features=` names, and giving categories their indicators."""

from __future__ import annotations

import re
import warnings
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from nsenv.data.cells import NO_VALUE, Sheet, as_text, matches, plain_name
from nsenv.data.features import (
    CALENDAR,
    WEEKDAYS,
    Category,
    Features,
    calendar_cells,
)
from nsenv.data.time_axis import Axis
from nsenv.options import Array, UsageError

_FEWEST_SLOTS, _BLIND_SLOTS, _MOST_SLOTS = 16, 64, 1024
_NUMBER = r"true|false|[$€£]?[-+−]?[0-9.,' ]*[0-9][.,]?(?:e[-+]?[0-9]+)? ?[$€£%]?"


class FeatureColumns:
    """The columns that `features=` names, laid along the time axis."""

    def __init__(self, sheet: Sheet, axis: Axis, entries: Sequence[str]) -> None:
        self._sheet, self._axis = sheet, axis
        #: The sheet's columns that are used, and those of numbers as (name, column, rows).
        self.positions: set[int] = set()
        self.numbers: list[tuple[str, int, Any]] = []
        self._known: dict[str, pd.Series] = {}
        self._time: tuple[str, ...] = ()
        self._entries = [(entry, self._parts(entry)) for entry in entries]

    @cached_property
    def _rows(self) -> Any:
        """A period without a row keeps the last features: a blank would tell that nothing sold."""
        rows = self._axis.rows
        latest = np.maximum.accumulate(np.where(rows >= 0, np.arange(len(rows))[:, None], 0))
        return np.take_along_axis(rows, latest, axis=0)

    def _parts(self, entry: str) -> list[str | Category]:
        sheet, names, slots = self._sheet, [entry], None
        if sheet.find(entry) is None:
            if plain_name(entry) == CALENDAR:
                return self._calendar_parts()
            if counted := re.fullmatch(r"(.*):\s*([0-9]+)", entry):
                names, slots = [counted[1]], int(counted[2])
            names = names if sheet.find(names[0]) is not None else names[0].split("*")
        positions = [sheet.position(name) for name in names]
        self.positions.update(positions)
        names, first = [sheet.names[i] for i in positions], self._shared(positions[0], False)
        if slots is None and len(names) == 1 and _is_numeric(first):
            items = [f"{names[0]} {item}" for item in self._axis.items] or names
            self.numbers += zip(items, positions * len(items), self._rows.T, strict=True)
            return list(items)
        self._known |= {sheet.names[i]: self._shared(i) for i in positions}
        return [Category(tuple(names), slots)]

    def _shared(self, position: int, must_agree: bool = True) -> pd.Series:
        """Return a column with one cell for each time, which a long table's items must share."""
        own = self._axis.rows.max(axis=1)
        column = self._sheet.column(position, np.where(own >= 0, own, self._rows.max(axis=1)))
        for rows in self._axis.rows.T if must_agree and self._axis.items else ():
            if (
                (as_text(self._sheet.column(position, rows)) != as_text(column)) & (rows >= 0)
            ).any():
                raise UsageError(
                    f"the category {column.name!r} differs between items at one time; in a long "
                    "table only features that are numbers can, so write it as columns of 0 and 1"
                )
        return column

    def _calendar_parts(self) -> list[str | Category]:
        times = self._axis.times
        if times is None or not times.has_calendar:
            raise UsageError("the feature 'calendar' needs dates; name their column with time=")
        self._known |= calendar_cells(times.clock)
        self._time = tuple(self._sheet.names[position] for position in self._axis.columns)
        hours = Category(("calendar hour",), 24, tuple(map(str, range(24))))
        is_within_days = (np.diff(times.clock.astype("datetime64[D]")) == 0).any()
        weekdays = Category(("calendar weekday",), 7, WEEKDAYS)
        return [hours, weekdays] if is_within_days else [weekdays]

    def encoder(self, start: int, stop: int, date_format: str | None) -> tuple[Features, list[str]]:
        """Return the encoder for these rows, and entries that give the same columns on others."""
        parts, entries = [], []
        for entry, own in self._entries:
            if isinstance(own[0], Category) and not own[0].levels:
                own = [category := self._with_levels(own[0], start, stop)]
                entry = f"{category.name}:{category.slots}"
            parts += own
            entries.append(entry)
        return Features(tuple(parts), self._time, date_format), entries

    def encoded(self, encoder: Features, rows: Any, numbers: Array) -> Array:
        """Return the features of `rows`, given their `numbers` with the gaps filled."""
        known = {name: cells[rows] for name, cells in self._known.items()}
        names = (name for name, *_ in self.numbers)
        return encoder.encode(known, dict(zip(names, numbers.T, strict=True)))

    def _with_levels(self, category: Category, earlier: int, stop: int) -> Category:
        """Hand out slots in order of first appearance, so that no later row moves one."""
        labels = category.labels(self._known)
        unstated = max(_FEWEST_SLOTS, 2 * labels[:earlier].nunique()) if earlier else _BLIND_SLOTS
        slots = unstated if category.slots is None else category.slots
        if not 0 < slots <= _MOST_SLOTS:
            raise UsageError(
                f"the feature {category.name!r} would have {slots} indicators, and the limit is 1 "
                f"to {_MOST_SLOTS}; group its values into fewer categories"
            )
        levels = tuple(labels[:stop].dropna().unique())
        if len(levels) > slots:
            warnings.warn(
                f"{category.name!r} has {len(levels)} categories, and only the first {slots} have "
                f"an indicator; write '{category.name}:{len(levels)}' in features=",
                stacklevel=2,
            )
        return replace(category, slots=slots, levels=levels[:slots])


def _is_numeric(column: pd.Series) -> bool:
    """The first cell decides a column's kind, since later ones may not change earlier rounds."""
    if pd.api.types.is_numeric_dtype(column) or column.dtype == "category":
        return bool(column.dtype != "category")
    cells = (plain_name(cell) for cell in as_text(column))
    first = next((cell for cell in cells if not re.fullmatch(NO_VALUE, cell)), "0")
    if re.fullmatch(_NUMBER, first):
        return True
    if matches(as_text(column), _NUMBER).mean() > 0.9:
        raise UsageError(
            f"the feature {column.name!r} holds numbers, but starts with {first!r}; correct that "
            "cell, or to read it as, say, 8 categories, put :8 after its name"
        )
    return False
