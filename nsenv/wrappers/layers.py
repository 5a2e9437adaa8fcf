"""Looking through a stack of wrappers."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any


def layers(env: Any) -> Iterator[Any]:
    """Yield the wrappers around a single or vector env, outermost first."""
    while env is not env.unwrapped:
        yield env
        env = env.env
