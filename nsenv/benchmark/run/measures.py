"""Reducing an episode to the few kilobytes that are kept of it."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from nsenv.benchmark.records import Record, path_stride, stretch_starts
from nsenv.benchmark.run.episode import Episode
from nsenv.benchmark.run.recovery import recovery_rounds
from nsenv.benchmark.settings import brief


def record(
    episode: Episode, seed: int, seconds: float, traced: bool, further: Mapping[str, Any]
) -> Record:
    """Keep the curve of the regret and, if `traced`, those of the play and the minimizers."""
    sequence, regrets, rounds = episode.sequence, episode.regrets, len(episode.losses)
    path = minimizers = np.empty(0)
    if traced:
        shown = np.arange(0, rounds, path_stride(rounds)) // episode.config.queries
        path, minimizers = episode.path[:, 0].copy(), sequence.minimizers_at(shown)[:, 0].copy()
    starts = stretch_starts(rounds)
    return Record(
        seed=seed,
        regret=episode.regret,
        loss=float(episode.losses.sum()),
        informed=episode.informed,
        rounds=rounds,
        seconds_per_step=seconds / rounds,
        increments=regrets if len(starts) == rounds else np.add.reduceat(regrets, starts),
        path=path,
        minimizers=minimizers,
        measurements=_columns({**_usual(episode), "drawn": episode.drawn, **further}),
    )


def _usual(episode: Episode) -> dict[str, Any]:
    """The variation is in the budget's norm, or else Var_{∞,1} unless that would take sampling."""
    sequence, budget, replay = episode.sequence, episode.budget, episode.config.problem.replay
    p = math.inf if budget is None else budget.p
    measured: dict[str, Any] = {"variation_estimated": False}
    if replay is not None:
        measured["static_regret"] = episode.static_regret
    if budget is not None:
        measured |= {
            "variation": budget.spent(sequence),
            "variation_estimated": sequence.is_estimate(p),
        }
    elif not sequence.is_estimate():
        measured["variation"] = sequence.variation()
    if replay is None and "variation" in measured:  # the distances are then known
        measured["recovery_rounds"] = recovery_rounds(episode, sequence.distances(p))
    return measured


def _columns(measured: Mapping[str, Any]) -> dict[str, Any]:
    """Return numbers and texts by name. The entries of a dict get dotted names."""
    cells = {}
    for name, value in sorted(measured.items()):
        for part, one in sorted(value.items()) if isinstance(value, dict) else [("", value)]:
            if one is not None:
                cells[f"{name}.{part}" if part else name] = _cell(one)
    return cells


def _cell(value: Any) -> Any:
    plain = value.tolist() if isinstance(value, (np.generic, np.ndarray)) else value
    return plain if isinstance(plain, (int, float)) else brief(plain)
