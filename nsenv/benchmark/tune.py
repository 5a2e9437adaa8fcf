"""Choosing an agent's options for envs or a suite."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from typing import Any

from nsenv.benchmark.agent_specs import factory_of
from nsenv.benchmark.search import TUNING_SEEDS, Grid, Search
from nsenv.benchmark.suites import Suite, load_suite
from nsenv.benchmark.tasks import as_tasks
from nsenv.benchmark.tuned import Tuned as Tuned  # pickled agents name it here
from nsenv.options import UsageError


def tune(
    agent: str | Callable[..., Any],
    env: Any = None,
    grid: Grid | None = None,
    seeds: int | Iterable[int] = TUNING_SEEDS,
    *,
    suite: str | os.PathLike[str] | Suite | None = None,
    budget: Any = None,
    trials: int | None = None,
    **fixed: Any,
) -> Any:
    """Return the agent or policy with the options that have the least mean regret.

    Over several envs it is the geometric mean of those means. All candidates meet the same
    episodes, and none that `compare` scores: other seeds, a table's earlier rows, and a suite's
    training distributions. The result's `options` are those chosen, and its `trials` hold every
    candidate's options and regret, best first.

    Args:
        agent: a name as for `compare`, or a class or function that makes an agent or a `Policy`.
        env: the env or envs that it will be scored on, as for `compare`.
        grid: a dict of lists, of which every combination is tried, or a list of dicts. By default
            it is the agent's own `tuning_grid(facts)`.
        seeds: a number n, for n seeds from 2⁶⁴, or a list.
        suite: a suite, or its name or file, whose envs are added.
        budget: a variation budget for every env: a number, or the arguments of `VariationBudget`.
        trials: try at most this many candidates, picked at random but always the same.
        **fixed: options that every candidate has.

    >>> tune("ogd", "nsenv/Quadratic-v0", {"step": [0.001, 0.03, 1]}).options
    {'step': 0.03}
    """
    factory, written = factory_of(agent) if isinstance(agent, str) else (agent, {})
    if not callable(factory):
        raise UsageError(
            f"tune builds agents, so it takes a registered name or a class, not {agent!r}; "
            "pass the options that stay fixed as keywords"
        )
    if isinstance(env, Suite):
        env = env.envs
    if env is None and suite is None:
        raise UsageError("give at least one env, or a suite")
    tasks = [] if env is None else as_tasks(env)
    if suite is not None:
        tasks += (suite if isinstance(suite, Suite) else load_suite(suite)).envs
    if budget is not None:
        tasks = [task.with_changes({"budget": budget}) for task in tasks]
    name = agent if isinstance(agent, str) else getattr(agent, "__name__", "agent")
    return Search(name, factory, grid, written | fixed, seeds, trials)(*tasks)
