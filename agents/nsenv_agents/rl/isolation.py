"""Keeping Stable-Baselines3's use of global state from reaching the caller."""

from __future__ import annotations

import random
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch


def random_state() -> tuple[Any, Any, Any]:
    return random.getstate(), np.random.get_state(), torch.get_rng_state()


def restore_random_state(state: tuple[Any, Any, Any]) -> None:
    random.setstate(state[0])
    np.random.set_state(state[1])
    torch.set_rng_state(state[2])


@contextmanager
def one_thread() -> Iterator[None]:
    """On small networks it is faster, above all on a busy machine, and it is repeatable."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


@contextmanager
def isolated() -> Iterator[None]:
    """Use one thread, and undo global seeding afterwards."""
    state = random_state()
    try:
        with one_thread():
            yield
    finally:
        restore_random_state(state)
