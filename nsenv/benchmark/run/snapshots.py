"""Fresh copies of users' objects, here or in a worker that cannot import their modules."""

from __future__ import annotations

import io
import pickle
import site
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from types import ModuleType
from typing import Any

import cloudpickle

from nsenv.jit.sources import OWN_PACKAGES
from nsenv.options import UsageError


class Snapshot:
    """An object as it was when given. Each `restore` gives an independent copy.

    Classes stay out of the pickle: loading a class of `__main__` would rebind the original's
    methods to copies of their globals, and they would miss the user's later changes.
    """

    def __init__(self, value: object, what: str) -> None:
        self._classes: list[type] = []
        file = io.BytesIO()
        try:
            _ClassKeeper(file, self._classes).dump(value)
        except (TypeError, pickle.PicklingError) as error:
            raise UsageError(f"{what} cannot be copied, as each episode needs: {error}") from None
        self._pickled = file.getvalue()

    def restore(self) -> Any:
        loader = _ClassLender(io.BytesIO(self._pickled))
        loader.classes = self._classes
        return loader.load()


class _ClassKeeper(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, file: io.BytesIO, classes: list[type]) -> None:
        super().__init__(file)
        self.classes = classes

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, type) and value.__module__ != "builtins":
            self.classes.append(value)
            return _kept_class, (len(self.classes) - 1,)
        kind = type(value)
        if hasattr(kind, "__getattr__") and not hasattr(kind, "__setstate__"):
            # Pickle asks the empty copy for __setstate__, and one that delegates then recurses.
            reduced = object.__reduce_ex__(value, 4) if _is_plain_object(kind) else ()
            if len(reduced) > 2 and isinstance(reduced[2], dict):
                return *reduced, _set_state
        return super().reducer_override(value)


def _is_plain_object(kind: type) -> bool:
    own = {name for base in kind.__mro__[:-1] for name in vars(base)}
    return is_users(sys.modules.get(kind.__module__)) and not own & {"__reduce__", "__reduce_ex__"}


def _set_state(instance: object, state: dict[str, Any]) -> None:
    vars(instance).update(state)


def _kept_class(index: int) -> type:
    raise pickle.UnpicklingError("only its snapshot has the classes of this pickle")


class _ClassLender(pickle.Unpickler):
    classes: list[type]

    def find_class(self, module: str, name: str) -> Any:
        found = super().find_class(module, name)
        return self.classes.__getitem__ if found is _kept_class else found


@cache
def _library_folders() -> tuple[str, ...]:
    return sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()


def is_users(module: ModuleType | None) -> bool:
    """Say whether a module is the user's own code, rather than ours or an installed library's."""
    if module is None or module.__name__ == "__main__":
        return True
    file = vars(module).get("__file__") or ""
    ours = module.__name__.partition(".")[0] in OWN_PACKAGES
    installed = file.startswith(_library_folders()) or "site-packages" in file
    return file.endswith(".py") and not ours and not installed


@contextmanager
def users_code_by_value() -> Iterator[None]:
    """Put users' code itself into pickles. A worker may lack their files, or hold older ones."""
    registered = cloudpickle.list_registry_pickle_by_value()
    modules = [
        module
        for name, module in list(sys.modules.items())
        if type(module) is ModuleType and module.__name__ == name and name not in registered
        if is_users(module)
    ]
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        yield
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)
