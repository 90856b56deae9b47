"""Finds what a tick has changed at each layer, and gathers the rows for its arithmetic.

A change stops where a voxel's max stays the same. Stored messages are summed anew, never adjusted,
so nothing drifts.
"""

from farse_runtime.compiled.arrays import Matrix
from farse_runtime.compiled.host import LANES
from farse_runtime.compiled.jit import helper, inlined, kernel
from farse_runtime.compiled.rows import add_row, clear_row, copy_row
from farse_runtime.compiled.simd import load, store
from farse_runtime.slidegcn.features import describe
from farse_runtime.slidegcn.records import (
    ANSWER,
    CELL,
    DEGREE,
    FIRST_POOL,
    HIDDEN,
    MESSAGES,
    NEXT_IN_CELL,
    READOUT,
    SPLINE,
    UPDATE,
    Stage,
    drain,
    level_at,
    note,
)


@kernel
def route(stage: Stage) -> None:
    """Plan a layer for the answer that is due. The window itself has no plan."""
    stage.count, window = 0, stage.window
    live_nodes, live_edges = 1, 0
    if stage.kind == SPLINE:
        _plan_spline(stage)
        live_nodes, live_edges = window.end - window.first, window.edges
    elif stage.kind in (HIDDEN, ANSWER):
        stage.count, stage.out_rows[0] = 1, window.answers - 1 if stage.kind == ANSWER else 0
    else:
        if stage.kind == MESSAGES:
            _plan_messages(stage)
        elif stage.kind == UPDATE:
            _sum_messages(stage)
        else:
            _pool(stage)
        live_nodes, live_edges = stage.level.cells, stage.level.edges
    stage.nodes += stage.count
    stage.live_nodes += live_nodes
    stage.live_edges += live_edges


@helper
def _plan_spline(stage: Stage) -> None:
    window = stage.window
    for index in range(drain(window.dirty)):
        row = window.dirty.items[index] + 0
        if (row - window.first) & window.mask < window.end - window.first:
            describe(window, row, stage.source, stage.count)
            note(window.level.stale, window.table[row, CELL])
            stage.out_rows[stage.count] = row
            stage.count += 1
            stage.edges += window.table[row, DEGREE]


@helper
def _pool(stage: Stage) -> None:
    level, pooled = stage.level, stage.level.pooled
    spare = len(pooled) - 1
    for index in range(drain(level.stale)):
        cell = level.stale.items[index] + 0
        if level.members[cell]:
            _take_max(stage, cell, spare)
            if level.known[cell] and _same(pooled, cell, spare):
                continue
            copy_row(pooled, cell, 0, pooled, spare, 0, pooled.shape[1])
        level.known[cell] = level.members[cell] > 0
        stage.count += 1
        if level.known[cell] and len(level.tap_offset):
            for tap in range(len(level.tap_offset)):
                level.current[cell, tap] = 0
            note(level.changed, cell)
        elif level.up:
            note(level_at(level.up).stale, level.parent[cell])
    if stage.kind == READOUT:
        clear_row(stage.out, 0)
        for cell in range(spare):
            if level.known[cell]:
                copy_row(stage.out, 0, cell * stage.width, pooled, cell, 0, stage.width)


@inlined
def _take_max(stage: Stage, cell: int, to: int) -> None:
    level, window, started = stage.level, stage.window, False
    if stage.kind == FIRST_POOL:
        node = window.oldest_in_cell[cell]
        while node:
            _raise(level.pooled, to, window.y, node & window.mask, started)
            node, started = window.table[node & window.mask, NEXT_IN_CELL], True
    else:
        for place in range(level.child_start[cell], level.child_start[cell + 1]):
            if stage.finer.members[level.children[place]]:
                _raise(level.pooled, to, stage.finer.y, level.children[place], started)
                started = True


@inlined
def _raise(target: Matrix, to: int, source: Matrix, row: int, started: bool) -> None:
    for column in range(0, target.shape[1], LANES):
        new = load(source, row, column)
        store(target, to, column, max(load(target, to, column), new) if started else new)


@inlined
def _same(matrix: Matrix, one: int, two: int) -> bool:
    differences = 0
    for column in range(matrix.shape[1]):
        differences += matrix[one, column] != matrix[two, column]
    return differences == 0


@helper
def _plan_messages(stage: Stage) -> None:
    """A message is wanted if its edge exists and it is out of date. Every voxel sends one to itself."""
    level, link_count = stage.level, stage.link_count
    taps = len(link_count)
    for tap in range(taps):
        link_count[tap] = 0
    for index in range(drain(level.changed)):
        source, wanted = level.changed.items[index] + 0, False
        for tap in range(taps if level.members[source] else 0):
            if (level.crossing[source, tap] or tap == taps // 2) and not level.current[source, tap]:
                link = link_count[tap]
                stage.link_source[tap, link], stage.link_row[tap, link] = source, source * taps + tap
                link_count[tap], level.current[source, tap], wanted = link + 1, 1, True
                note(level.dirty, source - level.tap_offset[tap])
                stage.edges += tap != taps // 2
        if wanted:
            stage.source_rows[stage.count] = source
            stage.count += 1


@helper
def _sum_messages(stage: Stage) -> None:
    level, y, messages = stage.level, stage.level.y, stage.level.messages
    taps, width = len(level.tap_offset), y.shape[1]
    for index in range(drain(level.dirty)):
        target, degree = level.dirty.items[index] + 0, 0
        if not level.members[target]:
            continue
        for tap in range(taps):
            degree += level.crossing[target + level.tap_offset[tap], tap] > 0
        copy_row(y, target, 0, messages, target * taps + taps // 2, 0, width)
        for tap in range(taps):
            source = target + level.tap_offset[tap]
            if level.crossing[source, tap]:
                add_row(y, target, 0, messages, source * taps + tap, 0, width, 1 / degree)
        note(level_at(level.up).stale, level.parent[target])
        stage.out_rows[stage.count] = target
        stage.count += 1
