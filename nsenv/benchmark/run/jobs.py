"""A job: some agents on some seeds of one env. It gives the same numbers anywhere."""

from __future__ import annotations

import traceback
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from nsenv.benchmark.policy import Policy
from nsenv.benchmark.records import FAILED, Fault, Pairing, Record, path_stride
from nsenv.benchmark.run.batch import play_policy
from nsenv.benchmark.run.episode import Episode, Refusal, play
from nsenv.benchmark.run.measures import record
from nsenv.benchmark.run.on_request import Measures
from nsenv.benchmark.run.snapshots import Snapshot
from nsenv.benchmark.task_wrappers import Env, is_plain
from nsenv.benchmark.tuned import Choice
from nsenv.options import UsageError

Run = tuple[Pairing, list[int]]  # an agent plays one seed at a time, and a policy a batch


@dataclass
class Outcome:
    records: list[tuple[Pairing, Record]] = field(default_factory=list)
    faults: list[Fault] = field(default_factory=list)


class EnvCopies:
    """Plays episodes of one env so that none affects another, and shares what is costly."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot, self.first = snapshot, snapshot.restore()
        self._reusable = is_plain(self.first)  # other wrappers may remember earlier episodes
        self._solved: tuple[int | None, Any] = None, None

    def new(self) -> Env:
        env: Any = self._snapshot.restore()
        env.unwrapped.config = self.first.unwrapped.config  # immutable, and it holds the caches
        return env  # type: ignore[no-any-return]

    def play(self, agent: Any, seeds: list[int], stride: int = 0) -> list[Episode]:
        if isinstance(agent, Policy):
            return play_policy(agent, self.new, seeds, stride)
        (seed,) = seeds
        (last_seed, last), self._solved = self._solved, (None, None)
        if self._reusable:
            episode = play(agent, self.first, seed, stride, again=seed == last_seed)
        else:
            episode = play(agent, self.new(), seed, stride)
            # The last agent's sequence has its minima, which can take a solver in each round.
            if seed == last_seed and np.array_equal(last.theta, episode.sequence.theta):
                episode.sequence = last
        self._solved = seed, episode.sequence
        return [episode]


@dataclass(eq=False)
class Setup:
    """What several jobs have in common. The points played on `traced_seed` are kept."""

    env: Snapshot
    agents: dict[Pairing, Snapshot]
    traced_seed: int
    measures: Measures


@dataclass
class Job:
    setup: Setup
    runs: list[Run]

    def run(self) -> Outcome:
        outcome, envs = Outcome(), EnvCopies(self.setup.env)
        for pairing, seeds in self.runs:
            try:
                outcome.records += [(pairing, one) for one in self._play(envs, pairing, seeds)]
            except (Exception, SystemExit) as error:
                status = error.status if isinstance(error, Refusal) else FAILED
                outcome.faults += [Fault(*pairing[:2], s, status, _cause(error)) for s in seeds]
        return outcome

    def _play(self, envs: EnvCopies, pairing: Pairing, seeds: list[int]) -> list[Record]:
        agent, traced = self.setup.agents[pairing].restore(), self.setup.traced_seed
        stride = path_stride(envs.first.unwrapped.config.horizon) if traced in seeds else 0
        episodes = envs.play(agent, seeds, stride)
        seconds = episodes[-1].seconds / len(seeds)
        chosen = {"tuned": agent.options} if isinstance(agent, Choice) else {}
        records = []
        for episode, seed in zip(episodes, seeds, strict=True):
            measured = {name: measure(episode) for name, measure in self.setup.measures.items()}
            records.append(record(episode, seed, seconds, seed == traced, measured | chosen))
        return records


def _cause(error: BaseException) -> str:
    if isinstance(error, UsageError):
        return str(error)
    frame = traceback.extract_tb(error.__traceback__)[-1]
    return f"{type(error).__name__}: {error} ({Path(frame.filename).name}:{frame.lineno})"
