"""Baselines and adaptive agents for nsenv. Each loads on first use."""

from __future__ import annotations

from importlib import import_module
from typing import Any

_HOMES = {
    "Ader": "ader",
    "Center": "reference",
    "FollowLeadingHistory": "flh",
    "Kalman": "kalman",
    "OGD": "ogd",
    "OnePoint": "one_point",
    "OnePointBaseline": "one_point",
    "Predictor": "predictor",
    "RE": "ellipsoidal",
    "Random": "reference",
    "Restart": "restart",
    "RestartedOGD": "ogd",
    "RestartedRE": "ellipsoidal",
    "SVRSurrogate": "svr",
    "Sword": "sword",
    "Tracker": "tracker",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'nsenv_agents' has no attribute {name!r}")
    return getattr(import_module(f"nsenv_agents.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
