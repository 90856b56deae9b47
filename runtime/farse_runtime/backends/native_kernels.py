"""The arithmetic of the native backend: convolutions, linear layers, and the whole network in one call."""

from farse_runtime.backends.cell import update_cells
from farse_runtime.compiled.arrays import Indices
from farse_runtime.compiled.jit import helper, inlined, kernel
from farse_runtime.compiled.matmul import multiply_add
from farse_runtime.compiled.memory import acquire, release
from farse_runtime.engine.records import CONV, LINEAR, Op, Program, op_at
from farse_runtime.engine.router import route
from farse_runtime.engine.weightless import carry

ALONE = WAITING = -1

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
            compute(op)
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
def compute(op: Op) -> None:
    plan, weights, features = op.plan, op.weights, op.source.features
    if op.kind == LINEAR:
        rows = plan.target[: plan.stop]
        op.out.features[: plan.stop] = 0
        multiply_add(op.out.features, rows, features, rows, weights.inputs, 0, False)
        return
    if op.kind != CONV:
        carry(op)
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
    plan = op.plan
    update_cells(plan.gates, steps, op.memory.floats, slots, slots, op.out.features, plan.step_output, False)
