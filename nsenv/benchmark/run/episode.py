"""Playing one episode: in one compiled loop where that gives the same numbers, else by stepping."""

from __future__ import annotations

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from nsenv.agent.player import Player
from nsenv.benchmark.records import CANNOT_RUN, ENV_FAILED, WRONG_MINIMUM
from nsenv.benchmark.run.compiled import play_compiled
from nsenv.benchmark.task_wrappers import Env, is_plain, require_own_spaces
from nsenv.envs.config import EnvConfig
from nsenv.envs.single import drift_env
from nsenv.options import Array, UsageError
from nsenv.problems.budget import Budget
from nsenv.problems.sequence import FunctionSequence


class Refusal(UsageError):
    """An error that is no failure of the agent in play. `status` says whose it is."""

    status: str


@contextmanager
def refusing_as(status: str) -> Iterator[None]:
    try:
        yield
    except UsageError as error:
        refusal = Refusal(*error.args)
        refusal.status = status
        raise refusal from error


@dataclass
class Episode:
    """An episode that was played to its end.

    Attributes:
        sequence: the ground truth.
        losses: what each step was charged, without noise and with any movement cost. `regrets` is
            that less the comparator's cost, and `regret` is their sum.
        path: the points played, one to a row, after their projection onto the domain.
        informed: whether the agent was told more than a real learner would know.
        config: the env's options.
        budget: the variation budget that the episode was fitted to, if any.
        drawn: the options that were drawn for it from ranges or lists.
        seconds: the wall-clock time of play, from after the env's reset.
    """

    sequence: FunctionSequence
    losses: Array
    path: Array
    informed: bool
    config: EnvConfig
    budget: Budget | None
    drawn: dict[str, Any]
    seconds: float

    @cached_property
    def regrets(self) -> Array:
        regrets = self.losses - self.config.comparator.losses(self.sequence)
        with refusing_as(WRONG_MINIMUM):
            self.config.comparator.check_regrets(self.sequence, regrets)
        return regrets

    @cached_property
    def regret(self) -> float:
        if not math.isfinite(regret := float(self.regrets.sum())):
            raise UsageError(f"the regret is {regret}: the loss was not finite at a point played")
        return regret

    @property
    def static_regret(self) -> float:
        """The regret against the best single point, which pays nothing to get there."""
        return float(self.losses.sum()) - self.sequence.static_minimum


class Scorer:
    """Starts an episode, and takes its scores from the base env, whatever wrappers report.

    The point of every `stride`-th step is kept, or none for 0. `again` says that the env is plain,
    and was last reset with this seed.
    """

    def __init__(self, env: Env, seed: int, stride: int, again: bool = False) -> None:
        self.env, self.base, self.stride = env, drift_env(env, "an agent"), stride
        with refusing_as(ENV_FAILED):
            self.first_observation = self.base.rewind() if again else env.reset(seed=seed)[0]
        self._start = time.perf_counter()
        self.facts, self.sequence = self.base.facts, self.base.sequence
        self.rounds, self.played = self.base.config.horizon, 0
        self.losses = np.empty(self.rounds)
        self.path = np.empty((-(-self.rounds // stride) if stride else 0, self.facts.dim))

    def step(self, action: Any) -> Any:
        base, t = self.base, self.played
        try:
            observation, _, terminated, truncated, _ = self.env.step(action)
        except UsageError:
            if base.round == t + 1 == self.rounds:  # an env that tracks regret checks it here
                self.losses[t] = base.loss
                _ = self.episode().regrets
            raise
        self.played = t + 1
        if base.round != t + 1:
            raise UsageError("a wrapper skips or repeats rounds, so they cannot be scored")
        if (terminated or truncated) and t + 1 < self.rounds:
            raise UsageError(f"a wrapper ends the episode after {t + 1} rounds, before the horizon")
        self.losses[t] = base.loss
        if self.stride and t % self.stride == 0:
            self.path[t // self.stride] = base.point
        return observation

    def episode(self, informed: bool = False) -> Episode:
        if (base := self.base).sequence is not self.sequence:
            raise UsageError("a wrapper started another episode, so the rounds cannot be scored")
        asked = self.facts.oracle is not None and self.facts.oracle.asked
        played = self.sequence, self.losses, self.path, informed or asked
        return Episode(
            *played, base.config, base.budget, base.drawn, time.perf_counter() - self._start
        )


def step_through(player: Any, step: Any, rounds: int) -> None:
    """The Python loop, for one agent on one env or one policy on many."""
    for _ in range(rounds):
        player.observe(step(player.act()))


def play(agent: Any, env: Env, seed: int, path_stride: int = 0, again: bool = False) -> Episode:
    """Reset the env and the agent with `seed`, and play to the end, showing no reward or info."""
    scorer = Scorer(env, seed, path_stride, again)
    with refusing_as(CANNOT_RUN):
        require_own_spaces(env)
        player = Player(agent, scorer.facts, seed, scorer.first_observation)
    if is_plain(env) and (state := player.compiled()) is not None:
        play_compiled(state, scorer.base, scorer.losses, scorer.path, path_stride)
    else:
        step_through(player, scorer.step, scorer.rounds)
    return scorer.episode()
