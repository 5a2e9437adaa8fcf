"""Learners that speak Gymnasium's language rather than the agent protocol."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from nsenv.options import UsageError, whole


class Policy:
    """A batched function `fn(observations, state) -> (actions, state)` and what it sees through.

    Args:
        fn: gets one row for each episode, and returns one. `state` is None in the first round.
        wrappers: callables from a single env to a single env, innermost first. While scored they
            get NaN for the reward and the info's numbers. If what they show or play depends on
            those, or they read the ground truth, they get all of it, and are marked informed.
        training_steps, training_seed: shown in the results.

    >>> import nsenv
    >>> def descend(gradients, points):
    ...     points = (0 if points is None else points) - 0.1 * gradients
    ...     return points, points
    >>> list(nsenv.compare(["center", Policy(descend)], "nsenv/Quadratic-v0", 2).summary().agent)
    ['descend', 'center']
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
    """One learner trained from several seeds. It gets one row, whose interval accounts for them.

    Args:
        policies: one `Policy` for each training seed.

    >>> import nsenv
    >>> runs = [Policy(lambda seen, state, k=k: (-k * seen, state)) for k in (0.1, 0.2, 0.3)]
    >>> results = nsenv.compare({"mine": Replicates(runs)}, "nsenv/Quadratic-v0", seeds=2)
    >>> results.summary().training_seeds.tolist()
    [3]
    """

    def __init__(self, policies: Iterable[Policy]) -> None:
        self.policies = tuple(policies)
        if not self.policies or not all(isinstance(one, Policy) for one in self.policies):
            raise UsageError("Replicates takes a list of nsenv.Policy, one for each training seed")


def _count(name: str, value: Any) -> int | None:
    return None if value is None else whole(name, value, 0)
