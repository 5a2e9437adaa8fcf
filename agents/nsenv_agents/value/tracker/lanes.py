"""A number for each hypothesis, which kernels treat as one value in vector registers.

Lanes take + − * / with other lanes, with a number, or with an array of `COUNT` numbers. Loops over
so few would spend most of their time on counting. In Python, NumPy does the same arithmetic.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import partial
from itertools import product
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from nsenv.options import Array

COUNT = 8
Lanes = Array


def lanes(value: Lanes | float) -> Lanes:
    return np.full(COUNT, value)


def place(row: Array) -> Lanes:
    """Return a row as lanes that can be written to. A kernel may return those, but no array."""
    return row


def store(target: Array, value: Lanes | float) -> None:
    target[:] = value


def add(target: Array, value: Lanes | float) -> None:
    target += value


def dot(left: Lanes, right: Lanes) -> float:
    return float(left @ right)


class _Lanes(types.Type):  # type: ignore[misc]
    pass


class _Place(_Lanes):
    pass


_LANES, _PLACE = _Lanes("lanes"), _Place("place of lanes")
_VECTOR, _INDEX = ir.VectorType(ir.DoubleType(), COUNT), ir.IntType(32)
register_model(_Lanes)(partial(models.PrimitiveModel, be_type=_VECTOR))
register_model(_Place)(partial(models.PrimitiveModel, be_type=_VECTOR.as_pointer()))


def _vector(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    if isinstance(kind, types.Number):
        number = context.cast(builder, value, kind, types.float64)
        first = builder.insert_element(_VECTOR(None), number, _INDEX(0))
        return builder.shuffle_vector(first, first, ir.VectorType(_INDEX, COUNT)(None))
    if isinstance(kind, types.Array):
        data = context.make_array(kind)(context, builder, value).data
        value = builder.bitcast(data, _VECTOR.as_pointer())
    return value if kind == _LANES else builder.load(value, align=8)


def _write(builder: Any, loaded: Any, value: Any, adds: bool) -> None:
    builder.store(builder.fadd(loaded, value) if adds else value, loaded.operands[0], align=8)


def _dot(builder: Any, left: Any, right: Any) -> Any:
    products = builder.fmul(left, right)
    terms = [builder.extract_element(products, _INDEX(k)) for k in range(COUNT)]
    while len(terms) > 1:  # as a tree, so that the additions need not wait for each other
        terms = [*terms[2:], builder.fadd(*terms[:2])]
    return terms[0]


def _root(builder: Any, value: Any) -> Any:
    kind, name = ir.FunctionType(_VECTOR, [_VECTOR]), f"llvm.sqrt.v{COUNT}f64"
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), [value])


def _pick(builder: Any, left: Any, right: Any, order: str) -> Any:
    return builder.select(builder.fcmp_ordered(order, left, right), left, right)


def _define(function: Any, result: Any, emit: Callable[..., Any], *accepted: Any) -> None:
    """Let kernels call `function` on these types of arguments, which `emit` gets as vectors."""

    def typer(left: Any, right: Any = None) -> Any:
        given = (left,) if right is None else (left, right)
        return result if any(all(map(isinstance, given, kinds)) for kinds in accepted) else None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return emit(builder, *map(partial(_vector, context, builder), signature.args, values))

    type_callable(function)(lambda context: typer)
    for kinds in accepted:
        lower_builtin(function, *kinds)(lower)


_ANY = _Lanes, types.Array, types.Number
_WITH_LANES = [kinds for kinds in product(_ANY, _ANY) if _Lanes in kinds]
_WRITES = list(product((_Place, types.Array), _ANY))
_define(operator.add, _LANES, ir.IRBuilder.fadd, *_WITH_LANES)
_define(operator.sub, _LANES, ir.IRBuilder.fsub, *_WITH_LANES)
_define(operator.mul, _LANES, ir.IRBuilder.fmul, *_WITH_LANES)
_define(operator.truediv, _LANES, ir.IRBuilder.fdiv, *_WITH_LANES)
_define(operator.neg, _LANES, ir.IRBuilder.fneg, (_Lanes,))
_define(np.maximum, _LANES, partial(_pick, order=">"), *_WITH_LANES)
_define(np.minimum, _LANES, partial(_pick, order="<"), *_WITH_LANES)
_define(np.sqrt, _LANES, _root, (_Lanes,))
_define(lanes, _LANES, lambda builder, value: value, *zip(_ANY))
_define(place, _PLACE, lambda builder, loaded: loaded.operands[0], (types.Array,))
_define(store, types.void, partial(_write, adds=False), *_WRITES)
_define(add, types.void, partial(_write, adds=True), *_WRITES)
_define(dot, types.float64, _dot, *product(_ANY, _ANY))
