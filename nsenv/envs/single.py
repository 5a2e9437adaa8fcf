"""The Gymnasium env behind every id."""

from __future__ import annotations

import math
from collections import deque
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, cast

import gymnasium as gym
import numpy as np

from nsenv.agent.facts import Facts
from nsenv.envs.actions import checked_actions, not_finite
from nsenv.envs.config import EnvConfig, new_metadata
from nsenv.envs.draws import BudgetRule
from nsenv.envs.rounds import check_score, new_rounds, shown_signals
from nsenv.envs.variants import Episode
from nsenv.jit import (
    OutVector,
    Vector,
    kernel,
    unchecked,
)
from nsenv.jit.portable import Mutable
from nsenv.jit.streams import episode_key
from nsenv.options import Array, UsageError
from nsenv.problems.budget import Budget
from nsenv.problems.round_options import RoundsWithOptions
from nsenv.problems.rounds import Rounds, begin, is_finite, rewarded_step
from nsenv.problems.sequence import FunctionSequence

TRAIL_LENGTH = 200
_ONLY_EPISODE, _WORTH_FREEING = np.zeros(1, np.int64), 2**20


class EpisodeOver(UsageError, gym.error.ResetNeeded):
    """A step came before the first reset or after the last round."""


@kernel
def _step(rounds: Rounds, action: Vector, observation: OutVector) -> float:
    return rewarded_step(rounds, 0, action, observation) if is_finite(action) else math.nan


