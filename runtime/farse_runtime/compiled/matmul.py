"""The matrix product: chosen rows of a matrix times packed weights, added to chosen rows of another."""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from farse_runtime.compiled.arrays import Floats4, Indices, Matrix, element
from farse_runtime.compiled.host import LANES, PANEL, TILE_ROWS, TILE_VECTORS, padded
from farse_runtime.compiled.jit import helper, inlined
from farse_runtime.compiled.memory import aligned_zeros
from farse_runtime.compiled.simd import FLOATS, broadcast, load_halves

_WORD = ir.IntType(64)


def pack(matrices: list[Matrix], bias: Matrix | None = None, scale: float = 1.0) -> Floats4:
    """Matrices `[depth, columns]` in the order that tiles read them: `[matrix, panel, 1 + depth, PANEL]`.

    A panel's first line is the bias `[1, columns]`, from which its sums start. The sums are multiplied by
    `scale`. Float16 matrices keep their bits, two in a float's place, and a last line holds their scale.
    """
    (depth, columns), dtype = matrices[0].shape, matrices[0].dtype.type
    half = matrices[0].itemsize == 2
    shape = len(matrices), padded(columns, TILE_VECTORS) // PANEL, 1 + depth + half, PANEL
    packed, folded = aligned_zeros(shape, dtype, dense=True), 1.0 if half else scale
    for panels, matrix in zip(packed, matrices, strict=True):
        np.multiply(_in_panels(matrix), folded, out=panels[:, 1 : 1 + depth])
    if bias is not None:
        packed[:, :, :1] = _in_panels(bias) * folded
    floats = packed.view(np.float32)
    if half:
        floats[:, :, -1, 0] = scale
    return floats


def _in_panels(matrix: Matrix) -> Matrix:
    missing = -matrix.shape[1] % PANEL
    whole = np.pad(matrix, ((0, 0), (0, missing))) if missing else matrix
    return whole.reshape(len(matrix), -1, PANEL).swapaxes(0, 1)


@inlined
def multiply_add(
    out: Matrix, out_rows: Indices, a: Matrix, a_rows: Indices, weights: Floats4, matrix: int, backwards: bool
) -> None:
    """`out[out_rows[i]] += a[a_rows[i]] @ weights[matrix] + bias` for each i. Rows may repeat.

    A row's result is the same to the last bit, whichever rows share its tile. Going through the weights
    `backwards` on every other call starts with the part that is still in the cache.
    """
    for turn in range(weights.shape[1]):
        panel = weights.shape[1] - 1 - turn if backwards else turn
        if weights.shape[3] == PANEL:
            for first in range(0, len(a_rows), TILE_ROWS):
                _tile(out, out_rows, a, a_rows, weights, matrix, panel, first, len(a_rows) - first, False)
        else:
            _half_panel(out, out_rows, a, a_rows, weights, matrix, panel)


@helper
def _half_panel(
    out: Matrix, out_rows: Indices, a: Matrix, a_rows: Indices, weights: Floats4, matrix: int, panel: int
) -> None:
    """Compiled once, where the float32 tiles are compiled into each caller."""
    for first in range(0, len(a_rows), TILE_ROWS):
        _tile(out, out_rows, a, a_rows, weights, matrix, panel, first, len(a_rows) - first, True)


