"""Playing a policy on many seeds at once, with one call to its function in each round."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector.utils import batch_space, concatenate, create_empty_array, iterate

from nsenv.benchmark.policy import Policy
from nsenv.benchmark.records import CANNOT_RUN
from nsenv.benchmark.run.episode import Episode, Scorer, refusing_as, step_through
from nsenv.benchmark.run.leaks import Blindfold, Guarded, Scored, Transcript, WantsTruth
from nsenv.benchmark.task_wrappers import Env, budget_of
from nsenv.envs.single import drift_env
from nsenv.jit.sources import OWN_PACKAGES
from nsenv.options import UsageError
from nsenv.wrappers.layers import layers


def play_policy(
    policy: Policy, new_env: Callable[[], Env], seeds: Sequence[int], path_stride: int = 0
) -> list[Episode]:
    """Play each seed on a new env, seen through the policy's wrappers.

    The wrappers play blindfolded. If they turn out to want the truth, the batch is played again
    with all of it, and is marked informed.
    """
    if not policy.wrappers:
        return play_batch(policy, [new_env() for _ in seeds], seeds, path_stride)

    def blindfolded(seed: int) -> Env:
        task = _GivenEpisode(new_env(), seed)
        return Scored(_wrapped(policy, Blindfold(task)), task.unwrapped)

    def informed(seed: int) -> Env:
        with refusing_as(CANNOT_RUN):
            return _wrapped(policy, _GivenEpisode(new_env(), seed))

    fn = Guarded(policy.fn)
    try:
        envs, first = [blindfolded(seed) for seed in seeds], None
        # A NaN does not show through a comparison, so one episode is repeated with the scores.
        if not all(map(_is_stock, layers(envs[0]))):
            envs[0] = first = Transcript(envs[0])
        episodes = play_batch(Policy(fn), envs, seeds, path_stride)
        if first is None or first.is_repeated_by(informed(seeds[0])):
            return episodes
        if not first.is_repeated_by(blindfolded(seeds[0])):  # the wrappers are merely random
            return episodes
    except (WantsTruth, Exception):  # an error that has another cause comes again below
        if fn.has_failed:
            raise
    return play_batch(policy, [informed(seed) for seed in seeds], seeds, path_stride, True)


def _is_stock(layer: Any) -> bool:
    """Say whether a wrapper runs only our code or Gymnasium's, which feed no score back."""
    code = [type(layer), *(part for part in vars(layer).values() if callable(part))]
    packages = {str(getattr(one, "__module__", "")).partition(".")[0] for one in code}
    return packages <= {"gymnasium", *OWN_PACKAGES}


class _GivenEpisode(gym.Wrapper[Any, Any, Any, Any]):
    """Lies between a task and a policy's wrappers, which may not choose their own episode."""

    def __init__(self, env: Env, seed: int) -> None:
        super().__init__(env)
        self._seed = seed

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        if options or seed != self._seed:
            raise UsageError("a Policy's wrappers must pass on the seed, and add no reset options")
        return self.env.reset(seed=seed)


def _wrapped(policy: Policy, env: Any) -> Env:
    budget, inner = budget_of(env), env
    for wrapper in policy.wrappers:
        env = wrapper(env)
    drift_env(env, "a Policy's wrapper")
    if inner not in (env, *(layer.env for layer in layers(env))):
        raise UsageError("a Policy's wrappers must wrap the env that they are given")
    if budget_of(env) is not budget:
        raise UsageError("a VariationBudget defines the task: put it on the env, not in a Policy")
    return env  # type: ignore[no-any-return]


def play_batch(
    policy: Policy,
    envs: Sequence[Env],
    seeds: Sequence[int],
    path_stride: int,
    informed: bool = False,
) -> list[Episode]:
    """Play one episode in each env, which already has the policy's wrappers."""
    scorers = [Scorer(env, seed, path_stride) for env, seed in zip(envs, seeds, strict=True)]

    def step(actions: list[Any]) -> list[Any]:
        return [scorer.step(action) for scorer, action in zip(scorers, actions, strict=True)]

    agent = _PolicyAgent(policy, envs[0], [scorer.first_observation for scorer in scorers])
    step_through(agent, step, scorers[0].rounds)
    return [scorer.episode(informed) for scorer in scorers]


class _PolicyAgent:
    """A policy as an agent whose actions and observations are lists, with one item for each env."""

    def __init__(self, policy: Policy, env: Env, observations: list[Any]) -> None:
        self.fn, self.state = policy.fn, None
        self.observation_space = env.observation_space
        self.action_space = batch_space(env.action_space, len(observations))
        self.observe(observations)

    def observe(self, observations: list[Any]) -> None:
        space, self.count = self.observation_space, len(observations)
        if isinstance(space, gym.spaces.Box):  # `concatenate` would round to the space's type
            self.seen: Any = np.array(observations)
        else:
            empty: Any = create_empty_array(space, self.count)
            self.seen = concatenate(space, observations, empty)

    def act(self) -> list[Any]:
        answer = self.fn(self.seen, self.state)
        if not isinstance(answer, tuple) or len(answer) != 2:
            raise UsageError("a Policy's function must return the pair (actions, state)")
        actions, self.state = list(iterate(self.action_space, answer[0])), answer[1]
        if len(actions) != self.count:
            raise UsageError(f"the policy gave {len(actions)} actions for {self.count} envs")
        return actions
