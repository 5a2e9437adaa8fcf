"""Opening the plain pickles of nsenv 0.1.0, for `nsenv.load_agent`.

Each module here declares, with `migrates`, how some of that release's classes become today's.
"""

from __future__ import annotations

import io
import pickle
import pkgutil
from collections.abc import Callable
from importlib import import_module
from typing import Any

import cloudpickle

from nsenv.agent.saved import is_agent
from nsenv.agent.state import AgentState
from nsenv.options import UsageError

Migration = Callable[[Any], None]
_CLASSES: dict[str, type] = {}
_MIGRATIONS: dict[type, Migration] = {}
_LATER_MODULES = ("nsenv.agent.", "nsenv.problems.domains.", "nsenv_agents.gradient.")


def migrates(old_name: str, cls: type) -> Callable[[Migration], Migration]:
    """Declare that what 0.1.0 called "module:Class" is now `cls`.

    The decorated function gets an instance of `cls`, or of a user's subclass, that has the old
    attributes, and brings them up to date. Its base classes' migrations have run, and what it holds
    has been migrated, or is `Old`.
    """

    def declare(migration: Migration) -> Migration:
        _CLASSES[old_name], _MIGRATIONS[cls] = cls, migration
        return migration

    return declare


def resume(agent: Any, state: AgentState | None = None) -> Any:
    """Give a compiled agent a new state at its old point, with its old random stream.

    Return its old program, whose `scalars` and `vectors` hold what it had learned, or None if it
    had never been reset. The state is `agent.build`'s, unless one is given.
    """
    program = vars(agent).pop("program", None)
    if program is not None:
        agent.state = state = state or agent.build(agent.facts)
        state.attach(agent.facts.domain, program.x.copy(), program.stream.copy())
        state.start()
        state.x[:], state.stream[:] = program.x, program.stream
    return program


class Old:
    """An object of a class that has no migration: its attributes, for its holder's to read."""

    def __init__(self, *arguments: Any) -> None:
        pass

    def __setstate__(self, state: Any) -> None:
        vars(self).update(state if isinstance(state, dict) else {})

    def __reduce__(self) -> Any:
        raise UsageError(f"nsenv 0.1.0's {type(self).__name__}, which it holds, cannot be read")


def _pending(cls: Any, migrations: list[Migration], created: list[Any]) -> type:
    """Return a subclass whose instances, once their attributes arrive, are migrated to `cls`."""

    class Pending(cls):  # type: ignore[misc]
        is_pending = True

        def __new__(cls) -> Any:
            created.append(instance := object.__new__(cls))
            return instance

        def __setstate__(self: Any, state: Any) -> None:
            object.__setattr__(self, "__class__", cls)
            if hasattr(self, "__setstate__"):
                self.__setstate__(state)
            else:
                self.__dict__.update(state)
            for migration in migrations:
                migration(self)

    return Pending


class _Unpickler(pickle.Unpickler):
    created: list[Any]

    def find_class(self, module: str, name: str) -> Any:
        if module.startswith(_LATER_MODULES):
            raise UsageError(
                "it is a plain pickle from after 0.1.0, which does not say how its state is laid "
                "out; open it with pickle under the release that wrote it, and use save_agent"
            )
        if module.partition(".")[0] in ("nsenv", "nsenv_agents"):
            found = _CLASSES.get(f"{module}:{name}") or type(name, (Old,), {})
        else:
            found = super().find_class(module, name)
        bases = found.__mro__[::-1] if isinstance(found, type) else ()
        migrations = [_MIGRATIONS[base] for base in bases if base in _MIGRATIONS]
        return _pending(found, migrations, self.created) if migrations else found


def load_pickle(content: bytes) -> Any:
    """Return what a pickle from 0.1.0 holds, with each of our objects in it migrated."""
    for module in pkgutil.iter_modules(__path__):
        import_module(f"{__name__}.{module.name}")
    unpickler = _Unpickler(io.BytesIO(content))
    unpickler.created = []
    try:
        loaded = unpickler.load()
    except (UsageError, ImportError, AttributeError):
        raise
    except Exception as error:  # damage can make pickle raise nearly anything
        raise UsageError(f"the file is damaged, or is no saved agent ({error!r})") from error
    for stateless in unpickler.created:
        if hasattr(type(stateless), "is_pending"):
            stateless.__setstate__({})
    cloudpickle.dumps(loaded)  # fails on any `Old` that is left
    if not (unpickler.created or is_agent(loaded)):
        raise UsageError(f"it holds a {type(loaded).__name__}, not an agent")
    return loaded