@intrinsic(prefer_literal=True)
def _tile(
    typing: Any,
    out: Any,
    out_rows: Any,
    a: Any,
    a_rows: Any,
    weights: Any,
    matrix: Any,
    panel: Any,
    first: Any,
    remaining: Any,
    half: Any,
) -> Any:
    """One panel of columns for up to TILE_ROWS rows, with separate code for each row count."""
    halves = half.literal_value
    line_floats = PANEL // 2 if halves else PANEL

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        matrix, panel, first, remaining = values[5:9]
        packed = context.make_array(signature.args[4])(context, builder, values[4])
        depth = builder.sub(builder.extract_value(packed.shape, 2), _WORD(1 + halves))
        pointer = locator(context, builder, signature, values)

        def row(argument: int, index: int, column: Any, span: Any) -> Any:
            chosen = builder.load(pointer(argument + 1, [builder.add(first, _WORD(index))]))
            return pointer(argument, [builder.zext(chosen, _WORD), column], span)

        def tile(count: int) -> None:
            inputs = [row(2, index, _WORD(0), depth) for index in range(count)]
            targets = [row(0, index, builder.mul(panel, _WORD(PANEL)), PANEL) for index in range(count)]
            lines = pointer(4, [matrix, panel, _WORD(0), _WORD(0)], line_floats)

            def line_after(index: Any) -> Any:
                return builder.gep(lines, [builder.mul(builder.add(index, _WORD(1)), _WORD(line_floats))])

            def operands(index: Any) -> tuple[list[Any], Any]:
                return [builder.gep(each, [index]) for each in inputs], line_after(index)

            bias = [_read(builder, lines, index, halves) for index in range(TILE_VECTORS)]
            sums = sum_products(builder, bias, count, depth, operands, halves)
            if halves:
                scale = broadcast(builder, builder.load(line_after(depth)))
                sums = [[builder.fmul(total, scale) for total in totals] for totals in sums]
            for target, totals in zip(targets, sums, strict=True):
                add_to(builder, target, totals)

        for_each_row_count(builder, remaining, tile)

    return types.void(out, out_rows, a, a_rows, weights, *[types.intp] * 4, half), emit


def locator(context: Any, builder: Any, signature: Any, values: Any) -> Callable[..., Any]:
    """Gives pointers into an intrinsic's arrays, from an argument's number, indices and a span."""
    return lambda argument, *place: element(
        context, builder, signature.args[argument], values[argument], *place
    )


def for_each_row_count(builder: Any, remaining: Any, tile: Callable[[int], None]) -> None:
    """Emit a tile for each number of rows, and a jump to the largest that `remaining` fills."""
    full, done = builder.append_basic_block(), builder.append_basic_block()
    switch = builder.switch(remaining, full)
    for count in range(1, TILE_ROWS + 1):
        block = full if count == TILE_ROWS else builder.append_basic_block()
        switch.add_case(_WORD(count), block)
        builder.position_at_end(block)
        tile(count)
        builder.branch(done)
    builder.position_at_end(done)


def _vector(builder: Any, pointer: Any, index: int) -> Any:
    return builder.bitcast(builder.gep(pointer, [_WORD(index * LANES)]), FLOATS.as_pointer())


def _read(builder: Any, line: Any, index: int, halves: bool) -> Any:
    if halves:
        return load_halves(builder, builder.gep(line, [_WORD(index * LANES // 2)]))
    return builder.load(_vector(builder, line, index), align=4)


def sum_products(
    builder: Any,
    start: list[Any],
    rows: int,
    depth: Any,
    operands: Callable[[Any], tuple[list[Any], Any]],
    halves: bool = False,
) -> list[list[Any]]:
    """Sums in registers, `[row][vector]`. Each turn gives pointers to a scalar a row, and to a line."""
    sums = [[cgutils.alloca_once_value(builder, each) for each in start] for _ in range(rows)]
    with cgutils.for_range(builder, depth) as loop:
        pointers, line = operands(loop.index)
        scalars = [broadcast(builder, builder.load(each)) for each in pointers]
        for index in range(TILE_VECTORS):
            weight = _read(builder, line, index, halves)
            for scalar, totals in zip(scalars, sums, strict=True):
                product = builder.fmul(scalar, weight, flags=["contract"])
                total = builder.fadd(builder.load(totals[index]), product, flags=["contract"])
                builder.store(total, totals[index])
    return [[builder.load(total) for total in totals] for totals in sums]


def add_to(builder: Any, row: Any, totals: list[Any]) -> None:
    for index, total in enumerate(totals):
        target = _vector(builder, row, index)
        builder.store(builder.fadd(builder.load(target, align=4), total), target, align=4)
