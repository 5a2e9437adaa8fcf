"""The files of a results folder. Each is written whole under a name of its own, so that killed
and simultaneous runs need no locks.

    nsenv-runs/TIME-ID.json       a run: format, command, versions, envs, agents, seeds, faults
    pieces/ENV-CHECKSUM.parquet   finished episodes, under the keys of their env and agent
    tuning/KEY                    the mean regret of each candidate of a suite's tuned agent
    episodes.parquet              `Results.episodes` of the whole folder

Any column of a piece that is not a field of `Record` is a measurement, so new ones keep the format.
"""

from __future__ import annotations

import hashlib
import json
import logging
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from nsenv.agent.saved import write_whole as write_whole
from nsenv.benchmark.records import CURVES, SCALARS, Pairing, Record
from nsenv.options import UsageError

FORMAT = 1
RUNS, PIECES, TUNING, EPISODES = "nsenv-runs", "pieces", "tuning", "episodes.parquet"
_RUN_FIELDS = ("command", "versions", "envs", "agents", "faults")
_LABELS = (*Pairing._fields, "env_key")
_log = logging.getLogger("nsenv")


def visible(folder: Path, pattern: str = "*") -> list[Path]:
    return sorted(file for file in folder.glob(pattern) if not file.name.startswith("."))


def require_ours(folder: Path) -> None:
    """Refuse a folder that holds anything but results."""
    if folder.is_file() or (visible(folder) and not (folder / RUNS).is_dir()):
        raise UsageError(f"{folder} holds something other than results; give a new or empty folder")


def prepare(folder: Path) -> Path:
    require_ours(folder)
    for name in (RUNS, PIECES, TUNING):
        (folder / name).mkdir(parents=True, exist_ok=True)
    return folder


def read_runs(folder: Path) -> list[dict[str, Any]]:
    """Return the descriptions of the runs, oldest first."""
    runs = []
    for file in visible(folder / RUNS, "*.json"):
        try:
            run = json.loads(file.read_bytes())
            if (version := run["format"]) == FORMAT:
                runs.append({name: run[name] for name in _RUN_FIELDS})
        except (ValueError, KeyError, TypeError):
            _log.warning("%s is damaged and was skipped; repeat its run to restore it", file)
            continue
        if version != FORMAT:
            raise UsageError(f"{file} has format {version}, but this nsenv reads format {FORMAT}")
    return runs


def _checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:20]


def _column(cells: Sequence[Any]) -> Any:
    try:
        return pa.array(cells)
    except (OverflowError, pa.ArrowException):  # a seed past 64 bits, or numbers among texts
        return pa.array([None if cell is None else str(cell) for cell in cells])


def write_episodes(folder: Path, episodes: Any) -> None:
    """Write the DataFrame of a folder's episodes. Nothing reads it back."""
    loose = episodes.loc[:, episodes.dtypes == "object"]
    cells = loose.where(loose.notna(), None).to_dict("list")
    typed = {name: _column(column).to_pandas() for name, column in cells.items()}
    write_whole(folder / EPISODES, episodes.assign(**typed).to_parquet())


def write_piece(folder: Path, env_key: str, rows: Sequence[tuple[Pairing, str, Record]]) -> None:
    plain = [
        {**pairing._asdict(), "env_key": env_key, "agent_key": key, **record.row()}
        for pairing, key, record in rows
    ]
    names = dict.fromkeys(name for row in plain for name in row)
    columns = {name: _column([row.get(name) for row in plain]) for name in names}
    for name in CURVES:
        columns[name] = pa.array([getattr(row[2], name) for row in rows], pa.list_(pa.float64()))
    table, sink = pa.table(columns, metadata={"nsenv_format": str(FORMAT)}), pa.BufferOutputStream()
    pq.write_table(table, sink, use_dictionary=False)
    content = bytes(sink.getvalue())
    write_whole(folder / PIECES / f"{env_key}-{_checksum(content)}.parquet", content)


def read_pieces(folder: Path, env_key: str, set_aside: bool) -> dict[str, dict[int, Record]]:
    """Return an env's episodes by agent key and seed, without those of damaged files."""
    found: dict[str, dict[int, Record]] = defaultdict(dict)
    for file in visible(folder / PIECES, f"{env_key}-*.parquet"):
        try:
            content = file.read_bytes()
            if file.stem != f"{env_key}-{_checksum(content)}":
                _log.warning("%s is damaged; `compare` plays its episodes again", file)
                if set_aside:
                    file.replace(file.with_name(f".{file.name}.damaged"))
                continue
        except FileNotFoundError:  # a simultaneous run has just set it aside
            continue
        table = pq.ParquetFile(pa.BufferReader(content)).read(use_threads=False)
        curves = {name: table[name].to_numpy() for name in CURVES}
        for index, row in enumerate(table.drop_columns([*CURVES, *_LABELS]).to_pylist()):
            records, row["seed"] = found[row.pop("agent_key")], int(row["seed"])
            fields = {name: row.pop(name) for name in SCALARS}
            fields |= {name: column[index] for name, column in curves.items()}
            measurements = {name: value for name, value in row.items() if _is_known(value)}
            record = Record(**fields, measurements=measurements)
            records[record.seed] = _merged(records.get(record.seed, record), record)
    return found


def _is_known(value: Any) -> bool:
    return value is not None and value == value


def _merged(first: Record, second: Record) -> Record:
    """Join two records of one episode: either may have the path, or further measurements."""
    measurements = {**first.measurements, **second.measurements}
    return (second if len(second.path) else first)._replace(measurements=measurements)
