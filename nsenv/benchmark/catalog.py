"""Registered agents, found through the `nsenv.agents` entry points."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import Any

from nsenv.options import build, choice


@cache
def registered(group: str) -> dict[str, EntryPoint]:
    """Return what installed packages offer under `nsenv.<group>`, by name."""
    return {entry.name: entry for entry in sorted(entry_points(group=f"nsenv.{group}"))}


def agent_factory(name: str) -> Callable[..., Any]:
    agents = registered("agents")
    factory: Callable[..., Any] = agents[choice("agent", name, agents)].load()
    return factory


def make_agent(name: str, **options: Any) -> Any:
    """Build a registered agent, such as `make_agent("restarted-ogd", period=100)`."""
    return build(f"agent {name!r}", agent_factory(name), options)
