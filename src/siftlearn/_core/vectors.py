"""Vectors of sixteen numbers for kernels. LLVM fits them to whatever registers the CPU has.

Positions count the cells of a C-ordered array of any shape, and are not checked.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import models, overload, register_model

from siftlearn._core.jit import intrinsic

LANES = 16

_INDEX = ir.IntType(32)


class _Vector(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Vector({dtype})")


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: _Vector) -> None:
        cell = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(cell, LANES))


def padded(count: int) -> int:
    """Round `count` up to whole vectors."""
    return -(-count // LANES) * LANES


def _address(context: Any, builder: Any, kind: Any, array: Any, position: Any) -> Any:
    return builder.gep(context.make_array(kind)(context, builder, array).data, [position])


def _read(context: Any, builder: Any, kind: Any, array: Any, position: Any) -> Any:
    vector = context.get_value_type(_Vector(kind.dtype))
    address = _address(context, builder, kind, array, position)
    return builder.load(builder.bitcast(address, vector.as_pointer()), align=1)


def _write(context: Any, builder: Any, kind: Any, array: Any, position: Any, *given: Any) -> None:
    dtype, value = given
    vector = context.get_value_type(_Vector(kind.dtype))
    if dtype in types.integer_domain:
        value = (builder.sitofp if dtype in types.signed_domain else builder.uitofp)(value, vector)
    elif dtype != kind.dtype:
        value = (builder.fpext if dtype == types.float32 else builder.fptrunc)(value, vector)
    address = _address(context, builder, kind, array, position)
    builder.store(value, builder.bitcast(address, vector.as_pointer()), align=1)


def _shuffled(builder: Any, first: Any, second: Any, picks: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(_INDEX, LANES), picks))


@intrinsic
def load(_: Any, array: Any, position: Any) -> Any:
    """Return the sixteen cells of `array` from `position` on."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return _read(context, builder, array, *args)

    return _Vector(array.dtype)(array, types.intp), emit


@intrinsic
def store(_: Any, array: Any, position: Any, vector: Any) -> Any:
    """Write `vector` into a float `array` from `position` on."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        _write(context, builder, array, args[0], args[1], vector.dtype, args[2])

    return types.none(array, types.intp, vector), emit


@intrinsic
def prefetch(_: Any, array: Any, position: Any) -> Any:
    """Start to bring a cell into the cache. A position outside the array does no harm."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        address = builder.bitcast(_address(context, builder, array, *args), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [address.type, _INDEX, _INDEX, _INDEX])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, _INDEX(0), _INDEX(3), _INDEX(1)])

    return types.none(array, types.intp), emit


@intrinsic
def repeat(_: Any, number: Any, like: Any) -> Any:
    """Return `number` in every lane, in the dtype of the array `like`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        blank = ir.Constant(context.get_value_type(signature.return_type), ir.Undefined)
        first = builder.insert_element(blank, args[0], _INDEX(0))
        return _shuffled(builder, first, blank, [0] * LANES)

    return _Vector(like.dtype)(like.dtype, like), emit


@intrinsic
def widen(_: Any, vector: Any) -> Any:
    """Return a vector of floats as float64."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.fpext(args[0], context.get_value_type(signature.return_type))

    return _Vector(types.float64)(vector), emit


@intrinsic
def transpose(_: Any, array: Any, starts: Any, shift: Any, block: Any) -> Any:
    """Set `block[j, i]` to cell `starts[i] + shift + j` of `array`, for i and j below sixteen."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        runs, half, index = [], LANES // 2, args[2].type
        for lane in range(LANES):
            start = builder.load(_address(context, builder, starts, args[1], index(lane)))
            runs.append(_read(context, builder, array, args[0], builder.add(start, args[2])))
        riffle = [cell + side for cell in range(LANES) for side in (0, LANES)]
        # Four perfect shuffles of 256 cells swap the two halves of each cell's 8-bit position.
        for _ in range(4):
            runs = [
                _shuffled(builder, runs[lane], runs[lane + half], picks)
                for lane in range(half)
                for picks in (riffle[:LANES], riffle[LANES:])
            ]
        for lane, run in enumerate(runs):
            _write(context, builder, block, args[3], index(lane * LANES), array.dtype, run)

    return types.none(array, starts, types.intp, block), emit


def _define(operation: Callable[..., Any], instruction: str) -> None:
    @intrinsic
    def apply(_: Any, first: Any, second: Any) -> Any:
        def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
            return getattr(builder, instruction)(*args)

        return first(first, first), emit

    @overload(operation)
    def _(first: Any, second: Any) -> Any:
        def call(first: Any, second: Any) -> Any:
            return apply(first, second)

        return call if isinstance(first, _Vector) and first == second else None


_define(operator.add, "fadd")
_define(operator.mul, "fmul")
