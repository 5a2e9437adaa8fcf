"""Results as DataFrames: the episodes, and the statistics of each env."""

from __future__ import annotations

import math
from collections.abc import Iterator
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from nsenv.benchmark.records import SCALARS, Fault, Pairing, Record, stretch_ends
from nsenv.benchmark.stats.runs import Runs
from nsenv.benchmark.stats.samples import Sample, why_no_interval
from nsenv.options import choice

_OF_ENV = {
    **{"dim": "int64", "horizon": "int64", "feedback": "str"},
    **{"budget": "float64", "p": "float64", "q": "float64", "bounds_from_data": "bool"},
}
_FIRST = ["env", "agent", "seed", "regret", "loss", "informed", "dim", "horizon", "budget"]
_SUMMARY = [
    *("env", "agent", "rank", "regret", "low", "high", "seeds", "loss", "static_regret"),
    *("informed", "training_seeds", "training_steps", "seconds_per_step", "status"),
    "why_no_interval",
]


def _in_order(runs: Runs) -> Iterator[tuple[Pairing, Record]]:
    for pairing, records in runs.records.items():
        yield from ((pairing, records[seed]) for seed in sorted(records))


def episodes(runs: Runs) -> pd.DataFrame:
    rows = [
        {
            **pairing._asdict(),
            **record.row(),
            **{name: runs.envs[pairing.env].get(name) for name in _OF_ENV},
            "budget": record.measurements.get("drawn.budget", runs.envs[pairing.env].get("budget")),
            "training_steps": runs.agents[pairing.agent]["training_steps"][pairing.replicate],
            "training_seed": runs.agents[pairing.agent]["training_seeds"][pairing.replicate],
        }
        for pairing, record in _in_order(runs)
    ]
    kinds = _OF_ENV | {"training_steps": "Int64", "training_seed": "Int64"}
    names = dict.fromkeys([*_FIRST, "variation", "replicate", *chain(*rows), *SCALARS, *kinds])
    columns = {name: _column([row.get(name) for row in rows], kinds.get(name)) for name in names}
    return pd.DataFrame(columns, copy=False)


def _column(cells: list[Any], kind: str | None) -> Any:
    """Type a column as it is built, since `DataFrame.astype` takes longer than a short run."""
    if kind is None:
        return cells
    return pd.array(cells, kind) if kind in ("Int64", "str") else np.array(cells, kind)


def curves(runs: Runs) -> pd.DataFrame:
    records = [record for _, record in _in_order(runs)]
    which = np.repeat(np.arange(len(records)), [len(record.increments) for record in records])
    names = episodes(runs)[["env", "agent", "seed", "replicate"]]
    frame = names.astype({"env": "category", "agent": "category"}).take(which)
    frame["round"] = np.concatenate(
        [stretch_ends(one.rounds) for one in records] or [np.empty(0, int)]
    )
    frame["cumulative_regret"] = np.concatenate(
        [one.increments.cumsum() for one in records] or [np.empty(0, int)]
    )
    return frame.reset_index(drop=True)


def failures(runs: Runs) -> pd.DataFrame:
    frame = pd.DataFrame(runs.faults, columns=Fault._fields)
    seeds = [fault.seed for fault in runs.faults]
    fit = all(seed is None or seed < 2**63 for seed in seeds)
    return frame.assign(seed=pd.array(seeds, "Int64" if fit else object))


def summary(runs: Runs) -> pd.DataFrame:
    statuses = {(fault.env, fault.agent): fault.status for fault in runs.faults}
    parts = []
    for env in runs.envs:
        rows = [_row(runs, env, agent, statuses.get((env, agent))) for agent in runs.agents_on(env)]
        part = pd.DataFrame(rows, columns=_SUMMARY)
        # A mean over the seeds that an agent survived is not comparable with the others.
        part["rank"] = part["regret"].where(part["status"] == "ok").rank(method="min")
        parts.append(part.sort_values(["rank", "regret"], kind="stable"))
    return pd.concat(parts, ignore_index=True).astype({"rank": "Int64", "informed": "bool"})


def _row(runs: Runs, env: str, agent: str, status: str | None) -> dict[str, Any]:
    seeds, about = runs.finished_seeds(env, agent), runs.agents[agent]
    if len(seeds) == len(runs.envs[env]["seeds"]):
        status = "ok"
    played = [records[seed] for records in runs.replicates(env, agent) for seed in seeds]
    steps = about["training_steps"]
    row = {
        "env": env,
        "agent": agent,
        "seeds": len(seeds),
        "informed": any(record.informed for record in played),
        "training_seeds": len(steps) if about["is_policy"] else 0,
        "training_steps": math.nan if None in steps else np.mean(steps),
        "status": status or ("incomplete" if seeds else "not run"),
        "why_no_interval": "no runs",
    }
    if seeds:
        sample = Sample.of(runs, env, agent, seeds)
        row["regret"], row["low"], row["high"] = estimate = sample.estimate()
        row["why_no_interval"] = why_no_interval(estimate, [sample])
        row["loss"] = np.mean([record.loss for record in played])
        row["static_regret"] = np.mean([record.static_regret for record in played])
        # The median, since a process compiles or loads kernels in its first episode.
        row["seconds_per_step"] = np.median([record.seconds_per_step for record in played])
    return row


def differences(runs: Runs, baseline: str | None) -> pd.DataFrame:
    if baseline is not None:
        choice("baseline", baseline, runs.agents)
    rows = []
    for env, ranked in summary(runs).groupby("env", sort=False):
        other = ranked["agent"].iloc[0] if baseline is None else baseline
        for agent in ranked["agent"]:
            if agent != other and (seeds := runs.finished_seeds(env, agent, other)):
                ours, theirs = (Sample.of(runs, env, name, seeds) for name in (agent, other))
                found = ours.estimate(minus=theirs)
                rows.append((env, agent, other, *found, len(seeds), why_no_interval(found, [ours])))
    columns = ["env", "agent", "baseline", "difference", "low", "high", "seeds", "why_no_interval"]
    return pd.DataFrame(rows, columns=columns)
