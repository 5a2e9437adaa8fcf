"""Finding what users name, and naming what they pass in."""

from __future__ import annotations

import inspect
import pkgutil
from collections.abc import Iterable, Mapping
from typing import Any

from nsenv.options import UsageError


def imported(path: str) -> Any:
    """Return the object at `module:Name`."""
    try:
        return pkgutil.resolve_name(path)
    except (ImportError, AttributeError, ValueError, SyntaxError) as error:
        raise UsageError(
            f"cannot load {path}: {error}. Write module:Name, for a module that is installed or "
            "in the current folder"
        ) from None


def labelled(given: Any, what: str) -> list[tuple[str | None, Any]]:
    """Return (name or None, item) for one item, a list of them or a dict by name."""
    if isinstance(given, Mapping):
        pairs: list[tuple[str | None, Any]] = [(str(name), item) for name, item in given.items()]
    else:
        pairs = [(None, item) for item in (given if isinstance(given, list | tuple) else [given])]
    if not pairs:
        raise UsageError(f"give at least one {what}")
    return pairs


def told_apart(names: Iterable[str]) -> list[str]:
    """Number the names that repeat, so that different things never share a row."""
    taken: dict[str, None] = {}
    for name in names:
        unique, count = name, 1
        while unique in taken:
            count += 1
            unique = f"{name} #{count}"
        taken[unique] = None
    return list(taken)


def changed_options(instance: object) -> dict[str, Any]:
    """Return the constructor's arguments that the instance keeps and that are not the default."""
    state, changed = getattr(instance, "__dict__", {}), {}
    constructor = inspect.unwrap(type(instance).__init__)
    if inspect.isfunction(constructor):
        for name, parameter in inspect.signature(constructor).parameters.items():
            value = state.get(name)
            if isinstance(value, str | int | float) and repr(value) != repr(parameter.default):
                changed[name] = value
    return changed
