"""Compiling a function with numba, and keeping its cache on disk safe to use."""

from __future__ import annotations

import logging
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
from numba.core import event

from nsenv.problems.collector import without_collections

#: The compiled functions and helpers, as kernels name them, with the Python function behind each.
SOURCES: dict[int, Any] = {}


class _CompileNotice(event.Listener):  # type: ignore[misc]
    given = False

    def on_start(self, _: object) -> None:
        if not _CompileNotice.given:
            _CompileNotice.given = True
            logging.getLogger("nsenv").warning(
                "nsenv: compiling numba kernels for their first use; this takes some seconds"
            )

    def on_end(self, _: object) -> None:
        """Say nothing more: the program's own output follows."""


def compile_now(decorator: Any, function: Any, signature: Any, cached: bool, flags: Any) -> Any:
    """Apply `numba.njit` or `numba.cfunc`, through the cache if there is a place for one."""
    if cached:
        try:
            folder = numba.njit(cache=True)(function).stats.cache_path
        except RuntimeError:  # numba found no writable folder
            cached = False
        else:
            _drop_if_stale(function, Path(folder))
    with without_collections(), event.install_listener("numba:compile", _CompileNotice()):
        return decorator(signature, cache=cached, **flags)(function)


def _drop_if_stale(function: Any, folder: Path) -> None:
    """numba notices an edit to the function's own file, but not to those that it inlines from."""
    files, pending = set(), [function]
    while pending:
        source = pending.pop()
        if source.__code__.co_filename not in files:
            files.add(source.__code__.co_filename)
            pending += [SOURCES[id(v)] for v in source.__globals__.values() if id(v) in SOURCES]
    name = f"{Path(function.__code__.co_filename).stem}.{function.__qualname__}-*.nbi"
    with suppress(FileNotFoundError):  # another worker dropped it first
        edited = max(Path(file).stat().st_mtime for file in files)
        for index in folder.glob(name):
            if index.stat().st_mtime < edited:
                index.unlink()
