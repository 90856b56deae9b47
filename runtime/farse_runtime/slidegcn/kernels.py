"""A SlideGCN's arithmetic on the native backend, and many ticks through the whole network in one call."""

import math

from farse_runtime.compiled.arrays import Indices, Matrix
from farse_runtime.compiled.exponential import denominator
from farse_runtime.compiled.host import LANES
from farse_runtime.compiled.jit import helper, kernel
from farse_runtime.compiled.matmul import multiply_add
from farse_runtime.compiled.rows import clear_row
from farse_runtime.compiled.simd import load, store
from farse_runtime.slidegcn.records import MESSAGES, Program, Stage, stage_at
from farse_runtime.slidegcn.router import route
from farse_runtime.slidegcn.window import take_tick

_LOG2_E = math.log2(math.e)


@kernel
def run_ticks(program: Program, start: int, stop: int) -> None:
    while start < stop:
        start = take_tick(program.window, start, stop)
        for index in range(1, len(program.stages) if program.window.due else 0):
            stage = stage_at(program.stages[index])
            route(stage)
            compute(stage)


@kernel
def compute(stage: Stage) -> None:
    weights, count = stage.weights, stage.count
    for tap in range(len(weights.matrices)):
        if stage.kind == MESSAGES:
            links = stage.link_count[tap] + 0
            sources, rows = stage.link_source[tap, :links], stage.link_row[tap, :links]
        else:
            sources, rows = stage.source_rows[:count], stage.out_rows[:count]
        for index in range(len(rows)):
            clear_row(stage.out, rows[index])
        multiply_add(stage.out, rows, stage.source, sources, weights.matrices, tap, False)
    if len(weights.activation):
        _activate(stage.out, stage.out_rows[:count], weights.activation)


@helper
def _activate(out: Matrix, rows: Indices, constants: Matrix) -> None:
    """scale·ELU(x + bias) + shift."""
    for index in range(len(rows)):
        row = rows[index]
        for column in range(0, constants.shape[1], LANES):
            x = load(out, row, column) + load(constants, 0, column)
            above = max(x, 0)
            elu = above + (denominator((x - above) * _LOG2_E) - 2)
            store(out, row, column, elu * load(constants, 1, column) + load(constants, 2, column))
