"""Results as tables of text, which every output format then escapes in its own way."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from nsenv.benchmark.stats.blocks import SLICES
from nsenv.benchmark.stats.frames import differences, summary
from nsenv.benchmark.stats.runs import Runs
from nsenv.benchmark.stats.samples import FEW_BLOCKS

NOTHING = "–"
_FEW_SEEDS = 10
_WORDS = ("agent", "env", "notes")


@dataclass
class Table:
    """`shades` tints a column's cells on the page, from 0 to 1 for the best."""

    title: str
    columns: dict[str, list[str]]
    notes: list[str] = field(default_factory=list)
    shades: dict[str, list[float]] = field(default_factory=dict)

    @property
    def rows(self) -> list[tuple[str, ...]]:
        return list(zip(*self.columns.values(), strict=True))

    @property
    def is_words(self) -> list[bool]:
        """Which columns are aligned left."""
        return [name in _WORDS for name in self.columns]


def number(value: float, digits: int = 4) -> str:
    if pd.isna(value):
        return NOTHING
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e10 else f"{value:#.{digits}g}".rstrip(".")


def duration(seconds: float) -> str:
    for unit, size in (("s", 1.0), ("ms", 1e-3), ("µs", 1e-6), ("ns", 1e-9)):
        if seconds >= size:
            return f"{number(seconds / size, 3)} {unit}"
    return NOTHING


def interval(value: float, low: float, high: float, why_none: str, digits: int = 4) -> str:
    if math.isnan(value):
        return NOTHING
    return why_none if math.isnan(low) else f"{number(low, digits)} to {number(high, digits)}"


def ranks(column: Iterable[Any]) -> list[str]:
    return [NOTHING if pd.isna(rank) else str(rank) for rank in column]


def env_tables(runs: Runs) -> list[Table]:
    behind = {
        (row.env, row.agent): interval(row.difference, row.low, row.high, row.why_no_interval)
        for row in differences(runs, None).itertuples()
    }
    tables = []
    for env, rows in summary(runs).groupby("env", sort=False):
        columns = {
            "rank": ranks(rows["rank"]),
            "agent": list(rows["agent"]),
            "regret": list(map(number, rows["regret"])),
            "95% interval": [
                interval(row.regret, row.low, row.high, row.why_no_interval)
                for row in rows.itertuples()
            ],
            "behind the best": [behind.get((env, agent), NOTHING) for agent in rows["agent"]],
            "static regret": list(map(number, rows["static_regret"])),
            "loss": list(map(number, rows["loss"])),
            "training steps": [
                NOTHING if pd.isna(n) else f"{n:,.0f}" for n in rows["training_steps"]
            ],
            "time a step": list(map(duration, rows["seconds_per_step"])),
            "notes": [_remarks(row, len(runs.envs[env]["seeds"])) for row in rows.itertuples()],
        }
        used = {name: cells for name, cells in columns.items() if set(cells) - {NOTHING, ""}}
        if used.get("loss") == used.get("regret") and "static regret" not in used:
            used.pop("loss", None)
        lacks_blocks = FEW_BLOCKS in columns["95% interval"] + columns["behind the best"]
        tables.append(Table(env, used, _env_notes(runs, env, lacks_blocks)))
    return tables


def _remarks(row: Any, seeds: int) -> str:
    remarks = {
        "informed": row.informed,
        f"{row.training_seeds} training seeds": row.training_seeds > 1,
        "1 training seed": row.training_seeds == 1 and row.training_steps > 0,
        row.status: row.status != "ok",
        f"{row.seeds} of {seeds} seeds": 0 < row.seeds < seeds,
    }
    return ", ".join(remark for remark, applies in remarks.items() if applies)


def _env_notes(runs: Runs, env: str, lacks_blocks: bool) -> list[str]:
    about = runs.envs[env]
    count = len(about["seeds"])
    played = sorted({record.rounds for record in runs.played(env)})
    seeds_played = f"{count} seeds" if count > 1 else "1 seed"
    if played:
        rounds = f"{played[0]:,} to {played[-1]:,}" if len(played) > 1 else f"{played[0]:,}"
        seeds_played += f" of {rounds} rounds"
    notes = [f"{seeds_played}."]
    if about["replay"]:
        notes.append("Every seed replays the same rows, so intervals come from blocks of time.")
    elif count < _FEW_SEEDS:
        notes.append(f"Too few seeds for a reliable interval: use at least {_FEW_SEEDS}.")
    if runs.may_be_negative(env):
        notes.append("Regret here is static, or against another comparator that play can beat.")
    if lacks_blocks:
        notes.append(
            f"There are fewer than {SLICES} rounds to cut into blocks, so no interval is given."
            if played[0] < SLICES
            else "Where the data or the regret has a trend or swings too slowly for five blocks to "
            "be independent, no interval is given. The regret on these rows is still as shown."
        )
    if about["bounds_from_data"]:
        first = about.get("first_row")
        notes.append(
            f"The bounds were derived from the {f'{first:,} rows before' if first else 'data'}."
        )
    if beyond := about.get("beyond_bounds"):
        notes.append(
            f"In {beyond:,} round(s) the data lies beyond the default bounds. Loss and regret "
            "count it in full."
        )
    if reference := about.get("reference"):
        reach = "the least that any" if reference["kind"] == "floor" else "less than any"
        notes.append(f"The reference, {reference['id']}, expects {reach} learner can reach.")
    causes = defaultdict(list)
    for fault in runs.faults:
        if fault.env == env:
            causes[fault.agent, fault.status].append(fault)
    for (agent, status), faults in causes.items():
        seeds = [fault.seed for fault in faults if fault.seed is not None]
        where = f" ({len(seeds)} runs, the first" if len(seeds) > 1 else " (once,"
        where = f"{where} on seed {seeds[0]})" if seeds else ""
        notes.append(f"{agent}: {status}{where}: {faults[0].cause}")
    return notes
