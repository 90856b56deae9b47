"""Features for the layers that have no weights. Every backend leaves these to the CPU."""

from farse_runtime.compiled.host import LANES
from farse_runtime.compiled.jit import helper, kernel
from farse_runtime.compiled.rows import copy_row
from farse_runtime.compiled.simd import load, store
from farse_runtime.farsecnn.records import INPUT, MERGE, NOWHERE, Op
from farse_runtime.farsecnn.router import slot_for
from farse_runtime.intake import P

MAX_DELAY_US = 100_000


@kernel
def carry(op: Op) -> None:
    """Fill in the features of the outputs that the router planned."""
    if op.kind == INPUT:
        _describe_events(op)
    elif op.kind == MERGE:
        _merge(op)
    else:
        _gather(op)


@helper
def _describe_events(op: Op) -> None:
    out, memory, events = op.out, op.memory, op.queue.events
    features, last_seen = out.features, memory.integers
    for index in range(out.count):
        if op.with_delay:
            known = memory.used
            slot = slot_for(memory, out.y[index] * op.columns + out.x[index])
            t = out.t[index]
            recent = slot < known and last_seen[slot] > t - MAX_DELAY_US
            features[index, 0] = (t - last_seen[slot]) / MAX_DELAY_US if recent else 1.0
            last_seen[slot] = t
        if op.with_polarity:
            features[index, op.with_delay] = 1.0 if events[P, op.offset + index] > 0 else -1.0


@helper
def _merge(op: Op) -> None:
    one, two, out, width, split = (
        op.source.features,
        op.other.features,
        op.out.features,
        op.width,
        op.in_width,
    )
    for index in range(op.out.count):
        if op.concatenate:
            copy_row(out, index, 0, one, index, 0, split)
            copy_row(out, index, split, two, index, 0, width - split)
        else:
            for column in range(0, width, LANES):
                store(out, index, column, load(one, index, column) + load(two, index, column))


@helper
def _gather(op: Op) -> None:
    """Pooling and Temporal Dropout: each output is the max or mean of the inputs that go to it."""
    source, out, width, mean = op.source.features, op.out.features, op.width, op.mean
    target, members = op.plan.target, op.plan.order
    started = 0
    for index in range(op.source.count):
        output = target[index]
        if output == started:
            for column in range(0, width, LANES):
                store(out, output, column, load(source, index, column))
            members[output] = 1
            started += 1
        elif output != NOWHERE:
            for column in range(0, width, LANES):
                old, new = load(out, output, column), load(source, index, column)
                store(out, output, column, old + new if mean else max(old, new))
            members[output] += 1
    for output in range(started if mean else 0):
        for column in range(0, width, LANES):
            store(out, output, column, load(out, output, column) / members[output])
