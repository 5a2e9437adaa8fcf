"""The env side of a comparison: whatever the user gave, as named envs."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import PurePath
from typing import Any

import numpy as np

from nsenv.benchmark.make_env import make_env as make_env
from nsenv.benchmark.make_env import with_changes as with_changes
from nsenv.benchmark.naming import all_named
from nsenv.benchmark.settings import brief, with_options
from nsenv.benchmark.task_wrappers import Env, budget_of, require_task, task_wrappers
from nsenv.data.history import Rows
from nsenv.envs.config import EnvConfig
from nsenv.envs.history import replayed_rows, training_env
from nsenv.envs.single import drift_env
from nsenv.options import UsageError
from nsenv.problems.budget import Budget
from nsenv.wrappers import VariationBudget

REFERENCE, REFERENCE_KINDS = "reference", ("floor", "bound")


@dataclass(frozen=True)
class Reference:
    """A "floor" is the least regret that a learner can reach. No learner can reach a "bound"."""

    agent: Any
    id: str
    kind: str


@dataclass(frozen=True)
class Task:
    """An env with its wrappers, and its name in the results.

    Attributes:
        tags: what it probes.
        training: the env to train and tune on, if that is not `env` itself.
        reference: an informed agent that bounds the regret from below.
        sweep: in a sweep, the `option`, its `value`, and the task that this is a variant `of`.
    """

    name: str
    env: Env
    tags: tuple[str, ...] = ()
    training: Env | None = None
    reference: Reference | None = None
    sweep: dict[str, Any] | None = None

    @property
    def config(self) -> EnvConfig:
        return drift_env(self.env, "compare").config

    def with_changes(self, options: Mapping[str, Any]) -> Task:
        training = None if self.training is None else with_changes(self.training, options)
        return replace(self, env=with_changes(self.env, options), training=training)

    def replays(self, rows: Rows | None) -> bool:
        """Say whether the task's episodes replay any of these rows of a table."""
        own = None if rows is None else replayed_rows(self.env)
        return own is not None and rows is not None and rows.overlaps(own)

    def for_validation(self) -> Task:
        """Return the task on which agents may be chosen, without a look at what is scored."""
        env = training_env(self.env if self.training is None else self.training)
        return replace(self, name=f"{self.name}, validation", env=env, training=None)

    def describe(self) -> dict[str, Any]:
        config, budget = self.config, budget_of(self.env)
        replay, reference = config.problem.replay, self.reference
        return {
            "name": self.name,
            "id": _id(self.env),
            "options": _options(self.env),
            "wrappers": [_wrapper_name(layer) for layer in task_wrappers(self.env)],
            "tags": list(self.tags),
            "feedback": config.feedback,
            "delay": config.delay,
            "queries": config.queries,
            "movement_cost": config.movement.weight,
            "may_be_negative": config.comparator.can_be_beaten,
            "dim": config.domain.dim,
            "horizon": config.horizon,
            "budget": budget and budget.limit,
            "p": str(budget.p if budget else math.inf),  # JSON has no infinity
            "q": str(budget.q if budget else 1.0),
            "replay": replay is not None,
            "bounds_from_data": replay is not None and replay.bounds_from_data,
            "first_row": replay and replay.start,
            "beyond_bounds": config.problem.excess and config.problem.excess.rounds,
            "sweep": self.sweep,
            "reference": reference and dict(agent=REFERENCE, id=reference.id, kind=reference.kind),
        }


def as_tasks(envs: Any) -> list[Task]:
    return all_named(envs, "env", as_task)


def validation_tasks(tasks: list[Task]) -> list[Task]:
    held_out = [task.for_validation() for task in tasks]
    for task, other in zip(tasks, held_out, strict=True):
        if task.replays(replayed_rows(other.env)):
            raise UsageError(
                f"{task.name} has only the one episode that is scored; validate on another array"
            )
    return held_out


def swept(tasks: list[Task], sweep: Any) -> list[Task]:
    """Return each task once for each value of one option."""
    if not isinstance(sweep, Mapping) or len(sweep) != 1:
        raise UsageError(f'a sweep varies one option, like {{"horizon": [100, 1000]}}, not {sweep}')
    ((option, values),) = sweep.items()
    if isinstance(values, str | Mapping) or not np.iterable(values):
        raise UsageError(f"the sweep needs a list of values for {option}, not {values!r}")
    values = [value.item() if isinstance(value, np.generic) else value for value in values]
    variants = [
        replace(
            task.with_changes({option: value}),
            name=f"{task.name}, {option}={brief(value)}",
            sweep={"option": option, "value": value, "of": task.name},
        )
        for task in tasks
        for value in values
    ]
    return as_tasks(variants)


def as_task(given: Any) -> Task:
    if isinstance(given, Task):
        require_task(given.env)
        return given
    env = make_env(given) if isinstance(given, str) else given
    require_task(env)
    options = _options(env)
    if isinstance(options.get("data"), str | PurePath):
        options["data"] = PurePath(options["data"]).name
    parts = [with_options(_id(env), options), *map(_wrapper_name, task_wrappers(env))]
    return Task(" + ".join(parts), env)


def _id(env: Env) -> str:
    spec = env.unwrapped.spec
    return spec.id if spec else type(env.unwrapped).__name__


def _options(env: Env) -> dict[str, Any]:
    spec = env.unwrapped.spec
    options = sorted(spec.kwargs.items()) if spec else []
    return {name: value for name, value in options if name not in ("problem", "render_mode")}


def _wrapper_name(layer: Any) -> str:
    if not isinstance(layer, VariationBudget):
        return type(layer).__name__
    budget, usual = vars(layer.budget), vars(Budget(0))
    changed = {name: budget[name] for name in ("p", "q", "mode") if budget[name] != usual[name]}
    limit = brief(budget["spec"]) if math.isnan(budget["limit"]) else budget["limit"]
    return with_options(f"budget {limit}", changed)
