"""The tracker, whose state was the array `scalars` and a row of `vectors` for each axis."""

from __future__ import annotations

from typing import Any

import numpy as np

from nsenv_agents.migrations import migrates, resume
from nsenv_agents.tracker import Tracker
from nsenv_agents.value.tracker import ValueTrackerState

# Where 0.1.0 kept things: in `scalars`,
_ROUND, _POWER, _JUMPS, _SCALE_VARIANCE, _WEIGHT, _BEFORE_JUMP = 7, 8, 9, 10, 21, 117
_ESTIMATE = 245  # the point that it probed around, under value feedback
_OVERSHOOT = {"overshoot": 11, "overshoot_var": 12, "travel": 13, "damping": 14}
# and in a row, which ends with its rows of the matrices.
_BY_FILTER = {"level": 0, "trend": 24, "level_var": 48, "covariance": 72, "trend_var": 96}
_NUMBERS = {"slope": 120, "slope_trend": 121, "slope_var": 129, "noise": 130, "curvature": 135}
_MOVED, _MATRIX_START = 125, 139
_MATRICES = "directions", "entries", "sensitivity", "trend_sensitivity", "variance"


@migrates("nsenv_agents.tracker:Tracker", Tracker)
def _tracker(agent: Any) -> None:
    if "program" in vars(agent) and agent.facts.feedback == "value":
        estimate = agent.program.scalars[_ESTIMATE:][: agent.facts.dim].copy()
        resume(agent, ValueTrackerState(agent.facts, start=estimate))
    elif (old := resume(agent)) and (rounds := int(old.scalars[_ROUND])):
        state, scalars, rows = agent.state, old.scalars, old.vectors
        state.step = state.seen = rounds
        state.power = state.opening_power = scalars[_POWER]
        state.points[:] = state.x
        # Only descent is safe under facts that state nothing. Otherwise the model plays on.
        state.by_descent, state.is_undecided = not state.is_told, False
        learner = state.learners[-1 if state.by_descent else 0]
        learner.round, learner.point[:] = rounds, state.x
        (_resume_descent if state.by_descent else _resume_model)(learner, scalars, rows)


def _resume_descent(descent: Any, scalars: Any, rows: Any) -> None:
    """Go on with steps as long as the last one."""
    descent.step[:] = np.sqrt(np.mean(rows[:, _MOVED] ** 2)) or 1e-4 * descent.width
    descent.mean_square[:], descent.last_x[:] = scalars[_POWER], descent.point


def _resume_model(model: Any, scalars: Any, rows: Any) -> None:
    bank, hessian = model.bank, model.hessian
    bank.round, bank.jumps = model.round, scalars[_JUMPS]
    bank.weight[:] = scalars[_WEIGHT:][: bank.weight.size]
    bank.before_jump.flat = scalars[_BEFORE_JUMP:][: bank.before_jump.size]
    for name, first in _BY_FILTER.items():
        bank.axes[name] = rows[:, first : first + bank.weight.size]
    for name, column in _NUMBERS.items():
        bank.axes[name] = rows[:, column]
    hessian.scale_variance = scalars[_SCALE_VARIANCE]
    for name, matrix in zip(_MATRICES, np.hsplit(rows[:, _MATRIX_START:], 5), strict=True):
        getattr(hessian, name)[:] = matrix
    for name, index in _OVERSHOOT.items():
        setattr(model, name, scalars[index])
