"""Opening a user's table file, and naming the cause when it does not hold the wanted columns."""

from __future__ import annotations

import csv
import itertools
import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from nsenv.options import UsageError

_SEPARATORS = (",", ";", "\t", "|")
_HEAD_LINES = 30


def plain_name(name: object) -> str:
    """Return a column name without the differences that people do not see."""
    return " ".join(unicodedata.normalize("NFKC", str(name)).casefold().split())


def load_file(
    path: Path, wanted: Sequence[str], separator: str, skip_rows: int, encoding: str
) -> pd.DataFrame:
    """Return the table. A CSV's cells stay text, and its index holds the file's row numbers."""
    if not path.is_file():
        raise UsageError(f"there is no data file {str(path)!r}")
    if path.suffix.lower() in (".xlsx", ".xls", ".ods"):
        raise UsageError(f"{path.name} is a workbook; save it as CSV, or pass a DataFrame")
    try:
        if path.suffix.lower() in (".parquet", ".pq"):
            return pd.read_parquet(path)
        return _load_csv(path, wanted, separator, skip_rows, encoding)
    except UnicodeError:
        raise UsageError(
            f"{path.name} is not {encoding} text; give encoding=, such as 'cp1252' or 'utf-16'"
        ) from None
    except UsageError:
        raise
    except (ValueError, OSError, LookupError, csv.Error) as error:
        raise UsageError(f"cannot read {path.name}: {str(error).strip()}") from None


def _load_csv(
    path: Path, wanted: Sequence[str], separator: str, skip_rows: int, encoding: str
) -> pd.DataFrame:
    reading: dict[str, Any] = {"sep": separator, "skiprows": skip_rows, "encoding": encoding}
    reading |= {"header": None, "dtype": str, "na_filter": False}
    width = pd.read_csv(path, nrows=1, **reading).shape[1]
    try:
        # Blank lines are kept, since in a table of one column they are missing values.
        cells = pd.read_csv(path, names=range(width), skip_blank_lines=False, **reading)
    except pd.errors.ParserError as error:
        _explain_layout(path, wanted, separator, skip_rows, encoding)
        raise UsageError(
            f"{path.name} has more cells in a row than in its header ({str(error).strip()}). "
            "Numbers with a decimal comma need separator=';' and decimal=','; a title above the "
            "header needs skip_rows="
        ) from None
    cells.index = pd.RangeIndex(skip_rows + 1, skip_rows + 1 + len(cells), name="file row")
    cells = cells.apply(lambda column: column.fillna("").str.strip())
    filled = (cells != "").any(axis=1)
    if not filled.any():
        raise UsageError(f"{path.name} is empty")
    cells = cells[filled] if width > 1 else cells.loc[filled.idxmax() : filled[::-1].idxmax()]
    header = cells.iloc[0].tolist()
    if not {plain_name(name) for name in wanted} <= {plain_name(name) for name in header}:
        _explain_layout(path, wanted, separator, skip_rows, encoding)
    return cells.iloc[1:].set_axis(header, axis=1)


def _explain_layout(
    path: Path, wanted: Sequence[str], separator: str, skip_rows: int, encoding: str
) -> None:
    """If other options would find the wanted columns, raise an error that gives them."""
    with path.open(encoding=encoding, errors="replace") as file:
        head = [line.lstrip("\ufeff") for line in itertools.islice(file, _HEAD_LINES)]
    if any("\0" in line for line in head):
        raise UnicodeError
    names = {plain_name(name) for name in wanted}
    for (number, line), other in itertools.product(enumerate(head), (separator, *_SEPARATORS)):
        if names and names <= {
            plain_name(c) for c in next(csv.reader([line], delimiter=other), [])
        }:
            causes = []
            if other != separator:
                causes.append(f"its cells are separated by {other!r}, so give separator={other!r}")
                causes[0] += " (and decimal=',' for decimal commas)"
            if any(above.strip(" \n" + other) for above in head[skip_rows:number]):
                causes.append(f"its header is on line {number + 1}, so give skip_rows={number}")
            if causes:
                raise UsageError(f"{path.name}: {'; '.join(causes)}")
            return
