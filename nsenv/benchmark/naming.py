"""Finding what users name, and naming what they pass in."""

from __future__ import annotations

import inspect
import pkgutil
from collections.abc import Callable, Mapping
from dataclasses import replace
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


def all_named(given: Any, what: str, make: Callable[[Any], Any]) -> list[Any]:
    """Make a named dataclass of one item, or of each in a list or a dict by name.

    Names that repeat get a number, so that different things never share a row.
    """
    if isinstance(given, Mapping):
        made = [replace(make(item), name=str(name)) for name, item in given.items()]
    else:
        made = [make(item) for item in (given if isinstance(given, list | tuple) else [given])]
    if not made:
        raise UsageError(f"give at least one {what}")
    by_name: dict[str, Any] = {}
    for one in made:
        name, count = one.name, 1
        while name in by_name:
            count += 1
            name = f"{one.name} #{count}"
        by_name[name] = replace(one, name=name)
    return list(by_name.values())


def changed_options(instance: object) -> dict[str, Any]:
    """Return the constructor's arguments that the instance keeps and that are not the default.

    An agent that wraps another, as `Restart` does, may keep some of them in that `agent`.
    """
    state, changed = getattr(instance, "__dict__", {}), {}
    if (inner := state.get("agent")) is not None:
        state = {**getattr(inner, "__dict__", {}), **state, "agent": type(inner).__name__}
    constructor = inspect.unwrap(type(instance).__init__)
    if inspect.isfunction(constructor):
        for name, parameter in inspect.signature(constructor).parameters.items():
            value = state.get(name)
            if isinstance(value, str | int | float) and repr(value) != repr(parameter.default):
                changed[name] = value
    return changed
