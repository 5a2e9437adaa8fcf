"""Digests of agents and envs that are alike in every process, as their pickles are not.

A `configuration` covers options, data and state: different ones are different things. A `key` adds
the code behind it: of the keys of one configuration, the latest replaces the others.
"""

from __future__ import annotations

import copyreg
import hashlib
import numbers
import sys
import types
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import gymnasium as gym
import numpy as np

from nsenv.benchmark.run.snapshots import Snapshot, is_users
from nsenv.benchmark.seeds import FIRST_VALIDATION_SEED
from nsenv.benchmark.store.sources import has_source_file, source_digests
from nsenv.benchmark.task_wrappers import task_wrappers
from nsenv.envs.single import DriftEnv
from nsenv.jit import Struct
from nsenv.jit.portable import Portable, lasting_state
from nsenv.jit.sources import OWN_PACKAGES
from nsenv.wrappers import VariationBudget
from nsenv.wrappers.layers import layers

_PLAIN = (type(None), bool, int, float, complex, str, type(...))
_SAMPLED_ROUNDS = 8
_LIBRARIES = ("gymnasium", "numba", "numpy", "pandas", "scipy", "sklearn", "torch")


def agent_identity(agent: object) -> tuple[str, str]:
    """Return an agent's configuration and key."""
    configuration, modules = _walk(agent)
    packages = sorted({name.partition(".")[0] for name in modules} | {"nsenv"})
    versions = [str(getattr(sys.modules.get(name), "__version__", "")) for name in packages]
    return configuration, fingerprint((configuration, source_digests(modules), versions))


def is_self_contained(agent: object) -> bool:
    """Say whether an agent is only of code that reads no file or setting while it plays."""
    packages = {name.partition(".")[0] for name in _walk(agent)[1]}
    return packages <= {*OWN_PACKAGES, *_LIBRARIES, *sys.stdlib_module_names}


def env_identity(env: Any) -> tuple[str, str]:
    """Return an env's configuration and key, whatever episode it happens to be in."""
    base = env.unwrapped
    wrappers = [(type(layer), _wrapper_state(layer)) for layer in task_wrappers(env)]
    own = None if type(base) is DriftEnv and "step" not in vars(base) else base.__getstate__()
    configuration, modules = _walk((type(base), own, base.config, wrappers), (base, *layers(env)))
    return configuration, fingerprint((configuration, source_digests(modules), _behavior(env)))


def _wrapper_state(layer: Any) -> Any:
    if type(layer) is VariationBudget:
        return layer.budget
    return {name: part for name, part in vars(layer).items() if name != "_cached_spec"}


def _behavior(env: Any) -> list[Any]:
    """Sample an episode of the base env, in float32 so that another machine's last bits agree."""
    base, seen = Snapshot(env.unwrapped, "the env").restore(), []
    base.render_mode = None
    with suppress(Exception):  # play will meet the error again, and report it
        seen.append(base.reset(seed=FIRST_VALIDATION_SEED)[0])
        seen.append(base.sequence.theta)
        base.action_space.seed(0)
        for _ in range(min(_SAMPLED_ROUNDS, base.config.horizon)):
            seen += base.step(base.action_space.sample())[:2]
    return [np.array(part, np.float32) for part in seen]


def fingerprint(value: object) -> str:
    """Return a digest of a value. One with a `fingerprint()` method answers for itself."""
    return _walk(value)[0]


def _walk(value: object, skipped: tuple[object, ...] = ()) -> tuple[str, set[str]]:
    """Return a value's digest, and the modules of the classes and functions in it."""
    digest, seen = hashlib.sha256(), {id(part): (-1, part) for part in skipped}
    stack, modules = [value], set()
    while stack:
        part = stack.pop()
        if type(part) in _PLAIN:
            digest.update(f"{part!r},".encode())
        elif isinstance(part, bytes | bytearray):
            digest.update(hashlib.sha256(part).digest())
        elif type(part) is not tuple and id(part) in seen:
            digest.update(f"@{seen[id(part)][0]},".encode())
        else:
            if type(part) is not tuple:  # whether equal tuples are one object is an accident
                seen[id(part)] = len(seen), part  # kept alive, so that its id is not reused
            if isinstance(part, type | types.FunctionType):
                modules.add(str(part.__module__))
            parts = _parts(part)
            digest.update(f"{type(part).__name__}:{len(parts)},".encode())
            stack += reversed(parts)
    return digest.hexdigest()[:20], modules


