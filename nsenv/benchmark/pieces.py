"""A piece of work: some agents on some seeds of one env. It gives the same numbers anywhere."""

from __future__ import annotations

import time
import traceback
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from nsenv.benchmark.batch import play_batch, wrapped
from nsenv.benchmark.copies import Frozen
from nsenv.benchmark.episode import is_plain, play
from nsenv.benchmark.records import (
    CANNOT_RUN,
    ENV_FAILED,
    FAILED,
    Fault,
    Record,
    Slot,
    path_stride,
    record,
)
from nsenv.options import UsageError
from nsenv.problems.sequence import FunctionSequence


@dataclass
class Outcome:
    records: list[tuple[Slot, Record]] = field(default_factory=list)
    faults: list[Fault] = field(default_factory=list)


@dataclass
class Piece:
    """`runs` lists the slots to play on each seed. The paths of `traced_seed` are kept."""

    env: Frozen
    players: dict[Slot, Frozen]
    runs: dict[int, list[Slot]]
    traced_seed: int
    is_batch: bool = False

    def run(self) -> Outcome:
        outcome, stage = Outcome(), _Stage(self.env)
        if self.is_batch:
            self._run_batch(stage, outcome)
            return outcome
        for seed, slots in self.runs.items():
            for slot in slots:
                try:
                    outcome.records.append((slot, self._run_one(stage, slot, seed)))
                except (Exception, SystemExit) as error:
                    fault = self._fault(stage, slot, seed, error, _reset_agent)
                    outcome.faults.append(fault)
            stage.solved = None
        return outcome

    def _run_one(self, stage: _Stage, slot: Slot, seed: int) -> Record:
        env, agent = stage.env if stage.is_plain else stage.fresh(), self.players[slot].thaw()
        stride = stage.stride if seed == self.traced_seed else 0
        start = time.perf_counter()
        episode = play(agent, env, seed, stride)
        seconds = time.perf_counter() - start
        if len(self.runs[seed]) > 1:
            episode.sequence = stage.shared(episode.sequence)
        return record(episode, env.unwrapped, seed, seconds)

    def _run_batch(self, stage: _Stage, outcome: Outcome) -> None:
        ((slot, frozen),), seeds = self.players.items(), list(self.runs)
        try:
            policy = frozen.thaw()
            envs: list[Any] = [wrapped(policy, stage.fresh()) for _ in seeds]
            start = time.perf_counter()
            stride = stage.stride if seeds[0] == self.traced_seed else 0
            episodes = play_batch(policy, envs, seeds, stride)
            seconds = (time.perf_counter() - start) / len(seeds)
            if stage.is_plain and any(len(one.losses) < len(one.sequence) for one in episodes):
                raise UsageError("the policy's wrappers end the episode before the horizon")
            outcome.records += [
                (slot, record(episode, env.unwrapped, seed, seconds))
                for episode, env, seed in zip(episodes, envs, seeds, strict=True)
            ]
        except (Exception, SystemExit) as error:
            fault = self._fault(stage, slot, seeds[0], error, lambda one, env, _: wrapped(one, env))
            outcome.faults += [fault._replace(seed=seed) for seed in seeds]

    def _fault(
        self, stage: _Stage, slot: Slot, seed: int, error: BaseException, start: Callable[..., Any]
    ) -> Fault:
        """Tell a refusal to start, by the env or the player, from a failure in play."""
        if not isinstance(error, UsageError):
            place = traceback.extract_tb(error.__traceback__)[-1]
            cause = f"{type(error).__name__}: {error} ({Path(place.filename).name}:{place.lineno})"
            return Fault(slot.env, slot.agent, seed, FAILED, cause)
        status = ENV_FAILED
        try:
            env = stage.fresh()
            env.reset(seed=seed)
            status = CANNOT_RUN
            start(self.players[slot].thaw(), env, seed)
            status = FAILED
        except UsageError:
            pass
        except Exception:
            status = FAILED
        return Fault(slot.env, slot.agent, seed, status, str(error))


def _reset_agent(agent: Any, env: Any, seed: int) -> None:
    agent.reset(env.unwrapped.facts, seed)


class _Stage:
    """Where a piece is played: its envs, and what its episodes can share."""

    def __init__(self, frozen: Frozen) -> None:
        self._frozen, self.env = frozen, frozen.thaw()
        self.is_plain = is_plain(self.env)  # any other wrapper may remember earlier episodes
        self.stride = path_stride(self.env.unwrapped.task.horizon)
        self.solved: FunctionSequence | None = None

    def fresh(self) -> Any:
        env = self._frozen.thaw()
        env.unwrapped.task = self.env.unwrapped.task  # immutable, and it holds the caches
        return env

    def shared(self, sequence: FunctionSequence) -> FunctionSequence:
        """Return the last agent's sequence if it is the same, with its minima already found.

        A custom loss needs a solver for those in each round.
        """
        if self.solved is None or not np.array_equal(self.solved.theta, sequence.theta):
            self.solved = sequence
        return self.solved
