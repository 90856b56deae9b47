"""A convolution's plans for a whole batch, kept so that gradients can go back through them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from farse_runtime.compiled.arrays import Indices, Longs2
from farse_runtime.compiled.jit import direct, kernel
from farse_runtime.compiled.records import Record
from farse_runtime.farsecnn.layers import Conv
from farse_runtime.farsecnn.records import NOWHERE, Op

ROW, WAVE, LINKS = range(3)


class Tape(Record):
    """Each step has a row of its own for its gates and its new state, and a wave's rows are adjacent.

    Row 0 is the zero state, and the rows up to the first step's are stored states that samples start from.
    """

    rows: int
    waves: int
    links: int
    blocks: int
    inputs: int  # of the batch, before the current chunk
    outputs: int
    previous: Indices  # [row]: the row of the state that the step starts from
    depth: Indices  # [row]: how many steps the cell has taken, this one included
    step_output: Indices  # [row]
    wave_end: Indices
    link_input: Indices
    link_row: Indices
    # [block]: its first ROW and WAVE, then from LINKS on each tap's first link. One more row ends the last.
    starts: Longs2
    latest: Indices  # [slot]: the row of the cell's state, within the current sample
    row_of: Indices  # [step of the plan]


_GROWING = "previous", "depth", "step_output", "wave_end", "link_input", "link_row", "row_of"


def new_tape(layer: Conv, stored_rows: int) -> Tape:
    tape = Tape(rows=1 + stored_rows, **{name: np.zeros(1 + stored_rows, np.uint32) for name in _GROWING})
    tape.latest, tape.starts = (
        np.zeros(layer.grid.area, np.uint32),
        np.zeros((2, LINKS + layer.taps + 1), np.int64),
    )
    tape.starts[0, ROW] = tape.rows
    return tape


def record(tape: Tape, op: Op) -> None:
    """Append the op's current plan."""
    while not direct(_append)(tape, op):
        needed = 2 * (max(tape.rows, tape.links) + int(op.plan.link_count.sum()))
        for name in _GROWING:
            setattr(tape, name, _at_least(getattr(tape, name), needed))
        tape.starts = _at_least(tape.starts, 2 * tape.blocks + 2)


def _at_least(array: NDArray[Any], length: int) -> NDArray[Any]:
    if len(array) >= length:
        return array
    grown = np.empty((length, *array.shape[1:]), array.dtype)
    grown[: len(array)] = array
    return grown


@kernel
def _append(tape: Tape, op: Op) -> int:
    """Returns 0, having changed nothing, if the tape is too short."""
    plan, starts, block, first = op.plan, tape.starts, tape.blocks, tape.rows
    links = 0
    for tap in range(len(plan.link_count)):
        links += plan.link_count[tap]
    if max(first, tape.links) + links > len(tape.previous) or block + 2 > len(starts):
        return 0

    latest, row_of, previous, depth = tape.latest, tape.row_of, tape.previous, tape.depth
    for place in range(plan.steps):
        step, slot, row = plan.order[place], plan.order_slot[place], first + place
        previous[row], depth[row] = latest[slot], depth[latest[slot]] + 1
        latest[slot] = row_of[step] = row
        output = plan.step_output[step]
        tape.step_output[row] = output if output == NOWHERE else tape.outputs + output
    for wave in range(plan.waves):
        tape.wave_end[tape.waves + wave] = first + plan.wave_end[wave]

    link_input, link_row, count, inputs = tape.link_input, tape.link_row, tape.links, tape.inputs
    for tap in range(len(plan.link_count)):
        starts[block, LINKS + tap] = count
        for link in range(plan.link_count[tap]):
            link_input[count], link_row[count] = (
                inputs + plan.link_input[tap, link],
                row_of[plan.link_step[tap, link]],
            )
            count += 1
    starts[block, LINKS + len(plan.link_count)] = tape.links = count
    starts[block + 1, ROW] = tape.rows = first + plan.steps
    starts[block + 1, WAVE] = tape.waves = tape.waves + plan.waves
    tape.blocks = block + 1
    return 1