class DriftEnv(Mutable, gym.Env[Any, Any]):
    """Play a point, and get noisy feedback on a convex loss that drifts. Every id makes this env.

    The action is a point, which is projected onto the domain. The observation is the feedback, then
    the next round's context; at a reset the feedback is zeros. The last step is truncated.

    Beside its problem's own options, every id takes these:

    - `feedback`: "gradient", "value", or "full" for θ itself.
    - `noise`: the feedback's standard deviation. `noise_kind` is "gaussian", "uniform",
      "rademacher" or {"kind": "student-t", "df": 5}.
    - `reward`: minus the "loss", minus the "regret", or minus the "observed" value.
    - `delay`: feedback arrives this many steps late, and is zeros until then.
    - `queries`: each loss is held for this many steps, and charged as their mean. An episode then
      has `queries` × `horizon` steps.
    - `movement_cost`: λ adds λ/2 ‖x_t − x_{t−1}‖² to each step, or λ ‖x_t − x_{t−1}‖₁ with
      `movement_norm=1`, starting from the domain's center. The feedback leaves it out.
    - `features`, `notice`, `forecast`: the parts of the `Context`. Features are a table's columns,
      or an array with a row for each row of an array as `drift`. Sightings have the env's noise.
    - `comparator`: what regret is measured against: each round's "minimum", the best "path" (the
      default under a movement cost) or the best "fixed-point".
    - `render_mode`: "rgb_array" or "human". `memory_limit`: in GiB.

    `noise`, Quadratic's `condition` and `axes`, and the `drift` or any number in it can be drawn
    for each episode: write {"range": [low, high]}, the same with "log": True, or {"choice": [a,
    b]}. A bare list is a choice too, except for sizes, where it has a number for each coordinate.
    A range of ints gives whole periods and counts. `drawn` holds the values. A curriculum sets
    these four with `reset(options=...)`, from then on; None puts back the env's own.

    After a step, `round` counts the steps played, and `point` and `loss` describe the last one.

    >>> import gymnasium as gym
    >>> env = gym.make("nsenv:nsenv/Quadratic-v0", drift=[[0.5, 0.0]], noise=0)
    >>> env.reset(seed=0)
    (array([0., 0.]), {})
    >>> env.step([0, 0])
    (array([-0.5,  0. ]), -0.125, False, True, {})
    """

    metadata = new_metadata()
    _generator: np.random.Generator | None

    def __init__(self, problem: str, **options: Any) -> None:
        self.config = config = EnvConfig(problem, **options)
        self.action_space = config.action_space()
        self.observation_space = config.observation_space()
        self.metadata, self.render_mode = new_metadata(), config.render_mode
        #: The budget that a reset will apply, and the one that the last reset did.
        self.next_budget: BudgetRule | None = None
        self.budget_rule: BudgetRule | None = None
        self._variants, self._variant = config.variants, config.variants.first
        self.rounds, self.round = new_rounds(config, 1), config.horizon
        self.first_observation = np.zeros((1, config.observation_size))
        self._tracks_regret = config.reward == "regret"
        self._key = np.zeros((1, 3), np.uint64)
        self._np_random = None
        self._episode: Episode | None = None
        self._trail: deque[Array] = deque(maxlen=TRAIL_LENGTH)

    @property
    def _np_random(self) -> np.random.Generator | None:
        """Gymnasium's generator, made on demand: only wrappers use it, and seeding it is slow."""
        if self._generator is None and self._np_random_seed is not None:
            self._generator = gym.utils.seeding.np_random(self._np_random_seed)[0]
        return self._generator

    @_np_random.setter
    def _np_random(self, generator: np.random.Generator | None) -> None:
        self._generator, self._is_keyed = generator, False

    @property
    def point(self) -> Array:
        return np.asarray(self.rounds.points[0])

    @property
    def loss(self) -> float:
        """What the last step was charged, with its movement."""
        return self.rounds.costs.item()

    @property
    def regret(self) -> float:
        """That of the last step, once `track_regret` has been called."""
        return self.rounds.regrets.item() if self.round else 0.0

    @property
    def cumulative_regret(self) -> float:
        return self.rounds.total_regrets.item() if self.round else 0.0

    @property
    def references(self) -> Array:
        """The comparator's cost in each step. A step's regret is its `loss` less this."""
        return self.config.comparator.losses(self.sequence)

    @property
    def sequence(self) -> FunctionSequence:
        """The episode's ground truth: for analysis, never for agents."""
        return self._running.sequence

    @property
    def budget(self) -> Budget | None:
        """The budget that this episode was fitted to."""
        return None if self._episode is None else self._episode.budget

    @property
    def drawn(self) -> dict[str, Any]:
        """The options that were drawn for this episode, by names such as "drift.period"."""
        return dict(self._running.drawn)

    @property
    def facts(self) -> Facts:
        """What an agent may know. Read it after each reset."""
        return self.config.facts(self._episode)

    @property
    def _running(self) -> Episode:
        if self._episode is None:
            raise EpisodeOver("there is no episode yet: call reset() first")
        return self._episode

    def track_regret(self) -> None:
        """Keep `regret` and `cumulative_regret` up to date, by the comparator's costs."""
        if not self._tracks_regret and 0 < self.round < self.config.horizon:
            self.round = self.config.horizon  # the rounds so far went unscored: demand a reset
        self._tracks_regret = True
        vars(self).pop("_play", None)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        self._variants = self.config.changed_variants(self._variants, options)
        if seed is not None:
            self._key[0] = episode_key(seed)
            self._np_random, self._np_random_seed = None, int(seed)
        elif self._is_keyed:
            self._key[0, 2] += 1
        elif self.np_random_seed >= 0:
            self._key[0] = episode_key(self.np_random_seed)
        else:  # the user assigned a generator
            self._key[0] = episode_key(int(self.np_random.integers(2**63)))
        self._is_keyed = True
        self._forget_episode()
        variant, rounds = self._variants.for_episode(self._key), self.rounds
        if variant is not self._variant:
            rounds.losses, rounds.noises = [variant.problem.loss], [variant.noise]
            self._variant = variant
        if (sequence := variant.problem.fixed_sequence) is None:
            paths = variant.problem.draw(self._key)
            sequence = FunctionSequence(variant.problem.loss, paths.theta[0])
            if (signals := shown_signals(self.config, paths)) is not None:
                cast(RoundsWithOptions, rounds).signals = signals
        self._episode = Episode.fitted(variant, sequence, self.next_budget, self._key)
        rounds.theta, self.budget_rule = self._episode.sequence.theta[None], self.next_budget
        return self._begin(), {}

    def rewind(self) -> Array:
        """Start the same episode again, for another agent, without drawing or fitting it anew."""
        self._episode = replace(self._running)  # whose oracle has not been asked
        return self._begin()

    def _begin(self) -> Array:
        begin(self.rounds, _ONLY_EPISODE, self._key, self.first_observation)
        self.round = 0
        return np.array(self.first_observation[0])

    def _forget_episode(self) -> None:
        """Free the old tables before new ones are made, and refuse steps if that fails."""
        self._episode = self.budget_rule = None
        self.round = self.config.horizon
        self._trail.clear()
        vars(self).pop("_play", None)
        if self.rounds.theta.nbytes > _WORTH_FREEING:
            self.rounds.theta, self.rounds.references = np.empty((0, 0, 0)), np.empty((0, 0))

    @cached_property
    def _play(self) -> Any:
        if self._tracks_regret:
            self.rounds.references = self.references[None]
        return partial(unchecked(_step), self.rounds)

    def step(self, action: Any) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        config, t = self.config, self.round
        if t == config.horizon:
            cause = "there is no episode" if self._episode is None else "the episode has ended"
            raise EpisodeOver(f"{cause}: call reset() before step()")
        action = checked_actions(action, config.action_shape)
        observation = np.empty(config.observation_size)
        reward = self._play(action, observation)
        if reward != reward:
            raise not_finite(action)
        self.round = t + 1
        if (is_last := t + 1 == config.horizon) and self._tracks_regret:
            check_score(config, self.rounds, 0, self.sequence)
        if self.render_mode is not None:
            self._trail.append(self.point.copy())
            if self.render_mode == "human":
                self.render()
        return observation, reward, False, is_last, {}

    @cached_property
    def _viewer(self) -> Any:
        from nsenv.envs.rendering import Viewer

        return Viewer(self.render_mode == "human")

    def render(self) -> Any:
        if self.render_mode is None:
            raise UsageError("give render_mode='rgb_array' or 'human' to gym.make before rendering")
        return self._viewer.show(
            self.sequence, -(-self.round // self.config.queries), list(self._trail)
        )

    def close(self) -> None:
        if "_viewer" in vars(self):
            vars(self).pop("_viewer").close()


def drift_env(env: Any, user: str) -> DriftEnv:
    """Return the nsenv env under any wrappers."""
    if not isinstance(base := getattr(env, "unwrapped", None), DriftEnv):
        hint = "; a vector env takes nsenv.wrappers.vector" if hasattr(env, "num_envs") else ""
        raise UsageError(f"{user} needs a single nsenv env, not {env!r}{hint}")
    return base
