"""The gradient baselines, whose state was the arrays `scalars` and `vectors`."""

from __future__ import annotations

from typing import Any

import numpy as np

from nsenv_agents.gradient.ader import Ader
from nsenv_agents.gradient.flh import FollowLeadingHistory
from nsenv_agents.gradient.ogd import OGD, RestartedOGD
from nsenv_agents.gradient.sword import Sword
from nsenv_agents.migrations import migrates, resume


def _resume(agent: Any) -> Any:
    if old := resume(agent):
        agent.state.reach, agent.state.points[:] = agent.facts.domain.diameter, old.x
    return old


@migrates("nsenv_agents.ogd:OGD", OGD)
def _ogd(agent: Any) -> None:
    agent.relative_step, agent.rule = None, "unit-free"
    if old := _resume(agent):
        _, _, agent.state.round = old.scalars


@migrates("nsenv_agents.ogd:RestartedOGD", RestartedOGD)
def _restarted_ogd(agent: Any) -> None:
    agent.agent.rule = agent.rule
    if agent.rule == "paper" and hasattr(agent.agent, "state"):
        agent.agent.state.smoothness = agent.agent.state.sigma


@migrates("nsenv_agents.ader:Ader", Ader)
def _ader(agent: Any) -> None:
    agent.rule = "paper"
    if old := _resume(agent):
        state, (steps, log_weights) = agent.state, np.split(old.scalars[2:], 2)
        state.round, state.experts, state.log_weights = old.scalars[1], old.vectors, log_weights
        state.steps = steps * (state.size or 1.0) / state.domain.diameter


@migrates("nsenv_agents.sword:Sword", Sword)
def _sword(agent: Any) -> None:
    agent.caution, agent.rule = 1.0, "paper"
    if old := _resume(agent):
        state = agent.state
        state.rate, state.surprise = old.scalars[2:4]
        steps, state.log_weights, state.guesses = np.split(old.scalars[4:], 3)
        state.steps = steps * (state.size or 1.0) / state.domain.diameter
        state.experts, state.anchors = np.split(old.vectors[:-1], 2)


@migrates("nsenv_agents.flh:FollowLeadingHistory", FollowLeadingHistory)
def _flh(agent: Any) -> None:
    agent.rule = "paper"
    if old := _resume(agent):
        state, (squares, coming_round, alive) = agent.state, old.scalars[3:6]
        state.squares, state.alive = squares, alive
        state.round = state.seen = coming_round - 1
        state.births, state.log_weights = np.split(old.scalars[6:], 2)
        state.experts = old.vectors
