"""Decides which cells step, in what order, and which events go on. It looks only at `(t, x, y)`."""

import numpy as np

from farse_runtime.compiled.jit import helper, inlined, kernel
from farse_runtime.engine.records import CONV, DROPOUT, INPUT, NOWHERE, POOL, Memory, Op, Plan, T, X, Y


@kernel
def route(op: Op, start: int) -> int:
    """Plan the next block of a layer's inputs, and give its outputs their times and places.

    Returns where the next block starts.
    """
    plan, memory, out = op.plan, op.memory, op.out
    emitted = out.count
    plan.start, plan.stop = start, op.source.count
    if op.kind == CONV:
        _route_conv(op)
        _sort_into_waves(plan)
        memory.steps += plan.steps
        memory.waves += plan.waves
    elif op.kind == POOL:
        _route_pool(op)
    elif op.kind == DROPOUT:
        _route_dropout(op)
    elif op.kind == INPUT:
        _route_input(op)
    else:  # The outputs share the inputs' times and places.
        target = plan.target
        for index in range(plan.stop):
            target[index] = index
        out.count = plan.stop
    memory.events_in += plan.stop - start
    memory.events_out += out.count - emitted
    return plan.stop


@inlined
def slot_for(memory: Memory, cell: int) -> int:
    slot_of = memory.slot_of
    if slot_of[np.uint32(cell)] == 0:
        memory.cell_of[memory.used] = cell
        memory.used += 1
        slot_of[np.uint32(cell)] = memory.used
    return np.uint32(slot_of[np.uint32(cell)] - 1)  # type: ignore[return-value]


@helper
def _route_input(op: Op) -> None:
    events, out, offset = op.queue.events, op.out, op.offset
    t, x, y = out.t, out.x, out.y
    out.count = op.plan.stop
    for index in range(out.count):
        t[index] = events[T, offset + index]
        x[index] = events[X, offset + index]
        y[index] = events[Y, offset + index]


@helper
def _route_conv(op: Op) -> None:
    plan, source, out, memory, across, down = op.plan, op.source, op.out, op.memory, op.x, op.y
    step_slot, step_wave, step_output, latest = plan.step_slot, plan.step_wave, plan.step_output, plan.latest
    link_count, link_input, link_step = plan.link_count, plan.link_input, plan.link_step
    t, start, columns, submanifold = source.t, plan.start, op.columns, op.submanifold
    steps = first_of_timestamp = links = 0
    for tap in range(len(link_count)):
        link_count[tap] = 0

    for index in range(start, source.count):
        if index > start and t[index] != t[index - 1]:
            if index - start >= op.block:
                plan.stop = index
                break
            first_of_timestamp = steps
        x, y = source.x[index], source.y[index]
        for row in range(down.first[y], down.end[y]):
            row_taps = (y + down.padding - row * down.stride) * across.kernel + x + across.padding
            for column in range(across.first[x], across.end[x]):
                slot = slot_for(memory, row * columns + column)
                # `latest` is never cleared: an entry counts only if that step names the same slot.
                step = np.uint32(min(latest[slot], steps))
                stepped = (step < steps) & (step_slot[step] == slot)
                if not (stepped & (step >= first_of_timestamp)):
                    wave = (step_wave[step] + 1) * stepped
                    step = np.uint32(steps)
                    step_slot[step], step_wave[step], step_output[step] = slot, wave, NOWHERE
                    latest[slot] = step
                    steps += 1

                tap = np.uint32(row_taps - column * across.stride)  # type: ignore[assignment]
                link = link_count[tap]
                link_input[tap, link], link_step[tap, link] = index, step
                link_count[tap] = link + 1
                links += 1

                if (not submanifold or (column == x and row == y)) and step_output[step] == NOWHERE:
                    step_output[step] = out.count
                    out.t[out.count], out.x[out.count], out.y[out.count] = t[index], column, row
                    out.count += 1
    plan.steps = steps
    memory.links += links


@helper
def _sort_into_waves(plan: Plan) -> None:
    step_wave, step_slot, wave_end = plan.step_wave, plan.step_slot, plan.wave_end
    order, order_slot = plan.order, plan.order_slot
    waves = 0
    for step in range(plan.steps):
        wave = step_wave[step]
        if wave == waves:
            wave_end[wave] = 0
            waves += 1
        wave_end[wave] += 1
    total = 0
    for wave in range(waves):
        wave_end[wave], total = total, total + wave_end[wave]
    for step in range(plan.steps):
        place = wave_end[step_wave[step]]
        order[place], order_slot[place] = step, step_slot[step]
        wave_end[step_wave[step]] = place + 1
    plan.waves = waves


@helper
def _route_pool(op: Op) -> None:
    source, out, target, latest = op.source, op.out, op.plan.target, op.plan.latest
    count = 0
    for index in range(source.count):
        t, column, row = source.t[index], op.x.first[source.x[index]], op.y.first[source.y[index]]
        cell = row * op.columns + column
        output = latest[cell]
        if not (output < count and out.t[output] == t and out.x[output] == column and out.y[output] == row):
            output = latest[cell] = count
            out.t[count], out.x[count], out.y[count] = t, column, row
            count += 1
        target[index] = output
    out.count = count


@helper
def _route_dropout(op: Op) -> None:
    """An event passes when its position's counter, with the rule's phase added, is at zero."""
    source, out, target, counters = op.source, op.out, op.plan.target, op.memory.integers
    passing = -op.phase % op.window
    count = 0
    for index in range(source.count):
        x, y = source.x[index], source.y[index]
        slot = slot_for(op.memory, y * op.columns + x)
        target[index] = NOWHERE
        if counters[slot] == passing:
            target[index] = count
            out.t[count], out.x[count], out.y[count] = source.t[index], x, y
            count += 1
        counters[slot] = counters[slot] + 1 if counters[slot] + 1 < op.window else 0
    out.count = count