def _parts(value: Any) -> list[Any]:
    """Return what defines a value, one level down."""
    kind = type(value)
    if kind in (list, tuple):
        return list(value)
    if kind in (dict, types.MappingProxyType):
        return list(value.items())
    if kind in (set, frozenset):
        return sorted(map(fingerprint, value))
    if kind is np.ndarray and not value.dtype.hasobject:
        content = hashlib.sha256(np.ascontiguousarray(value).reshape(-1).view(np.uint8).data)
        return [str(value.dtype), value.shape, content.hexdigest()]
    if isinstance(value, gym.Space):  # without the generator, which only `sample` uses
        return [kind, {name: part for name, part in vars(value).items() if name != "_np_random"}]
    if isinstance(value, type | types.FunctionType):
        return _definition(value)
    if kind is types.CodeType:
        return [value.co_code, value.co_consts, value.co_names]
    if isinstance(value, types.ModuleType):
        return [value.__name__]
    if isinstance(value, Struct):
        return [kind, *_struct_fields(value)]
    if callable(getattr(kind, "fingerprint", None)):
        return [kind, value.fingerprint()]
    if kind.__module__.startswith(("numba.", "functools", "jax")) and hasattr(value, "__wrapped__"):
        return [kind, value.__wrapped__]  # without its cache
    if hasattr(kind, "detach") and hasattr(kind, "numpy"):  # a tensor's pickle holds addresses
        return [str(value.dtype), value.detach().cpu().double().numpy()]
    return [kind, lasting_state(value)] if isinstance(value, Portable) else _reduced(value)


def _struct_fields(struct: Struct) -> Iterator[tuple[str, Any]]:
    """Yield what use leaves alone: kernels write to scratch arrays, and turn a 0 into 0.0."""
    fields = {name: getattr(struct, name, None) for name in struct._members} | lasting_state(struct)
    for name, field in sorted(fields.items(), key=lambda item: item[0]):
        if not getattr(struct._members.get(name), "mutable", False):
            yield name, float(field) if isinstance(field, numbers.Real) else field


def _definition(value: Any) -> list[Any]:
    """Name a class or function. One that no file defines under its name is known by its code."""
    name, module = value.__qualname__, str(value.__module__)
    is_script = is_users(sys.modules.get(module)) and not has_source_file(module)
    is_nameless = is_script or "<" in name
    if isinstance(value, type):
        members = vars(value).items() if is_nameless else ()
        kinds = (types.FunctionType, *_PLAIN)
        kept = [item for item in members if type(item[1]) in kinds and item[0] != "__firstlineno__"]
        return [module, name, value.__bases__, sorted(kept, key=lambda item: item[0])]
    cells = [cell.cell_contents for cell in value.__closure__ or () if cell != types.CellType()]
    own = [value.__code__, value.__defaults__, value.__kwdefaults__] if is_nameless else []
    return [module, name, cells, *own]


def _reduced(value: Any) -> list[Any]:
    kind = type(value)
    try:
        reducer: Any = copyreg.dispatch_table.get(kind)
        reduced = reducer(value) if reducer else value.__reduce_ex__(4)
    except (TypeError, NotImplementedError, RuntimeError):
        return [kind]  # if its state matters, the episode that is played again will show it
    if isinstance(reduced, str):
        return [kind, reduced, getattr(value, "__module__", None)]
    return [list(part) if isinstance(part, Iterator) else part for part in reduced]
