"""Work on one row of a matrix, a vector at a time."""

from farse_runtime.compiled.arrays import Matrix
from farse_runtime.compiled.host import LANES
from farse_runtime.compiled.jit import inlined
from farse_runtime.compiled.simd import load, store, take


@inlined
def scale_row(
    target: Matrix, to: int, offset: int, source: Matrix, row: int, start: int, width: int, factor: float
) -> None:
    """`target[to, offset:][:width] = factor * source[row, start:][:width]`."""
    whole = width - width % LANES
    for column in range(0, whole, LANES):
        store(target, to, offset + column, load(source, row, start + column) * factor)
    for column in range(whole, width):
        target[to, offset + column] = factor * source[row, start + column]


@inlined
def copy_row(target: Matrix, to: int, offset: int, source: Matrix, row: int, start: int, width: int) -> None:
    scale_row(target, to, offset, source, row, start, width, 1.0)


@inlined
def add_row(
    target: Matrix, to: int, offset: int, source: Matrix, row: int, start: int, width: int, factor: float
) -> None:
    """`target[to, offset:][:width] += factor * source[row, start:][:width]`."""
    whole = width - width % LANES
    for column in range(0, whole, LANES):
        store(
            target,
            to,
            offset + column,
            load(target, to, offset + column) + load(source, row, start + column) * factor,
        )
    for column in range(whole, width):
        target[to, offset + column] += factor * source[row, start + column]


@inlined
def clear_row(matrix: Matrix, row: int) -> None:
    """The matrix is a whole number of vectors wide."""
    for column in range(0, matrix.shape[1], LANES):
        take(matrix, row, column)
