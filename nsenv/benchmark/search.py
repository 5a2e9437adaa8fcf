"""Searching an agent's options on episodes that no evaluation plays."""

from __future__ import annotations

import itertools
import math
import random
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from nsenv.agent.protocol import require_feedback
from nsenv.agent.saved import write_whole
from nsenv.benchmark.policy import Policy
from nsenv.benchmark.run.episode import Refusal
from nsenv.benchmark.run.jobs import EnvCopies
from nsenv.benchmark.run.snapshots import Snapshot
from nsenv.benchmark.seeds import FIRST_VALIDATION_SEED, seed_list
from nsenv.benchmark.store.identity import agent_identity, env_identity, fingerprint
from nsenv.benchmark.tasks import Task
from nsenv.benchmark.tuned import Options, Tuned, TunedPolicy
from nsenv.envs.history import replayed_rows
from nsenv.options import UsageError, build, parameters, whole

TUNING_SEEDS = 16
Grid = Mapping[str, Iterable[Any]] | Iterable[Mapping[str, Any]]


@dataclass(frozen=True)
class Search:
    """The arguments of `tune`, but for the envs. Calling it tunes on the tasks given.

    With a `folder`, each env's regrets are kept there, and reused while the best still holds.
    """

    name: str
    factory: Callable[..., Any]
    grid: Grid | None = None
    fixed: Options = field(default_factory=dict)
    seeds: Any = TUNING_SEEDS
    trials: int | None = None
    folder: Path | None = None

    def __call__(self, *tasks: Task) -> Tuned | TunedPolicy:
        seeds = seed_list(self.seeds, FIRST_VALIDATION_SEED)
        envs = [EnvCopies(Snapshot(task.for_validation().env, task.name)) for task in tasks]
        candidates = self._candidates(envs)
        agents = [self._build(options) for options in candidates]
        means = np.array([self._regrets(agents, copies, seeds) for copies in envs])
        scores = self._scores(means, tasks)
        order = np.argsort(scores, kind="stable")
        if not math.isfinite(scores[order[0]]):
            raise UsageError(f"every candidate of {self.name} failed on one env or another")
        trials = [(candidates[i], float(scores[i])) for i in order]
        best = agents[order[0]]
        kind = TunedPolicy if isinstance(best, Policy) else Tuned
        rows = [found for copies in envs if (found := replayed_rows(copies.first)) is not None]
        return kind(best, f"{self.name}, tuned", trials, rows)

    def _scores(self, means: Any, tasks: Sequence[Task]) -> Any:
        """The geometric mean over envs gives each the same weight, whatever its units."""
        if len(tasks) == 1:
            return means[0]
        for task, own in zip(tasks, means, strict=True):
            if task.config.comparator.can_be_beaten and own.min() < 0:
                raise UsageError(
                    f"{self.name} has negative regret on {task.name}, so the envs have no "
                    "geometric mean; tune on each alone, or with comparator='minimum'"
                )
        return (np.maximum(means, 1e-300) ** (1 / len(tasks))).prod(axis=0)

    def _regrets(self, agents: list[Any], envs: EnvCopies, seeds: list[int]) -> list[float]:
        if self.folder is None:
            return _mean_regrets(agents, envs, seeds)
        key = fingerprint((agent_identity(agents), env_identity(envs.first), seeds))
        with suppress(OSError, ValueError, IndexError):  # none is kept yet, or it is damaged
            kept = [float(one) for one in (self.folder / key).read_text().split()]
            again = _mean_regrets([agents[int(np.argmin(kept))]], envs, seeds)
            if len(kept) == len(agents) and math.isclose(min(kept), again[0]):
                return kept
        regrets = _mean_regrets(agents, envs, seeds)
        write_whole(self.folder / key, " ".join(map(str, regrets)).encode())
        return regrets

    def _build(self, options: Options) -> Any:
        return build(f"agent {self.name!r}", self.factory, options)

    def _candidates(self, envs: Sequence[EnvCopies]) -> list[Options]:
        if self.grid is None:
            rows = [{**row, **self.fixed} for env in envs for row in self._declared(env.new())]
            rows = list({repr(row): row for row in rows}.values())
        else:
            rows = _rows(self.grid)
            if both := sorted({option for row in rows for option in row} & self.fixed.keys()):
                raise UsageError(f"{', '.join(both)}: both in the grid and fixed; keep one")
            rows = [{**row, **self.fixed} for row in rows]
        if not rows:
            raise UsageError("the grid is empty")
        if self.trials is None or whole("trials", self.trials) >= len(rows):
            return rows
        return random.Random(0).sample(rows, int(self.trials))

    def _declared(self, env: Any) -> list[Options]:
        agent = self._build(self.fixed)
        require_feedback(agent, env.unwrapped.config.feedback)
        if not hasattr(agent, "tuning_grid"):
            raise UsageError(
                f"{self.name} declares no tuning_grid(facts), so give grid={{option: [values]}}; "
                f"its options are: {', '.join(parameters(self.factory)) or 'none'}"
            )
        env.reset(seed=FIRST_VALIDATION_SEED)
        return _rows(agent.tuning_grid(env.unwrapped.facts))


def _mean_regrets(agents: Sequence[Any], envs: EnvCopies, seeds: list[int]) -> list[float]:
    """A candidate that diverges has infinite regret. It is an error only if all of them do."""
    snapshots = [Snapshot(agent, "the agent") for agent in agents]
    totals, errors = np.zeros(len(agents)), []
    for batch in [seeds] if isinstance(agents[0], Policy) else [[seed] for seed in seeds]:
        for i in np.flatnonzero(np.isfinite(totals)):
            try:
                totals[i] += sum(one.regret for one in envs.play(snapshots[i].restore(), batch))
            except Refusal:
                raise
            except UsageError as error:
                totals[i] = math.inf
                errors.append(error)
    if len(errors) == len(agents):
        raise errors[0]
    return list(totals / len(seeds))


def _rows(grid: Grid) -> list[Options]:
    if isinstance(grid, Mapping):
        for name, values in grid.items():
            if isinstance(values, str) or not np.iterable(values):
                raise UsageError(f"the grid needs a list of values for {name!r}, not {values!r}")
        return [dict(zip(grid, row, strict=True)) for row in itertools.product(*grid.values())]
    rows: list[Any] = list(grid) if np.iterable(grid) else [grid]
    if not all(isinstance(row, Mapping) for row in rows):
        raise UsageError(f"grid must be a dict of lists or a list of dicts, not {grid!r}")
    return [dict(row) for row in rows]
