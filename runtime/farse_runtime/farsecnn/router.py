"""Decides which cells step, in what order, and which events go on. It looks only at `(t, x, y)`."""

from farse_runtime.compiled.jit import helper, inlined, kernel
from farse_runtime.compiled.simd import prefetch
from farse_runtime.farsecnn.records import CONV, DROPOUT, INPUT, NOWHERE, POOL, Memory, Op, Plan
from farse_runtime.intake import T, X, Y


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
    if slot_of[cell] == 0:
        memory.cell_of[memory.used] = cell
        memory.used += 1
        slot_of[cell] = memory.used
    return slot_of[cell] - 1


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
    """Several short passes, as each then keeps its arrays in registers."""
    plan, t = op.plan, op.source.t
    stop = min(plan.start + op.block, plan.stop)
    while stop < plan.stop and t[stop] == t[stop - 1]:
        stop += 1
    plan.stop = stop
    _find_cells(op)
    _link_steps(op)
    _sort_into_waves(plan)
    _emit(op)


@helper
def _find_cells(op: Op) -> None:
    """List the slot and tap of each cell that each input reaches."""
    plan, source, memory, across, down = op.plan, op.source, op.memory, op.x, op.y
    hit_slot, hit_tap, slot_of, state = plan.hit_slot, plan.hit_tap, memory.slot_of, memory.floats
    stride, hits = across.stride, 0
    for index in range(plan.start, plan.stop):
        x, y = source.x[index], source.y[index]
        first, end = across.first[x], across.end[x]
        for row in range(down.first[y], down.end[y]):
            tap = (y + down.padding - row * down.stride) * across.kernel + x + across.padding - first * stride
            for cell in range(row * op.columns + first, row * op.columns + end):
                slot = slot_of[cell] - 1
                if slot < 0:
                    slot = slot_for(memory, cell)
                prefetch(state, slot, 0)
                prefetch(state, slot, state.shape[1] // 2)
                hit_slot[hits], hit_tap[hits] = slot, tap
                hits += 1
                tap -= stride
        plan.hit_end[index - plan.start] = hits
    memory.links += hits


@helper
def _link_steps(op: Op) -> None:
    """Give each cell one step for each timestamp that reaches it, and sort the links by tap."""
    plan, t = op.plan, op.source.t
    step_slot, step_wave, latest = plan.step_slot, plan.step_wave, plan.latest
    link_count, link_input, link_step = plan.link_count, plan.link_input, plan.link_step
    hit_slot, hit_tap, step_rank, wave_size = plan.hit_slot, plan.hit_tap, plan.step_output, plan.wave_end
    for tap in range(len(link_count)):
        link_count[tap] = 0
    wave_size[: plan.stop - plan.start + 1] = 0
    steps = first_of_timestamp = first_hit = 0
    for index in range(plan.start, plan.stop):
        if index > plan.start and t[index] != t[index - 1]:
            first_of_timestamp = steps
        end = plan.hit_end[index - plan.start]
        for hit in range(first_hit, end):
            slot, tap = hit_slot[hit], hit_tap[hit]
            # `latest` is never cleared: an entry counts only if that step names the same slot.
            step = min(latest[slot], steps)
            stepped = (step < steps) & (step_slot[step] == slot)
            if not (stepped & (step >= first_of_timestamp)):
                wave = (step_wave[step] + 1) * stepped
                step = latest[slot] = steps
                step_slot[step], step_wave[step], step_rank[step] = slot, wave, wave_size[wave]
                wave_size[wave] += 1
                steps += 1
            link = link_count[tap]
            link_input[tap, link], link_step[tap, link], link_count[tap] = index, step, link + 1
        first_hit = end
    plan.steps = steps
    op.memory.steps += steps


@helper
def _sort_into_waves(plan: Plan) -> None:
    """Until here, `wave_end` holds each wave's size, and `step_output` each step's rank in its wave."""
    step_wave, step_slot, step_rank, wave_end = (
        plan.step_wave,
        plan.step_slot,
        plan.step_output,
        plan.wave_end,
    )
    order, order_slot = plan.order, plan.order_slot
    waves = total = 0
    while wave_end[waves]:
        total = wave_end[waves] = total + wave_end[waves]
        waves += 1
    for step in range(plan.steps):
        place = wave_end[step_wave[step]] - 1 - step_rank[step]
        order[place], order_slot[place] = step, step_slot[step]
    plan.waves = waves


@helper
def _emit(op: Op) -> None:
    """Every step has an output, but in a submanifold layer only those linked through the cell's own tap."""
    plan, source, out, step_output = op.plan, op.source, op.out, op.plan.step_output
    count = out.count
    if op.submanifold:
        for step in range(plan.steps):
            step_output[step] = NOWHERE
        own = op.y.padding * op.x.kernel + op.x.padding
        for link in range(plan.link_count[own]):
            index, step = plan.link_input[own, link], plan.link_step[own, link]
            if step_output[step] == NOWHERE:
                out.t[count], out.x[count], out.y[count] = source.t[index], source.x[index], source.y[index]
                step_output[step] = count
                count += 1
    else:
        for tap in range(len(plan.link_count)):
            for link in range(plan.link_count[tap]):
                out.t[count + plan.link_step[tap, link]] = source.t[plan.link_input[tap, link]]
        for step in range(plan.steps):
            out.y[count], out.x[count] = divmod(op.memory.cell_of[plan.step_slot[step]], op.columns)
            step_output[step] = count
            count += 1
    out.count = count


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
