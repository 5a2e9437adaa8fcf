"""Checks on what users pass in. Each failure names the cause and the valid choices."""

from __future__ import annotations

import inspect
import math
import numbers
from collections.abc import Callable, Collection, Mapping
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Built = TypeVar("Built")


class UsageError(ValueError):
    """A mistake in the caller's input. The command line prints it without a traceback.

    >>> import nsenv
    >>> nsenv.Ball(radius=0)
    Traceback (most recent call last):
    nsenv.options.UsageError: radius must be greater than 0
    """


def choice(name: str, value: object, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise UsageError(f"unknown {name} {value!r}; choose from: {', '.join(choices)}")
    return value


def whole(name: str, value: Any, minimum: int = 1) -> int:
    """Return `value` as an int. Floats such as 1e6 count."""
    is_whole = isinstance(value, (int, numbers.Integral)) or (
        isinstance(value, float) and value.is_integer()
    )
    if isinstance(value, bool) or not is_whole or value < minimum:
        raise UsageError(f"{name} must be a whole number of at least {minimum}, not {value!r}")
    return int(value)


def real(name: str, value: Any, low: float = 0.0, high: float = math.inf) -> float:
    """Return `value` as a finite float in [low, high]."""
    is_real = isinstance(value, (float, int, numbers.Real)) and not isinstance(value, bool)
    if not (is_real and math.isfinite(value) and low <= value <= high):
        raise UsageError(f"{name} must be a finite number in [{low:g}, {high:g}], not {value!r}")
    return float(value)


def positive(name: str, value: Any, high: float = math.inf) -> float:
    if real(name, value, 0.0, high) == 0:
        raise UsageError(f"{name} must be greater than 0")
    return float(value)


def optional_positive(name: str, value: Any) -> float | None:
    return None if value is None else positive(name, value)


def flag(name: str, value: object) -> bool:
    if not isinstance(value, bool):
        raise UsageError(f"{name} must be True or False, not {value!r}")
    return value


def exponent(name: str, value: Any) -> float:
    """Return a norm's exponent in [1, ∞]. JSON has no infinity, so "inf" counts."""
    if value in (math.inf, "inf"):
        return math.inf
    return real(name, value, 1.0)


def finite_array(name: str, value: Any) -> Array:
    """Return a private, C-ordered float64 copy of `value`."""
    try:
        array = np.array(value, dtype=np.float64, order="C")
    except (TypeError, ValueError) as error:
        raise UsageError(f"{name} must be an array of numbers: {error}") from None
    if not np.isfinite(array).all():
        where = f" at index {np.argwhere(~np.isfinite(array))[0].tolist()}" if array.ndim else ""
        raise UsageError(f"{name} holds a NaN or an infinity{where}")
    return array


def vector(name: str, value: Any, size: int) -> Array:
    """Return one finite number, or `size` of them, as a vector of that size."""
    array = finite_array(name, value)
    if array.shape not in ((), (size,)):
        raise UsageError(
            f"{name} must be one number or {size}, not an array of shape {array.shape}"
        )
    return np.full(size, array)


def parameters(factory: Callable[..., object]) -> list[str]:
    """Return the names that `factory` takes as keywords."""
    found = inspect.signature(factory).parameters.values()
    return [p.name for p in found if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)]


def build(what: str, factory: Callable[..., Built], options: Mapping[str, Any]) -> Built:
    """Call `factory(**options)`, and list its options if they do not fit."""
    try:
        inspect.signature(factory).bind(**options)
    except TypeError as error:
        valid = ", ".join(parameters(factory)) or "none"
        raise UsageError(f"{what}: {error}; its options are: {valid}") from None
    return factory(**options)


def build_kind(what: str, spec: Any, kinds: Mapping[str, Callable[..., Built]]) -> Built:
    """Build from a plain form: a kind's name, or a dict of "kind" and that kind's options."""
    options = dict(spec) if isinstance(spec, Mapping) else {"kind": spec}
    if "kind" not in options:
        raise UsageError(
            f"the {what} has options but no kind; give one too, from: {', '.join(kinds)}"
        )
    kind = choice(f"{what} kind", options.pop("kind"), kinds)
    return build(f"{what} {kind!r}", kinds[kind], options)
