"""Cutting the runs that are still missing into pieces."""

from __future__ import annotations

from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from typing import Any

from nsenv.benchmark.agent import usable_feedbacks
from nsenv.benchmark.arenas import Arena
from nsenv.benchmark.copies import Frozen
from nsenv.benchmark.entrants import Entrant
from nsenv.benchmark.pieces import Piece
from nsenv.benchmark.policy import Policy
from nsenv.benchmark.records import CANNOT_RUN, Fault, Slot
from nsenv.envs.task import Task
from nsenv.options import UsageError, whole

MAX_SEEDS = 1_000_000
_ROUNDS_IN_A_PIECE, _BYTES_IN_A_BATCH, _BYTES_IN_AN_ENV = 4_000_000, 2**29, 2**15


def seed_list(seeds: Any) -> list[int]:
    """Return the seeds 0 … n−1 for a number n, or the seeds given."""
    given = seeds if isinstance(seeds, Iterable) and not isinstance(seeds, str) else None
    if given is None:
        if (count := whole("seeds", seeds)) > MAX_SEEDS:
            raise UsageError(f"seeds is limited to {MAX_SEEDS:,}, not {count:,}")
        return list(range(count))
    listed = sorted(whole("a seed", seed, 0) for seed in given)
    if not listed or len(set(listed)) < len(listed) or listed[-1] >= 2**63:
        raise UsageError("seeds must be a number, or a list of different seeds below 2**63")
    return listed


def mismatches(arenas: Sequence[Arena], entrants: Sequence[Entrant]) -> Iterator[Fault]:
    for arena in arenas:
        for entrant in entrants:
            if (given := arena.task.feedback) not in (
                usable := usable_feedbacks(entrant.members[0])
            ):
                cause = f"it cannot use {given} feedback, and needs feedback={usable[0]!r}"
                yield Fault(arena.name, entrant.name, None, CANNOT_RUN, cause)


def plan(
    arenas: Sequence[Arena],
    entrants: Sequence[Entrant],
    seeds: Sequence[int],
    done: Mapping[Slot, Container[int]],
    parts: int,
) -> list[Piece]:
    """Return pieces for the seeds that each slot in `done` lacks, in about `parts` for each env.

    A piece holds all the agents, so the pieces of an env cost the same and share its minima.
    """
    members = {
        (entrant.name, replicate): (Frozen(member, f"agent {entrant.name}"), member)
        for entrant in entrants
        for replicate, member in enumerate(entrant.members)
    }
    batches, pieces = [], []
    for arena in arenas:
        env, task, agents = Frozen(arena.env, f"env {arena.name}"), arena.task, {}
        for who, (frozen, member) in members.items():
            if (slot := Slot(arena.name, *who)) not in done:
                continue
            if not isinstance(member, Policy):
                agents[slot] = frozen
                continue
            missing = [(seed, [slot]) for seed in seeds if seed not in done[slot]]
            for runs in _cut(missing, _batch_size(task)):
                batches.append(Piece(env, {slot: frozen}, runs, seeds[0], is_batch=True))
        missing = [(seed, [slot for slot in agents if seed not in done[slot]]) for seed in seeds]
        missing = [run for run in missing if run[1]]
        size = min(-(-len(missing) // parts), _ROUNDS_IN_A_PIECE // task.horizon)
        pieces += [Piece(env, agents, runs, seeds[0]) for runs in _cut(missing, size)]
    return batches + pieces  # the largest first, so that workers finish together


def _batch_size(task: Task) -> int:
    """How many episodes fit in memory. It must not depend on the number of workers."""
    width = task.problem.width
    return _BYTES_IN_A_BATCH // (8 * task.horizon * (2 * width + 2) + _BYTES_IN_AN_ENV)


def _cut(runs: list[tuple[int, list[Slot]]], size: int) -> list[dict[int, list[Slot]]]:
    size = max(size, 1)
    return [dict(runs[start : start + size]) for start in range(0, len(runs), size)]
