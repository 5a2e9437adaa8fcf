"""The tables that compare agents across envs."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial

import pandas as pd

from nsenv.benchmark.report.tables import NOTHING, Table, interval, number, ranks
from nsenv.benchmark.stats.overall import MIN_RATIO, REFERENCE, Overall


def _reference(overall: Overall) -> str:
    names = set(overall.references.values())
    return names.pop() if len(names) == 1 else "the reference"


def _with_ends(show: Callable[[float], str], value: float, low: float, high: float) -> str:
    return show(value) + ("" if math.isnan(low) else f" ({show(low)}–{show(high)})")


def overall_table(overall: Overall) -> Table:
    rows, reference = overall.ranking, _reference(overall)
    informed = {
        pairing.agent
        for pairing, records in overall.runs.records.items()
        if any(record.informed for record in records.values())
    }
    columns = {
        "rank": ranks(rows["rank"]),
        "agent": list(rows["agent"]),
        "regret ratio": [number(ratio, 3) for ratio in rows["ratio"]],
        "95% interval": [
            interval(row.ratio, row.ratio_low, row.ratio_high, row.why_no_interval, 3)
            for row in rows.itertuples()
        ],
        "worst ratio": [number(ratio, 3) for ratio in rows["worst_ratio"]],
        "score": [NOTHING if math.isnan(score) else f"{score:.3f}" for score in rows["score"]],
        "notes": [
            "informed" * (row.agent in informed) if row.ratio > 0 else row.why_no_interval
            for row in rows.itertuples()
        ],
    }
    if not any(columns["notes"]):
        del columns["notes"]
    notes = [
        f"The ratio is the geometric mean over envs of regret / {reference}'s regret, so lower is "
        "better. The worst ratio is that of one env.",
        f"The score is the interquartile mean of 1 − regret / {reference}'s mean regret.",
    ]
    if len(set(overall.references.values())) > 1:
        notes.append(f"The reference is {REFERENCE} where possible, else an env's worst agent.")
    if overall.negative:
        notes.append(
            f"There are no ratios, since regret is negative on: {', '.join(overall.negative)}."
        )
    if floored := [a for a in overall.agents if overall.ratios(a).min() <= MIN_RATIO]:
        notes.append(f"A ratio below {MIN_RATIO:g} counts as {MIN_RATIO:g}: {', '.join(floored)}.")
    if overall.agents and (flat := [env for env in overall.envs if env not in overall.references]):
        notes.append(f"Left out, since no ranked agent has any regret there: {', '.join(flat)}.")
    return Table("Across envs", columns, notes)


def skill_table(skills: pd.DataFrame, agents: list[str]) -> Table:
    notes = [
        "The regret ratio on the envs with each tag, whose number is in brackets. Lower is better: "
        "compare down a column."
    ]
    table = Table("Skills", {"agent": agents}, notes)
    for (tag, count), rows in skills.groupby(["tag", "envs"]):
        ratios = rows.set_index("agent")["ratio"][agents]
        table.columns[f"{tag} ({count})"] = [number(ratio, 3) for ratio in ratios]
        table.shades[f"{tag} ({count})"] = list((ratios.min() / ratios).fillna(0))
    return table


def improvement_table(improvement: pd.DataFrame, agents: list[str]) -> Table:
    cells = {
        (row.agent, row.over): _with_ends("{:.2f}".format, row.probability, row.low, row.high)
        for row in improvement.itertuples()
    }
    columns = {f"over {b}": [cells.get((a, b), NOTHING) for a in agents] for b in agents}
    notes = ["The chance of less regret on a random env and seed, with its 95% interval."]
    reasons = sorted(set(improvement["why_no_interval"]) - {""})
    notes += [f"Where there is no interval, there are {reason}." for reason in reasons]
    return Table("Probability of improvement", {"agent": agents, **columns}, notes)


def recovery_table(recovery: pd.DataFrame, agents: list[str]) -> Table:
    notes = [
        "Rounds until the loss above the minimum is a tenth of what a jump made it, with the 95% "
        "interval. An agent that never gets there counts the time between jumps."
    ]
    table = Table("Recovery after a jump", {"agent": agents}, notes)
    for env, rows in recovery.groupby("env", sort=False):
        cells = {
            row.agent: _with_ends(partial(number, digits=3), row.rounds, row.low, row.high)
            for row in rows.itertuples()
        }
        table.columns[f"on {env}"] = [cells.get(agent, NOTHING) for agent in agents]
    return table


def slope_tables(slopes: pd.DataFrame) -> list[Table]:
    tables = []
    for (env, option), rows in slopes.groupby(["env", "option"], sort=False):
        columns = {
            "agent": list(rows["agent"]),
            "slope": [number(slope, 3) for slope in rows["slope"]],
            "95% interval": [
                interval(row.slope, row.low, row.high, row.why_no_interval, 3)
                for row in rows.itertuples()
            ],
            "values": list(map(str, rows["values"])),
        }
        note = f"Mean regret grows as {option} to this power, fitted over its positive values."
        tables.append(Table(f"Growth with {option}: {env}", columns, [note]))
    return tables
