"""A register of floats as a Numba type with arithmetic operators. LLVM maps it to AVX-512, AVX2 or NEON."""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from farse_runtime.compiled.arrays import element
from farse_runtime.compiled.host import LANES, WIDENS_HALVES

Vector: TypeAlias = Any
Emitter: TypeAlias = Callable[..., Any]

# Adding this rounds a float to an integer, and leaves that in the low bits with float32's exponent bias.
ROUNDER = 1.5 * 2**23 + 127
MAX_EXPONENT = 30

FLOATS = ir.VectorType(ir.FloatType(), LANES)
_INT = ir.IntType(32)
_INTS = ir.VectorType(_INT, LANES)


class _VectorType(types.Type):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__(f"float32x{LANES}")


_VECTOR = _VectorType()


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, FLOATS)


def broadcast(builder: Any, scalar: Any) -> Any:
    first = builder.insert_element(FLOATS(ir.Undefined), scalar, _INT(0))
    return builder.shuffle_vector(first, first, _INTS(None))


def load_halves(builder: Any, pointer: Any) -> Any:
    """A vector from as many float16 numbers, all of them finite."""
    bits = builder.load(builder.bitcast(pointer, ir.VectorType(ir.IntType(16), LANES).as_pointer()), align=2)
    if WIDENS_HALVES:
        return builder.fpext(builder.bitcast(bits, ir.VectorType(ir.HalfType(), LANES)), FLOATS)
    # With no instruction for it, LLVM would call a library that the process may lack. So move the sign,
    # exponent and fraction to their places, and make up for the exponent's smaller bias.
    moved = builder.shl(builder.sext(bits, _INTS), _INTS([13] * LANES))
    kept = builder.and_(moved, _INTS([~0x70000000] * LANES))
    return builder.fmul(builder.bitcast(kept, FLOATS), FLOATS([2.0**112] * LANES))


def _vector_at(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    pointer = element(context, builder, signature.args[0], values[0], list(values[1:3]), LANES)
    return builder.bitcast(pointer, FLOATS.as_pointer())


@intrinsic
def load(typing: Any, matrix: Any, row: Any, column: Any) -> Any:
    """`matrix[row, column : column + LANES]`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_vector_at(context, builder, signature, values), align=4)

    return _VECTOR(matrix, types.intp, types.intp), emit


@intrinsic
def store(typing: Any, matrix: Any, row: Any, column: Any, vector: Any) -> Any:
    """`matrix[row, column : column + LANES] = vector`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[3], _vector_at(context, builder, signature, values), align=4)

    return types.void(matrix, types.intp, types.intp, _VECTOR), emit


@intrinsic
def take(typing: Any, matrix: Any, row: Any, column: Any) -> Any:
    """`load`, leaving zeros behind."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointer = _vector_at(context, builder, signature, values)
        vector = builder.load(pointer, align=4)
        builder.store(FLOATS(None), pointer, align=4)
        return vector

    return _VECTOR(matrix, types.intp, types.intp), emit


@intrinsic
def prefetch(typing: Any, matrix: Any, row: Any, column: Any) -> Any:
    """Start loading the cache line that holds `matrix[row, column]`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _INT, _INT, _INT])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        pointer = builder.bitcast(_vector_at(context, builder, signature, values), cgutils.voidptr_t)
        reading, keep, data = _INT(0), _INT(3), _INT(1)
        builder.call(function, [pointer, reading, keep, data])

    return types.void(matrix, types.intp, types.intp), emit


@intrinsic
def power_of_two(typing: Any, rounded: Any) -> Any:
    """2**n from `n + ROUNDER`, with n limited to ±MAX_EXPONENT. It takes integer operations only."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        bits = builder.bitcast(values[0], _INTS)
        for keep, exponent in (">", -MAX_EXPONENT), ("<", MAX_EXPONENT):
            limit = _INTS([int(np.float32(exponent + ROUNDER).view(np.int32))] * LANES)
            bits = builder.select(builder.icmp_signed(keep, bits, limit), bits, limit)
        return builder.bitcast(builder.shl(bits, _INTS([23] * LANES)), FLOATS)

    return _VECTOR(_VECTOR), emit


def _define(operation: Any, emit: Emitter) -> None:
    """Give vectors a binary operation. Either side may be a number, which fills every lane."""

    def result(left: Any, right: Any) -> Any:
        return _VECTOR if _VECTOR in (left, right) else None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        operands = [
            value
            if kind == _VECTOR
            else broadcast(builder, context.cast(builder, value, kind, types.float32))
            for kind, value in zip(signature.args, values, strict=True)
        ]
        return emit(builder, *operands)

    type_callable(operation)(lambda context: result)
    for sides in (_VectorType, _VectorType), (_VectorType, types.Number), (types.Number, _VectorType):
        lower_builtin(operation, *sides)(lower)


# "contract" lets a product and a sum fuse into one instruction, and allows no other reordering.
_define(operator.add, lambda builder, a, b: builder.fadd(a, b, flags=["contract"]))
_define(operator.sub, lambda builder, a, b: builder.fsub(a, b, flags=["contract"]))
_define(operator.mul, lambda builder, a, b: builder.fmul(a, b, flags=["contract"]))
_define(operator.truediv, lambda builder, a, b: builder.fdiv(a, b))
_define(max, lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
