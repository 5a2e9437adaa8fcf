"""Loading all that a results folder holds."""

from __future__ import annotations

import logging
import os
from collections.abc import Sequence
from itertools import combinations, product
from pathlib import Path
from typing import Any

from nsenv.benchmark.records import Fault, Pairing, drop_disproved
from nsenv.benchmark.results import Results
from nsenv.benchmark.store import files
from nsenv.options import UsageError

About = dict[str, Any]  # the description of an env or an agent


def load_results(folder: str | os.PathLike[str], superseded: bool = False) -> Results:
    """Return what the runs into a folder have stored, finished or not.

    Different configurations that were given one name are all there. The latest has the name, and
    the others have the start of their key after it.

    Args:
        folder: the `out` of `compare`.
        superseded: also return the episodes that a configuration gave before its code, or
            something that it reads, changed.

    >>> import tempfile
    >>> import nsenv
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     for agent in ("center", "ogd"):
    ...         _ = nsenv.compare(agent, "nsenv/Quadratic-v0", seeds=2, out=folder)
    ...     list(nsenv.load_results(folder).agents)
    ['center', 'ogd']
    """
    runs = files.read_runs(Path(folder))
    for side in () if superseded else ("envs", "agents"):
        shown, every = _named(runs, side, False), _named(runs, side, True)
        if replaced := sorted({name for name, _ in every.keys() - shown.keys()}):
            logging.getLogger("nsenv").warning(
                "later runs replaced episodes of %s; load_results(superseded=True) adds those",
                ", ".join(replaced),
            )
    return read_results(Path(folder), superseded)


def read_results(folder: Path, superseded: bool = False) -> Results:
    if not (runs := files.read_runs(folder)):
        raise UsageError(f"{folder} holds no results; `nsenv compare --out {folder}` stores some")
    envs, agents = (_named(runs, side, superseded) for side in ("envs", "agents"))
    results = Results(list(envs.values()), list(agents.values()), {}, [])
    faults: dict[tuple[str, str], list[Fault]] = {}  # has a key for each pair that has met
    for run in runs:
        here = {e["name"]: envs[_id(e)]["name"] for e in run["envs"] if _id(e) in envs}
        who = {a["name"]: agents[_id(a)]["name"] for a in run["agents"] if _id(a) in agents}
        for env, agent in product((e for e in run["envs"] if e["name"] in here), who.values()):
            pair, tried_again = (here[env["name"]], agent), {None, *env["seeds"]}
            faults[pair] = [one for one in faults.get(pair, ()) if one.seed not in tried_again]
        for env, agent, *rest in run["faults"]:
            if env in here and agent in who:
                faults[here[env], who[agent]].append(Fault(here[env], who[agent], *rest))
        if here and who and run["command"] not in (None, *results.commands):
            results.commands.append(run["command"])
    results.faults = [fault for listed in faults.values() for fault in listed]
    results.versions = runs[-1]["versions"]
    for name, env in results.envs.items():
        stored = files.read_pieces(folder, env["key"], set_aside=False)
        seeds = {f.seed for f in results.faults if f.env == name and f.seed is not None}
        for agent, about in results.agents.items():
            for replicate, key in enumerate(about["keys"] if (name, agent) in faults else ()):
                results.records[Pairing(name, agent, replicate)] = stored[key]
                seeds |= stored[key].keys()
        env["seeds"] = sorted(seeds) or env["seeds"]
    drop_disproved(results.records, results.faults)
    return results


def _id(about: About) -> tuple[str, str]:
    return about["name"], about.get("key") or "".join(about["keys"])


def _named(runs: Sequence[About], side: str, superseded: bool) -> dict[tuple[str, str], About]:
    """Return the envs or agents to show by their ids, each with a name of its own."""
    listed = [about for run in runs for about in run[side]]
    latest = {about["name"]: _id(about) for about in listed}
    # Version 0.1.0 stored only keys, so each of those counts as a configuration.
    current = {(one["name"], one.get("configuration", _id(one))): _id(one) for one in listed}
    shown = set(map(_id, listed)) if superseded else {*current.values()} - _outgrown(runs, side)
    named = {_id(about): about for about in listed if _id(about) in shown}
    for name, key in named.keys() - latest.values():
        named[name, key] = {**named[name, key], "name": f"{name} [{key[:6]}]"}
    return named


def _outgrown(runs: Sequence[About], side: str) -> set[tuple[str, str]]:
    """Return the agents that were kept apart from their later selves, which now have their envs."""
    envs: dict[tuple[Any, ...], set[str]] = {}
    for run in runs:
        for one in (one for one in run[side] if "code" in one):
            row = one["name"], one["code"], _id(one)
            envs[row] = envs.pop(row, set()) | {env["key"] for env in run["envs"]}
    pairs = combinations(envs, 2)
    return {old[2] for old, new in pairs if old[:2] == new[:2] and envs[old] <= envs[new]}
