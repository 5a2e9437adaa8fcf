"""Learners that speak Gymnasium's language rather than the agent protocol."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from nsenv.options import UsageError, whole


class Policy:
    """A batched function `fn(observations, state) -> (actions, state)` and what it sees through.

    `state` is None in an episode's first round. `wrappers` are callables from a single env to a
    single env, innermost first. `training_steps` and `training_seed` are shown in the results.

    >>> stay = Policy(lambda observations, state: (0 * observations, state))
    """

    def __init__(
        self,
        fn: Callable[[Any, Any], tuple[Any, Any]],
        wrappers: Iterable[Callable[[Any], Any]] = (),
        training_steps: int | None = None,
        training_seed: int | None = None,
    ) -> None:
        if not callable(fn):
            raise UsageError(f"a Policy takes a function fn(observations, state), not {fn!r}")
        self.fn = fn
        self.wrappers = tuple(wrappers) if isinstance(wrappers, Iterable) else (wrappers,)
        if not all(map(callable, self.wrappers)):
            raise UsageError(f"wrappers must be a list of callables env -> env, not {wrappers!r}")
        self.training_steps = _count("training_steps", training_steps)
        self.training_seed = _count("training_seed", training_seed)


class Replicates:
    """One learner trained from several seeds. It gets one row, whose interval accounts for them."""

    def __init__(self, policies: Iterable[Policy]) -> None:
        self.policies = tuple(policies)
        if not self.policies or not all(isinstance(one, Policy) for one in self.policies):
            raise UsageError("Replicates takes a list of nsenv.Policy, one for each training seed")


def _count(name: str, value: Any) -> int | None:
    return None if value is None else whole(name, value, 0)
