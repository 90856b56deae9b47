"""Moves rows between a plan and the buffers of a graph runtime.

The plan's gates are scaled and padded as the native kernels want them, so those can take over at any wave.
"""

from farse_runtime.compiled.arrays import Indices, Matrix
from farse_runtime.compiled.host import LANES
from farse_runtime.compiled.jit import inlined, kernel
from farse_runtime.compiled.memory import CACHE_LINE
from farse_runtime.compiled.records import Record
from farse_runtime.compiled.rows import add_row, clear_row, copy_row, scale_row
from farse_runtime.compiled.simd import load, prefetch, store
from farse_runtime.farsecnn.cell import GATE_SCALE
from farse_runtime.farsecnn.records import FLOOR, NOWHERE, Op

_AHEAD = 6  # rows


class Projecting(Record):
    """The buffers of one projection graph, and how far it has got through the plan."""

    x: Matrix
    terms: Matrix
    taps: Indices
    done: Indices  # [tap of the group]: links whose terms are in
    taken: Indices  # [tap of the group]: links whose input has been given to the graph
    row_of: Indices  # [input - first]
    first: int


class Stepping(Record):
    """The buffers of a step graph, and which part of the plan's order they hold."""

    terms: Matrix
    h: Matrix
    c: Matrix
    h_next: Matrix
    c_next: Matrix
    wave: int
    start: int
    stop: int
    min_rows: int
    waves_done: int  # of the last plan; those after them were too thin


@inlined
def _fetch(matrix: Matrix, row: int) -> None:
    """Ask for a row's first cache lines. The CPU foresees the rest of a long row by itself."""
    for line in range(4):
        prefetch(matrix, row, min(line * CACHE_LINE // 4, matrix.shape[1] - LANES))


@kernel
def exchange_terms(op: Op, job: Projecting, fresh: int) -> int:
    """Add the graph's last terms to their steps' gates. Then give it the next inputs, and count them."""
    plan, terms, row_of = op.plan, job.terms, job.row_of
    gates, link_input, link_step = plan.gates, plan.link_input, plan.link_step
    width, stride = op.width, gates.shape[1] // 4
    following = NOWHERE
    for place in range(len(job.taps)):
        tap = job.taps[place]
        if fresh:
            job.done[place] = job.taken[place] = 0
        for link in range(job.done[place], job.taken[place]):
            _fetch(gates, link_step[tap, min(link + _AHEAD, job.taken[place] - 1)])
            step, row = link_step[tap, link], row_of[link_input[tap, link] - job.first]
            for gate in range(4):
                add_row(gates, step, gate * stride, terms, row, (4 * place + gate) * width, width, GATE_SCALE)
        op.memory.placed_links += job.taken[place] - job.done[place]
        link = job.done[place] = job.taken[place]
        if link < plan.link_count[tap]:
            following = min(following, link_input[tap, link])
    if following == NOWHERE:
        return 0

    first = job.first = following
    for index in range(min(len(row_of), plan.stop - first)):
        row_of[index] = NOWHERE
    rows = 0
    for place in range(len(job.taps)):
        tap, link = job.taps[place], job.done[place] + 0
        while link < plan.link_count[tap] and link_input[tap, link] - first < len(row_of):
            index = link_input[tap, link]
            if row_of[index - first] == NOWHERE:
                row_of[index - first] = rows
                copy_row(job.x, rows, 0, op.source.features, index, 0, op.in_width)
                rows += 1
            link += 1
        job.taken[place] = link
    return rows


@kernel
def exchange_state(op: Op, job: Stepping) -> int:
    """Keep the graph's last results. Then give it the next steps, all of one wave, and count them."""
    plan, state, width = op.plan, op.memory.floats, op.width
    order, order_slot, gates, c_next = plan.order, plan.order_slot, plan.gates, job.c_next
    c_column = state.shape[1] // 2
    for row in range(job.stop - job.start):
        slot, output = order_slot[job.start + row], plan.step_output[order[job.start + row]]
        copy_row(state, slot, 0, job.h_next, row, 0, width)
        copy_row(state, slot, c_column, c_next, row, 0, width)
        for column in range(c_column, state.shape[1], LANES):
            store(state, slot, column, load(state, slot, column) + FLOOR)
        if output != NOWHERE:
            copy_row(op.out.features, output, 0, job.h_next, row, 0, width)
    op.memory.placed_steps += job.stop - job.start
    if job.stop == 0 or job.stop == plan.wave_end[job.wave]:
        job.wave += job.stop > 0
        # No wave is fuller than the one before it.
        if job.wave == plan.waves or plan.wave_end[job.wave] - job.stop < job.min_rows:
            job.waves_done = job.wave
            job.wave = job.start = job.stop = 0
            return 0

    job.start, job.stop = job.stop, min(job.stop + len(job.h), plan.wave_end[job.wave])
    for row in range(job.stop - job.start):
        coming = min(job.start + row + _AHEAD, plan.steps - 1)
        _fetch(gates, order[coming])
        _fetch(state, order_slot[coming])
        step, slot = order[job.start + row], order_slot[job.start + row]
        for gate in range(4):
            scale_row(job.terms, row, gate * width, gates, step, gate * c_column, width, 1 / GATE_SCALE)
        clear_row(gates, step)
        copy_row(job.h, row, 0, state, slot, 0, width)
        copy_row(job.c, row, 0, state, slot, c_column, width)
    return job.stop - job.start
