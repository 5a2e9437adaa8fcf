"""What is known before a round, as a row of numbers whose width no later row can change."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from nsenv.data.cells import NO_VALUE, Sheet, as_text, matches, plain_name, plain_numbers
from nsenv.data.time_column import read_times
from nsenv.options import Array, UsageError

CALENDAR = "calendar"
WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
_MOST_CELLS = 2**29


@dataclass(frozen=True)
class Category:
    """One indicator for each combination of values in `columns`, and spare ones up to `slots`."""

    columns: tuple[str, ...]
    slots: int | None = None
    levels: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return "*".join(self.columns)

    def labels(self, known: Mapping[str, pd.Series]) -> pd.Series:
        """Return each row's category, which is missing where a cell is."""
        labels = (category_labels(known[column]) for column in self.columns)
        return reduce(lambda left, right: left + "*" + right, labels)

    def indicators(self, known: Mapping[str, pd.Series]) -> Any:
        slot = pd.Index(self.levels, dtype=object).get_indexer(self.labels(known))
        return slot[:, None] == np.arange(self.slots or 0)


def category_labels(column: pd.Series) -> pd.Series:
    codes, distinct = pd.factorize(as_text(column))
    plain = as_text(pd.Series([re.sub(r"\.0$", "", plain_name(cell)) for cell in distinct]))
    return pd.Series(plain.mask(matches(plain, NO_VALUE)).array[codes])


@dataclass(frozen=True)
class Features:
    """Turns rows of a table into the context that agents are shown. It can be pickled.

    A replayed table's is `env.unwrapped.config.problem.encoder`. Call it on a DataFrame, or on a
    dict for one row, to get an array with a column for each of `names`. Numbers stay in their own
    units. A category that the table never held has no indicator set.

    >>> import gymnasium as gym, pandas as pd, nsenv
    >>> sales = pd.DataFrame({"sold": [3, 5], "temp": [9, 12], "sky": ["rain", "sun"]})
    >>> env = gym.make("nsenv/Newsvendor-v0", data=sales, columns="sold", bounds=(0, 9),
    ...                features=["temp", "sky:2"])
    >>> encoder = env.unwrapped.config.problem.encoder
    >>> encoder.names, encoder({"temp": 14, "sky": "Sun"}).tolist()
    (['temp', 'sky=rain', 'sky=sun'], [[14.0, 0.0, 1.0]])
    """

    #: A column of numbers by its name, or a category.
    parts: tuple[str | Category, ...]
    time: tuple[str, ...] = ()
    date_format: str | None = None

    @property
    def names(self) -> list[str]:
        names = []
        for part in self.parts:
            if isinstance(part, str):
                names.append(part)
            else:
                spare = [f"spare {slot}" for slot in range(len(part.levels), part.slots or 0)]
                names += [f"{part.name}={level}" for level in (*part.levels, *spare)]
        return names

    def __call__(self, table: pd.DataFrame | Mapping[str, Any]) -> Array:
        is_one_row = isinstance(table, pd.Series | Mapping) and not any(
            np.ndim(cell) for cell in dict(table).values()
        )
        sheet = Sheet.of(pd.DataFrame([dict(table)] if is_one_row else table))
        known = {}
        if self.time:
            columns = [sheet.position(name) for name in self.time]
            times = read_times(sheet, columns, self.date_format, {CALENDAR})
            if not (times.has_calendar and times.is_dated.all()):
                raise UsageError(f"every row needs a date in {self.time[0]!r}")
            known = calendar_cells(times.clock)
        numbers = {}
        for part in self.parts:
            if isinstance(part, Category):
                known |= {
                    n: sheet.column(sheet.position(n)) for n in part.columns if n not in known
                }
                continue
            numbers[part] = plain_numbers(sheet.column(sheet.position(part)))
            if np.isnan(numbers[part]).any():
                raise UsageError(f"the feature {part!r} needs a number in every row")
        return self.encode(known, numbers)

    def encode(self, cells: Mapping[str, pd.Series], numbers: Mapping[str, Array]) -> Array:
        count = len([*cells.values(), *numbers.values()][0])
        if count * len(self.names) > _MOST_CELLS:
            raise UsageError(f"{count} rows of {len(self.names)} features would need over 4 GiB")
        blocks = [numbers[p] if isinstance(p, str) else p.indicators(cells) for p in self.parts]
        return np.column_stack(blocks).astype(np.float64, copy=False)


def calendar_cells(clock: Any) -> dict[str, pd.Series]:
    stamps = pd.DatetimeIndex(clock)
    return {
        "calendar hour": pd.Series(stamps.hour),
        "calendar weekday": pd.Series(np.array(WEEKDAYS)[stamps.day_of_week]),
    }
