"""A register of floats as a Numba type with arithmetic operators. LLVM maps it to AVX-512, AVX2 or NEON."""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from farse_runtime.compiled.host import LANES

Vector: TypeAlias = Any
Emitter: TypeAlias = Callable[..., Any]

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


def element(context: Any, builder: Any, kind: Any, array: Any, indices: list[Any], span: Any = 1) -> Any:
    """A pointer into an array. With Numba's bounds checks on, `span` elements from there must exist."""
    view = context.make_array(kind)(context, builder, array)
    checked = bool(context.enable_boundscheck)
    if checked:
        word = indices[-1].type
        end = builder.add(indices[-1], word(span) if isinstance(span, int) else span)
        last = [*indices[:-1], builder.sub(end, word(1))]
        cgutils.get_item_pointer(context, builder, kind, view, last, boundscheck=True)
    return cgutils.get_item_pointer(context, builder, kind, view, indices, boundscheck=checked)


def emit_prefetch(builder: Any, pointer: Any) -> None:
    kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _INT, _INT, _INT])
    function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    reading, keep, data = _INT(0), _INT(3), _INT(1)
    builder.call(function, [builder.bitcast(pointer, cgutils.voidptr_t), reading, keep, data])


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
def prefetch(typing: Any, matrix: Any, row: Any, column: Any) -> Any:
    """Start loading the cache line that holds `matrix[row, column]`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        emit_prefetch(builder, _vector_at(context, builder, signature, values))

    return types.void(matrix, types.intp, types.intp), emit


def scale_by_power(vector: Vector, exponent: Vector) -> Vector:
    """`vector * 2**n`, where the low bits of `exponent` hold the integer n."""
    raise TypeError("only compiled code has vectors")


def _define(operation: Any, emit: Emitter) -> None:
    """Give vectors a binary operation. Either side may be a number, which fills every lane."""

    def result(left: Any, right: Any) -> Any:
        return _VECTOR if _VECTOR in (left, right) else None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        operands = [
            value if kind == _VECTOR else broadcast(builder, context.cast(builder, value, kind, types.float32))
            for kind, value in zip(signature.args, values, strict=True)
        ]
        return emit(builder, *operands)

    type_callable(operation)(lambda context: result)
    for sides in (_VectorType, _VectorType), (_VectorType, types.Number), (types.Number, _VectorType):
        lower_builtin(operation, *sides)(lower)


def _scale_by_power(builder: Any, vector: Any, exponent: Any) -> Any:
    shifted = builder.shl(builder.bitcast(exponent, _INTS), _INTS([23] * LANES))
    return builder.bitcast(builder.add(builder.bitcast(vector, _INTS), shifted), FLOATS)


# "contract" lets a product and a sum fuse into one instruction, and allows no other reordering.
_define(operator.add, lambda builder, a, b: builder.fadd(a, b, flags=["contract"]))
_define(operator.sub, lambda builder, a, b: builder.fsub(a, b, flags=["contract"]))
_define(operator.mul, lambda builder, a, b: builder.fmul(a, b, flags=["contract"]))
_define(operator.truediv, lambda builder, a, b: builder.fdiv(a, b))
_define(max, lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
_define(min, lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))
_define(scale_by_power, _scale_by_power)
