"""The arithmetic of the native backend: convolutions, linear layers, and the whole network in one call."""

from farse_runtime.compiled.arrays import Indices
from farse_runtime.compiled.jit import helper, inlined, kernel
from farse_runtime.compiled.matmul import multiply_add
from farse_runtime.compiled.memory import acquire, release
from farse_runtime.farsecnn.cell import update_cells
from farse_runtime.farsecnn.records import CONV, LINEAR, Op, Program, op_at
from farse_runtime.farsecnn.router import route
from farse_runtime.farsecnn.weightless import carry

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
    if op.kind == LINEAR:
        rows = op.plan.target[: op.plan.stop]
        op.out.features[: op.plan.stop] = 0
        multiply_add(op.out.features, rows, op.source.features, rows, op.weights.inputs, 0, False)
    elif op.kind == CONV:
        add_terms(op)
        step_waves(op, 0)
    else:
        carry(op)


@kernel
def add_terms(op: Op) -> None:
    """Add each link's product to its step's gates."""
    plan = op.plan
    for tap in range(len(plan.link_count)):
        links = plan.link_count[tap]
        if links:
            steps, inputs = plan.link_step[tap, :links], plan.link_input[tap, :links]
            multiply_add(plan.gates, steps, op.source.features, inputs, op.weights.inputs, tap, False)


@kernel
def step_waves(op: Op, first: int) -> None:
    """Step the cells of the plan's waves, from wave number `first` on."""
    plan, weights, gates, state = op.plan, op.weights, op.plan.gates, op.memory.floats
    start = plan.wave_end[first - 1] if first else 0
    for wave in range(first, plan.waves):
        end = plan.wave_end[wave]
        steps, slots = plan.order[start:end], plan.order_slot[start:end]
        multiply_add(gates, steps, state, slots, weights.recurrent, 0, wave % 2 == 1)
        _update_cells(op, steps, slots)
        start = end


@helper
def _update_cells(op: Op, steps: Indices, slots: Indices) -> None:
    plan = op.plan
    update_cells(plan.gates, steps, op.memory.floats, slots, slots, op.out.features, plan.step_output, False)
