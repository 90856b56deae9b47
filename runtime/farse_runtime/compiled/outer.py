"""The product that gives a matrix's gradient: a sum of outer products of chosen rows."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from farse_runtime.compiled.arrays import Indices, Matrix
from farse_runtime.compiled.host import PANEL, TILE_ROWS, TILE_VECTORS
from farse_runtime.compiled.jit import inlined
from farse_runtime.compiled.matmul import add_to, for_each_row_count, locator, sum_products
from farse_runtime.compiled.simd import FLOATS

_WORD = ir.IntType(64)


@inlined
def outer_add(out: Matrix, a: Matrix, a_rows: Indices, b: Matrix, b_rows: Indices) -> None:
    """`out += a[a_rows, :len(out)].T @ b[b_rows]`, where `out` is a whole number of panels wide."""
    for column in range(0, out.shape[1], PANEL):
        for first in range(0, len(out), TILE_ROWS):
            _tile(out, a, a_rows, b, b_rows, first, column, len(out) - first, len(a_rows))


@intrinsic
def _tile(
    typing: Any,
    out: Any,
    a: Any,
    a_rows: Any,
    b: Any,
    b_rows: Any,
    first: Any,
    column: Any,
    remaining: Any,
    depth: Any,
) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        first, column, remaining, depth = values[5:]
        pointer = locator(context, builder, signature, values)

        def chosen(argument: int, index: Any, start: Any, span: int) -> Any:
            row = builder.zext(builder.load(pointer(argument + 1, [index])), _WORD)
            return pointer(argument, [row, start], span)

        def tile(count: int) -> None:
            def operands(index: Any) -> tuple[list[Any], Any]:
                scalars = chosen(1, index, first, count)
                return [builder.gep(scalars, [_WORD(row)]) for row in range(count)], chosen(
                    3, index, column, PANEL
                )

            sums = sum_products(builder, [FLOATS(None)] * TILE_VECTORS, count, depth, operands)
            for row, totals in enumerate(sums):
                add_to(builder, pointer(0, [builder.add(first, _WORD(row)), column], PANEL), totals)

        for_each_row_count(builder, remaining, tile)

    return types.void(out, a, a_rows, b, b_rows, *[types.intp] * 4), emit
