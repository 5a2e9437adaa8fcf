"""Checking that an agent still plays as it did, by playing a stored episode again."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import gymnasium as gym
import numpy as np

from nsenv.benchmark.agent_specs import AgentSpec
from nsenv.benchmark.make_env import make_env
from nsenv.benchmark.records import Record
from nsenv.benchmark.run.jobs import EnvCopies
from nsenv.benchmark.run.measures import record
from nsenv.benchmark.run.snapshots import Snapshot
from nsenv.benchmark.store.files import read_pieces
from nsenv.benchmark.store.folder import About
from nsenv.benchmark.store.identity import is_self_contained
from nsenv.benchmark.tasks import Task

# A network's last digits, in float32, depend on the size of its batch.
_AGENT_TOLERANCE, _POLICY_TOLERANCE = 1e-9, 1e-5


def agree(agent: About, old: Record, new: Record) -> bool:
    before, now = old.increments.cumsum(), new.increments.cumsum()
    margin = np.abs(before).max() * (_POLICY_TOLERANCE if agent["is_policy"] else _AGENT_TOLERANCE)
    exact = ["informed", "rounds", *(n for n in new.measurements if n.startswith("tuned."))]
    is_alike = all(str(old.row().get(name)) == str(new.row()[name]) for name in exact)
    return is_alike and bool(np.abs(now - before).max() <= margin)


def is_same_elsewhere(spec: AgentSpec, agent: About, folder: Path, envs: Iterable[About]) -> bool:
    """Check an agent on the first of these stored envs that has its episodes and can be built."""
    if all(map(is_self_contained, spec.members)):
        return True
    has_episodes = False
    for env in envs:
        found = read_pieces(folder, env["key"], set_aside=False)
        stored = {
            i: found[key][min(found[key])] for i, key in enumerate(agent["keys"]) if found[key]
        }
        if stored:
            has_episodes = True
            with suppress(Exception):  # the env cannot be built again, or the agent now fails
                task = _rebuilt(env)
                members = spec.on(task)
                return all(
                    agree(agent, old, _played(members[i], task, old.seed))
                    for i, old in stored.items()
                )
    return not has_episodes


def _played(agent: object, task: Task, seed: int) -> Record:
    envs = EnvCopies(Snapshot(task.env, task.name))
    (episode,) = envs.play(Snapshot(agent, "the agent").restore(), [seed])
    return record(episode, seed, seconds=0.0, traced=False, further={})


def _rebuilt(about: About) -> Task:
    """Build a stored env from its description, which lacks tables in memory and wrappers' code."""
    (budget,) = about["wrapper_options"] or [None]
    budget = budget and {**budget, "p": float(about["p"]), "q": float(about["q"])}
    env = make_env(gym.registry[about["id"]].id, {**about["options"], "budget": budget})
    return Task(about["name"], env, tuple(about["tags"]))
