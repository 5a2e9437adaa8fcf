"""Keeping the truth from a policy's wrappers, and noticing when they want it."""

from __future__ import annotations

import copy
import math
import sys
from collections.abc import Callable
from dataclasses import replace
from operator import attrgetter
from typing import Any

import gymnasium as gym
import numpy as np

from nsenv.benchmark.task_wrappers import Env, is_plain
from nsenv.envs.single import drift_env
from nsenv.jit.sources import OWN_PACKAGES

# All that a wrapper may read of the task's wrappers, the base env and its config.
_PUBLIC = {
    *("action_space", "observation_space", "metadata", "render_mode", "np_random"),
    *("np_random_seed", "close", "has_wrapper_attr", "facts", "round", "point", "horizon"),
    *("domain", "feedback", "noise", "delay", "queries", "movement", "context"),
    *("action_shape", "feedback_size", "observation_size"),
}
_SCORES = ("loss", "regret", "cumulative_regret")
_TELLING_OPTIONS = ("data", "drift", "features")


class WantsTruth(BaseException):
    """Ends blindfolded play. It is no `Exception`, lest a wrapper's own handler swallow it."""


class _View:
    """Stands for an object, and shows only what a baseline may know of it."""

    def __init__(self, target: Any) -> None:
        self._target = target

    round = property(attrgetter("_target.round"))  # read in every round, and __getattr__ is slow

    @property  # type: ignore[misc]
    def __class__(self) -> Any:  # wrappers check what kind of env they are given
        return type(self._target)

    def __getattr__(self, name: str) -> Any:
        value, reader = getattr(self._target, name), sys._getframe(1).f_globals.get("__name__", "")
        # Our own wrappers read more than they show.
        is_trusted = reader.partition(".")[0] in OWN_PACKAGES and name not in _SCORES
        return value if is_trusted else _shown(name, value)

    def get_wrapper_attr(self, name: str) -> Any:
        return _shown(name, self._target.get_wrapper_attr(name))

    def __reduce_ex__(self, protocol: Any) -> Any:
        raise WantsTruth  # a copy could play the rounds to come


def _shown(name: str, value: Any) -> Any:
    if name in _PUBLIC:
        return value
    if name in _SCORES:
        return math.nan
    if name in ("env", "unwrapped", "config"):
        return _View(value)
    if name == "spec":
        options = value and {k: v for k, v in value.kwargs.items() if k not in _TELLING_OPTIONS}
        return value and replace(value, kwargs=options)
    raise WantsTruth


class Blindfold(_View):
    """A task with NaN for every score. Wrappers can log it, and it shows wherever they use it."""

    def __init__(self, env: gym.Wrapper[Any, Any, Any, Any]) -> None:
        super().__init__(env)
        base = drift_env(env, "a Policy")
        self.unwrapped, self._step = _View(base), env.env.step
        self._is_reward_public = base.config.reward == "observed" and is_plain(env.env)

    def reset(self, **given: Any) -> Any:
        observation, info = self._target.reset(**given)
        # The env writes each point into this array, so it need not be fetched again.
        vars(self.unwrapped)["point"] = self._target.unwrapped.point
        return observation, _blanked(info)

    def step(self, action: Any) -> Any:
        observation, reward, terminated, truncated, info = self._step(action)
        reward = reward if self._is_reward_public else math.nan
        return observation, reward, terminated, truncated, info and _blanked(info)


def _blanked(info: dict[str, Any]) -> dict[str, float]:
    return {key: math.nan for key, value in info.items() if isinstance(value, float)}


class Scored(gym.Wrapper[Any, Any, Any, Any]):
    """Lies above blindfolded wrappers, so that scores are taken from the real base env."""

    def __init__(self, env: Env, base: Env) -> None:
        super().__init__(env)
        self._base = base
        self.step = env.step  # type: ignore[method-assign]

    @property
    def unwrapped(self) -> Env:
        return self._base


class Guarded:
    """A policy's function that stops when a hidden score reaches its observations."""

    #: Whether it has raised an error by itself, for which the blindfold is not to blame.
    has_failed = False

    def __init__(self, fn: Callable[[Any, Any], Any]) -> None:
        self._fn = fn

    def __call__(self, observations: Any, state: Any) -> Any:
        for part in _arrays(observations):
            if np.count_nonzero(part != part):
                raise WantsTruth
        try:
            return self._fn(observations, state)
        except Exception:
            self.has_failed = True
            raise


class Transcript(gym.Wrapper[Any, Any, Any, Any]):
    """Keeps an episode's actions, and what wrappers showed and played for them."""

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        result = self.env.reset(seed=seed, options=options)
        self._seed, self._base = seed, drift_env(self.env, "a Policy")
        self._actions: list[Any] = []
        self._outcomes = [_as_bytes(result[0])]
        return result

    def step(self, action: Any) -> Any:
        self._actions.append(copy.copy(action))
        result = self.env.step(action)
        self._outcomes.append(_as_bytes(result[0]) + self._base.point.tobytes())
        return result

    def is_repeated_by(self, env: Env) -> bool:
        other = Transcript(env)
        other.reset(seed=self._seed)
        for action in self._actions:
            other.step(copy.copy(action))
        return other._outcomes == self._outcomes


def _as_bytes(value: Any) -> bytes:
    return b"".join(map(np.ndarray.tobytes, _arrays(value)))


def _arrays(value: Any) -> list[Any]:
    if isinstance(value, (dict, tuple)):
        parts = value.values() if isinstance(value, dict) else value
        return [array for part in parts for array in _arrays(part)]
    return [np.asarray(value)]
