"""Options written as text: `noise=0.1`, `rows=0,365`, `restarted-ogd(period=100)`."""

from __future__ import annotations

import ast
import json
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

from nsenv.options import UsageError

# A column may be called 2020, and a decimal mark is not a list.
_TEXT_OPTIONS = ("data", "target", "separator", "decimal", "thousands", "encoding")
_WITH_OPTIONS = re.compile(r"(.+?)(?:\((.*)\)|:([\w.]+=.*))", re.DOTALL)
_BEFORE_OPTION = re.compile(r",\s*(?=[\w.]+\s*=)")


def _value(text: str) -> Any:
    text = text.strip()
    for parse in (json.loads, int, float, ast.literal_eval):
        with suppress(ValueError, SyntaxError, TypeError):
            value = parse(text)
            return list(value) if isinstance(value, tuple) else value
    if text.startswith(("{", "[")):
        raise UsageError(f'{text} is not JSON; write it like {{"kind": "walk"}} or ["a", "b"]')
    return [_value(part) for part in text.split(",")] if "," in text else text


def _setting(key: str, text: str) -> Any:
    if key in _TEXT_OPTIONS:
        return "\t" if text == r"\t" else text
    if key == "columns":
        names = _value(text) if text.startswith("[") else text.split(",")
        return [str(name).strip() for name in names]
    return _value(text)


def parse_settings(settings: Iterable[str] | None) -> dict[str, Any]:
    """Turn `KEY=VALUE` texts into options.

    A value is JSON, a number such as `1e6` or `inf`, a list `a,b`, or text. A dotted key fills a
    dict, so `drift=walk drift.step=0.05` is `drift={"kind": "walk", "step": 0.05}`.
    """
    options: dict[str, Any] = {}
    for setting in settings or ():
        key, equals, text = setting.partition("=")
        if not equals or not key.strip():
            raise UsageError(f"write an option as KEY=VALUE, such as noise=0.1, not {setting!r}")
        *parents, name = key.strip().split(".")
        holder = options
        for parent in parents:
            if not isinstance(inner := holder.setdefault(parent, {}), dict):
                holder[parent] = {"budget" if parent == "budget" else "kind": inner}
            holder = holder[parent]
        if name in holder:
            raise UsageError(f"the option {key} is set twice")
        holder[name] = _setting(name, text)
    return options


def parse_list(text: str) -> dict[str, Any]:
    """Parse `period=100, p=2`."""
    return parse_settings(_BEFORE_OPTION.split(text) if text.strip() else ())


def split_options(text: str) -> tuple[str, dict[str, Any]]:
    """Split `name(key=value, ...)` or `name:key=value,...` into the name and its options."""
    if match := _WITH_OPTIONS.fullmatch(text):
        return match[1], parse_list(match[2] or match[3] or "")
    return text, {}


def brief(value: Any) -> str:
    """Describe an option's value in a few characters that are the same in every process."""
    if isinstance(value, Mapping):
        if "kind" in value:
            return with_options(str(value["kind"]), {k: value[k] for k in value if k != "kind"})
        return with_options("", value)
    if isinstance(value, list | tuple) and len(value) <= 6:
        return f"[{', '.join(map(brief, value))}]"
    if value is None or isinstance(value, str | int | float) or getattr(value, "shape", 0) == ():
        return str(value)
    return str(getattr(value, "__name__", None) or getattr(value, "stem", type(value).__name__))


def with_options(name: str, options: Mapping[str, Any]) -> str:
    listed = ", ".join(f"{key}={brief(value)}" for key, value in options.items())
    return f"{name}({listed})" if listed else name
