"""A table's cells: finding a column by its name, and reading numbers as people write them."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api.types import is_list_like

from nsenv.options import Array, UsageError, choice

TEXT = pd.StringDtype("pyarrow")
TRUTHS = {"true": 1.0, "false": 0.0, "yes": 1.0, "no": 0.0}
#: How spreadsheets, databases and statistics offices write that a value is missing.
NO_VALUE = r"#.*|[-–—.?]*|n[./]?[ad]\.?|<na>|nat|null|none|[-+]?(?:nan|inf|infinity)"


def plain_name(name: object) -> str:
    """Return a column name without the differences that people do not see."""
    return " ".join(unicodedata.normalize("NFKC", str(name)).casefold().split())


def spaced_name(column: pd.Series) -> str:
    """Return "TradeDate", "trade_date" and "<TRADE DATE>" as "trade date"."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]", " ", str(column.name))
    return plain_name(spaced).replace("time stamp", "timestamp")


def name_list(option: str, given: Any) -> list[str]:
    if given is None or given is False:
        return []
    names = [str(name) for name in (given if is_list_like(given) else [given])]
    if not names:
        raise UsageError(f"{option} must name at least one column")
    return names


def listed(names: Sequence[Any]) -> str:
    return ", ".join(repr(str(name)) for name in names[:40]) + (", …" if len(names) > 40 else "")


def as_text(column: pd.Series) -> pd.Series:
    return column.astype(TEXT).fillna("").str.strip()


def find_name(name: str, names: Sequence[Any]) -> int | None:
    """Return the position of `name`. Letter case and spaces matter only to tell two names apart."""
    found = [i for i, other in enumerate(names) if str(other) == name]
    found = found or [i for i, other in enumerate(names) if plain_name(other) == plain_name(name)]
    if len(found) > 1:
        raise UsageError(f"the table has several columns named {name!r}")
    return found[0] if found else None


@dataclass
class Sheet:
    """A table as it was given. The last `index_columns` columns were a DataFrame's index."""

    frame: pd.DataFrame
    #: For a CSV: each row's line, and the lines that have more cells than the header.
    lines: Any = None
    separator: str = ","
    overlong: list[int] = field(default_factory=list)
    index_columns: int = 0

    @classmethod
    def of(cls, data: pd.DataFrame | pd.Series) -> Sheet:
        frame = pd.DataFrame(data)
        index = frame.index.set_names(range(frame.index.nlevels)).to_frame()
        names = [*map(str, frame.columns), *(str(name or "index") for name in frame.index.names)]
        joined = pd.concat([frame, index], axis=1, ignore_index=True).set_axis(names, axis=1)
        return cls(joined, index_columns=index.shape[1])

    @property
    def names(self) -> list[str]:
        return list(self.frame.columns)

    @property
    def own_names(self) -> list[str]:
        return self.names[: len(self.names) - self.index_columns]

    def find(self, name: str) -> int | None:
        found = find_name(name, self.own_names)
        return find_name(name, self.names) if found is None else found

    def position(self, name: str) -> int:
        if (found := self.find(name)) is None:
            known = listed(self.own_names)
            raise UsageError(f"the table has no column named {name!r}; its columns are: {known}")
        return found

    def column(self, position: int, rows: Any = None) -> pd.Series:
        """Return a column, or those `rows` of it. Row −1 stands for an empty cell."""
        cells = self.frame.iloc[:, position].array
        if rows is not None and not np.array_equal(rows, np.arange(len(cells))):
            cells = cells.take(rows, allow_fill=True)
        return pd.Series(cells, name=self.names[position], copy=False)

    def place(self, row: int) -> str:
        return f"row {row}" if self.lines is None else f"line {self.lines[row]} of the file"

    def quote(self, row: int, *positions: int) -> str:
        cells = " ".join(str(self.frame.iat[row, position]).strip() for position in positions)
        return f"{cells!r} in {self.place(row)}"


class Numbers(NamedTuple):
    """Cells as numbers, with NaN for those that hold none."""

    values: Array
    #: The cells that hold text, and among them those with digits: numbers in another format.
    text: Any
    unclear: Any


def read_numbers(
    column: pd.Series, separator: str, decimal: str | None, thousands: str | None
) -> Numbers:
    nowhere = np.zeros(len(column), dtype=bool)
    if pd.api.types.is_numeric_dtype(column):
        values = column.to_numpy(dtype=np.float64, na_value=np.nan)
        return Numbers(np.where(np.isfinite(values), values, np.nan), nowhere, nowhere)
    if decimal is None and thousands is None and separator == ",":
        with suppress(pa.ArrowInvalid):  # a column of plain numbers needs no patterns
            floats = _floats(column.astype(TEXT).replace("", None))
            return read_numbers(floats, separator, None, None)
    text = as_text(column).str.removeprefix("'")  # a spreadsheet's mark for text
    currencies = [sign for sign in "$€£¥" if text.str.contains(sign, regex=False).any()]
    if len(currencies) == 1:
        text = text.str.replace(currencies[0], "").str.strip()
    if separator != "," and not (decimal or thousands):
        decimal = _decimal_mark(text)
    decimal = choice("decimal", decimal or ("," if thousands == "." else "."), (".", ","))
    text = text.str.replace("−", "-").str.lower()
    digits, point = "[0-9]+", re.escape(decimal)
    if thousands is not None:
        choice("thousands", thousands, [mark for mark in (",", ".", " ", "'") if mark != decimal])
        text = text.str.replace("[\u00a0\u202f]", " ", regex=True).str.replace("’", "'")
        digits = f"(?:[0-9]{{1,3}}(?:[{thousands}][0-9]{{3}})+|[0-9]+)"
    is_number = matches(text, f"[+-]?(?:{digits}(?:{point}[0-9]*)?|{point}[0-9]+)(?:e[+-]?[0-9]+)?")
    plain = text[is_number].str.replace(f"[+{thousands or ''}]", "", regex=True)
    values = np.full(len(text), np.nan)
    values[is_number] = _floats(plain.str.replace(decimal, "."))
    values[~is_number] = text[~is_number].map(TRUTHS).to_numpy(np.float64, na_value=np.nan)
    is_text = np.isnan(values) & ~matches(text, NO_VALUE)
    values[np.isinf(values)] = np.nan
    return Numbers(values, is_text, is_text & matches(text, r"(?s).*[0-9０-９].*"))


def plain_numbers(column: pd.Series) -> Array:
    """Read numbers whose format no option of the user's describes."""
    return read_numbers(column, ",", None, None).values


def matches(text: pd.Series, pattern: str) -> Any:
    return text.str.fullmatch(f"(?:{pattern})").to_numpy(dtype=bool)


def _floats(text: pd.Series) -> pd.Series:
    """Arrow rounds correctly, so a CSV gives the bits of the DataFrame that was saved to it."""
    return pa.array(text).cast(pa.float64()).to_pandas()


def _decimal_mark(text: pd.Series) -> str:
    """Where commas do not separate cells, either mark may be the decimal one, or group digits."""
    for mark in ",.":
        marked = text[text.str.contains(f"[{mark}][0-9]")]
        if len(marked) and matches(marked, f"-?[1-9][0-9]{{0,2}}[{mark}][0-9]{{3}}").all():
            raise UsageError(
                f"column {text.name!r} holds {marked.iloc[0]!r}: give decimal={mark!r} for a "
                f"fraction, or thousands={mark!r}"
            )
        if len(marked):
            return mark
    return "."
