"""The LSTM cell in explicit vectors. Packets, single events and training all call it."""

import math

import numpy as np

from farse_runtime.compiled.arrays import Indices, Matrix
from farse_runtime.compiled.exponential import denominator
from farse_runtime.compiled.host import LANES, padded
from farse_runtime.compiled.jit import inlined
from farse_runtime.compiled.matmul import pack
from farse_runtime.compiled.simd import Vector, load, store, take
from farse_runtime.farsecnn.records import FLOOR, NOWHERE, Weights

# A cell's weights come multiplied by this, so that a gate's sum is already the power of two to take.
GATE_SCALE = -math.log2(math.e)


def widen(matrix: Matrix) -> Matrix:
    """`[rows, 4·width]` with each gate padded to whole vectors."""
    width = matrix.shape[1] // 4
    if width == padded(width):
        return matrix
    gates = np.zeros((len(matrix), 4, padded(width)), matrix.dtype)
    gates[:, :, :width] = matrix.reshape(len(matrix), 4, width)
    return gates.reshape(len(matrix), -1)


def pack_cell(taps: list[Matrix], recurrent: Matrix, bias: Matrix) -> Weights:
    """From fused matrices as the graphs hold them, with gate g doubled."""
    return Weights(
        inputs=pack(list(map(widen, taps)), scale=GATE_SCALE),
        recurrent=pack([widen(recurrent)], widen(bias), GATE_SCALE),
    )


@inlined
def update_cells(
    gates: Matrix,
    steps: Indices,
    state: Matrix,
    old: Indices,
    new: Indices,
    out: Matrix,
    step_output: Indices,
    keep: bool,
) -> None:
    """c = σ(f)·c + σ(i)·tanh(g) and h = σ(o)·tanh(c), from the rows `old` of `state` to its rows `new`.

    With D = 1 + exp(-x), σ(x) is 1 / D and tanh(x / 2) is (2 - D) / D, so a product of the two takes one
    division. Two short loops keep more cells in flight than one long one. They have stores to spare, so they
    leave the gates zero for the next plan, or with `keep` holding each D for a backward pass.
    """
    width = state.shape[1] // 2
    for index in range(len(steps)):
        step, before, after = steps[index], old[index], new[index]
        for unit in range(0, width, LANES):
            i = _gate(gates, step, unit, keep)
            f = _gate(gates, step, width + unit, keep)
            g = _gate(gates, step, 2 * width + unit, keep)
            c = load(state, before, width + unit)
            store(state, after, width + unit, c / f + (2 - g) / (i * g) + FLOOR)
    for index in range(len(steps)):
        step, after = steps[index], new[index]
        output = step_output[step]
        for unit in range(0, width, LANES):
            o = _gate(gates, step, 3 * width + unit, keep)
            c = denominator(load(state, after, width + unit) * (2 * GATE_SCALE))
            h = (2 - c) / (o * c)
            store(state, after, unit, h)
            if output != NOWHERE:
                store(out, output, unit, h)


@inlined
def _gate(gates: Matrix, step: int, column: int, keep: bool) -> Vector:
    gate = denominator(take(gates, step, column))
    if keep:
        store(gates, step, column, gate)
    return gate
