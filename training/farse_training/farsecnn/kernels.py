"""A convolution's forward and backward passes over a tape, on a CPU."""

from farse_runtime.compiled.arrays import Floats3, Indices, Matrix
from farse_runtime.compiled.exponential import denominator
from farse_runtime.compiled.host import LANES
from farse_runtime.compiled.jit import helper, inlined, kernel
from farse_runtime.compiled.matmul import multiply_add
from farse_runtime.compiled.outer import outer_add
from farse_runtime.compiled.records import Record
from farse_runtime.compiled.simd import Vector, load, store
from farse_runtime.farsecnn.cell import GATE_SCALE, update_cells
from farse_runtime.farsecnn.records import NOWHERE, Weights
from farse_training.farsecnn.tape import LINKS, ROW, WAVE, Tape

# Adding and taking away this rounds a vanishing gradient to zero, before it becomes a slow denormal number.
_TINY = 1e-13


class Pass(Record):
    """The values of a forward pass. Widths are padded to whole vectors."""

    tape: Tape
    rows: Indices  # 0, 1, 2, ...
    x: Matrix
    out: Matrix
    gates: Matrix  # [row]: each gate's denominator
    state: Matrix  # [row]: h, then c


class Gradients(Record):
    transposed: Weights
    out: Matrix
    x: Matrix  # no rows if it is not wanted
    state: Matrix
    gates: Matrix  # [row of the block]
    link_row: Indices  # counted from the block's first row
    inputs: Floats3
    recurrent: Matrix
    bias: Matrix


@kernel
def forward(values: Pass, weights: Weights) -> None:
    tape, gates, state = values.tape, values.gates, values.state
    starts = tape.starts
    for block in range(tape.blocks):
        for tap in range(len(weights.inputs)):
            links = slice(starts[block, LINKS + tap], starts[block, LINKS + tap + 1])
            multiply_add(
                gates, tape.link_row[links], values.x, tape.link_input[links], weights.inputs, tap, False
            )
        start = starts[block, ROW]
        for wave in range(starts[block, WAVE], starts[block + 1, WAVE]):
            end = tape.wave_end[wave]
            rows, previous = values.rows[start:end], tape.previous[start:end]
            multiply_add(gates, rows, state, previous, weights.recurrent, 0, wave % 2 == 1)
            update_cells(gates, rows, state, previous, rows, values.out, tape.step_output, True)
            start = end


@kernel
def backward(values: Pass, d: Gradients) -> None:
    tape = values.tape
    starts = tape.starts
    for block in range(tape.blocks - 1, -1, -1):
        first, last = starts[block, ROW], starts[block + 1, ROW]
        for wave in range(starts[block + 1, WAVE] - 1, starts[block, WAVE] - 1, -1):
            start, end = tape.wave_end[wave - 1] if wave > starts[block, WAVE] else first, tape.wave_end[wave]
            _differentiate_cells(values, d, first, start, end)
            rows = values.rows[start - first : end - first]
            multiply_add(
                d.state, tape.previous[start:end], d.gates, rows, d.transposed.recurrent, 0, wave % 2 == 1
            )
        outer_add(d.recurrent, values.state, tape.previous[first:last], d.gates, values.rows[: last - first])

        for tap in range(len(d.inputs)):
            start, end = starts[block, LINKS + tap], starts[block, LINKS + tap + 1]
            inputs, rows = tape.link_input[start:end], d.link_row[: end - start]
            for link in range(end - start):
                d.link_row[link] = tape.link_row[start + link] - first
            if end > start:
                outer_add(d.inputs[tap], values.x, inputs, d.gates, rows)
                if len(d.x):
                    multiply_add(d.x, inputs, d.gates, rows, d.transposed.inputs, tap, False)


@helper
def _differentiate_cells(values: Pass, d: Gradients, first: int, start: int, end: int) -> None:
    """From the gradients of a wave's new h and c, to those of its gate sums and its old c."""
    gates, state, d_state, d_gates, d_bias = values.gates, values.state, d.state, d.gates, d.bias
    width = state.shape[1] // 2
    for row in range(start, end):
        before, output = values.tape.previous[row], values.tape.step_output[row]
        for unit in range(0, width, LANES):
            i, f = 1 / load(gates, row, unit), 1 / load(gates, row, width + unit)
            g, o = 2 / load(gates, row, 2 * width + unit) - 1, 1 / load(gates, row, 3 * width + unit)
            tanh_c = 2 / denominator(load(state, row, width + unit) * (2 * GATE_SCALE)) - 1
            dh = load(d_state, row, unit)
            if output != NOWHERE:
                dh = dh + load(d.out, output, unit)
            dh = dh + _TINY - _TINY
            dc = load(d_state, row, width + unit) + dh * o * (1 - tanh_c * tanh_c) + _TINY - _TINY
            store(d_state, before, width + unit, dc * f)
            old_c = load(state, before, width + unit) + _TINY - _TINY
            _keep(d_gates, d_bias, row - first, unit, dc * g * i * (1 - i))
            _keep(d_gates, d_bias, row - first, width + unit, dc * old_c * f * (1 - f))
            _keep(d_gates, d_bias, row - first, 2 * width + unit, dc * i * (1 - g * g))
            _keep(d_gates, d_bias, row - first, 3 * width + unit, dh * tanh_c * o * (1 - o))


@inlined
def _keep(d_gates: Matrix, d_bias: Matrix, row: int, column: int, gradient: Vector) -> None:
    store(d_gates, row, column, gradient)
    store(d_bias, 0, column, load(d_bias, 0, column) + gradient)
