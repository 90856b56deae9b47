"""The arithmetic of the native backend: the LSTM cell, linear layers, and the whole network in one call."""

import math

from farse_runtime.compiled.arrays import Indices
from farse_runtime.compiled.host import LANES
from farse_runtime.compiled.jit import helper, inlined, kernel
from farse_runtime.compiled.matmul import multiply_add
from farse_runtime.compiled.memory import acquire, release
from farse_runtime.compiled.simd import ROUNDER, Vector, load, power_of_two, store, take
from farse_runtime.engine.records import CONV, FLOOR, LINEAR, NOWHERE, Op, Program, op_at
from farse_runtime.engine.router import route
from farse_runtime.engine.weightless import carry

ALONE = WAITING = -1

# A cell's weights come multiplied by this, so that a gate's sum is already the power of two to take.
GATE_SCALE = -math.log2(math.e)
_PATIENCE = 200_000


@kernel
def run_network(program: Program, start: int, stop: int, turn: int) -> int:
    """Take a chunk through every layer, and count the results.

    Unless `turn` is ALONE, wait at each layer for the chunk before. A long wait returns WAITING, so that
    Python can yield the core and call again.
    """
    ops, turns = program.ops, program.turns
    first = op_at(ops[0])
    first.offset, first.source.count = start, stop - start
    for index in range(program.resume, len(ops)):
        if turn != ALONE and not _await_turn(program, index, turn):
            program.resume = index
            return WAITING
        op = op_at(ops[index])
        done = op.out.count = 0
        while done < op.source.count:
            done = route(op, done)
            if op.kind == CONV or op.kind == LINEAR:
                apply_weights(op)
            else:
                carry(op)
        if turn != ALONE:
            release(turns[index], 0, turn + 1)
    program.resume = 0
    return op_at(ops[len(ops) - 1]).out.count


@inlined
def _await_turn(program: Program, index: int, turn: int) -> bool:
    for _ in range(_PATIENCE):  # noqa: SIM110
        if acquire(program.turns[index], 0) == turn:
            return True
    return False


@kernel
def apply_weights(op: Op) -> None:
    plan, weights, features = op.plan, op.weights, op.source.features
    if op.kind == LINEAR:
        rows = plan.target[: plan.stop]
        op.out.features[: plan.stop] = 0
        multiply_add(op.out.features, rows, features, rows, weights.inputs, 0, False)
        return

    gates, state = plan.gates, op.memory.floats
    for tap in range(len(plan.link_count)):
        links = plan.link_count[tap]
        if links:
            steps, inputs = plan.link_step[tap, :links], plan.link_input[tap, :links]
            multiply_add(gates, steps, features, inputs, weights.inputs, tap, False)
    start = 0
    for wave in range(plan.waves):
        end = plan.wave_end[wave]
        steps, slots = plan.order[start:end], plan.order_slot[start:end]
        multiply_add(gates, steps, state, slots, weights.recurrent, 0, wave % 2 == 1)
        _update_cells(op, steps, slots)
        start = end


@helper
def _update_cells(op: Op, steps: Indices, slots: Indices) -> None:
    """c = σ(f)·c + σ(i)·tanh(g) and h = σ(o)·tanh(c).

    With D = 1 + exp(-x), σ(x) is 1 / D and tanh(x / 2) is (2 - D) / D, so a product of the two takes one
    division. Two short loops keep more cells in flight than one long one. Taking the gates leaves
    them zero for the next plan, at no cost, since these loops have stores to spare.
    """
    gates, state, out, step_output = op.plan.gates, op.memory.floats, op.out.features, op.plan.step_output
    width = state.shape[1] // 2
    for index in range(len(steps)):
        step, slot = steps[index], slots[index]
        for unit in range(0, width, LANES):
            i = _denominator(take(gates, step, unit))
            f = _denominator(take(gates, step, width + unit))
            g = _denominator(take(gates, step, 2 * width + unit))
            c = load(state, slot, width + unit)
            store(state, slot, width + unit, c / f + (2 - g) / (i * g) + FLOOR)
    for index in range(len(steps)):
        step, slot = steps[index], slots[index]
        output = step_output[step]
        for unit in range(0, width, LANES):
            o = _denominator(take(gates, step, 3 * width + unit))
            c = _denominator(load(state, slot, width + unit) * (2 * GATE_SCALE))
            h = (2 - c) / (o * c)
            store(state, slot, unit, h)
            if output != NOWHERE:
                store(out, output, unit, h)


@inlined
def _denominator(x: Vector) -> Vector:
    """1 + 2**x, to a relative error of 2e-7. Past ±30, where a gate has long saturated, it stops growing."""
    rounded = x + ROUNDER
    f = x - (rounded - ROUNDER)
    power = 1 + f * (
        0.693147004 + f * (0.240222424 + f * (0.0555073358 + f * (0.00967151299 + f * 0.00132647296)))
    )
    return 1 + power * power_of_two(rounded)
