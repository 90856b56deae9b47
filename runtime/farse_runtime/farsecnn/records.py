"""The records that a FARSE-CNN's router, its executors and Python pass between them."""

from farse_runtime.compiled.arrays import Floats4, Indices, Indices2, Longs, Longs2, Matrix
from farse_runtime.compiled.records import Record, finder
from farse_runtime.intake import Queue

INPUT, CONV, POOL, DROPOUT, LINEAR, MERGE = range(6)
NOWHERE = 2**32 - 1
# Added to c at each step, so that a decaying state stops short of denormal numbers, which are slow.
FLOOR = 1e-20


class Batch(Record):
    """The events that leave a layer, in time order."""

    count: int
    t: Longs
    x: Indices
    y: Indices
    features: Matrix  # [capacity, width padded to whole vectors]


class Memory(Record):
    """What a layer remembers. A cell gets the next free slot when it is first touched."""

    used: int
    slot_of: Indices  # [cell]: its slot plus one, or zero
    cell_of: Indices  # [slot]
    floats: Matrix  # [slot]: a convolution's h, then its c, each padded to whole vectors
    integers: Longs  # [slot]: a pixel's last timestamp, or a Temporal Dropout counter
    events_in: int
    events_out: int
    links: int
    steps: int
    waves: int
    placed_links: int  # this and the next were done by a graph runtime
    placed_steps: int


class Reach(Record):
    """One axis of a kernel: position u reaches the cells from `first[u]` up to, but not, `end[u]`."""

    first: Indices
    end: Indices
    kernel: int
    stride: int
    padding: int


class Plan(Record):
    """What a layer must compute for its inputs from `start` up to `stop`.

    In a convolution, a *step* is one cell at one timestamp, and a *link* is one input reaching a step through
    a tap. Wave j holds every cell's j-th step, so the steps of a wave are independent.
    """

    start: int
    stop: int
    target: Indices  # [input - start]: the output that it goes to, or NOWHERE; not for convolutions
    steps: int
    step_slot: Indices
    step_wave: Indices
    step_output: Indices  # the output that takes the step's h, or NOWHERE
    link_count: Indices  # [tap]
    link_input: Indices2  # [tap, link], rising
    link_step: Indices2  # [tap, link]
    waves: int
    wave_end: Indices  # [wave]: where it ends in the two arrays below
    order: Indices  # steps, wave by wave
    order_slot: Indices
    hit_slot: Indices  # this and the next three are the router's scratch
    hit_tap: Indices
    hit_end: Indices
    latest: Indices
    gates: Matrix  # [step]: where the backend sums the gates; zero between plans


class Weights(Record):
    """A layer's weights, packed for the native backend."""

    inputs: Floats4  # a matrix for each tap
    recurrent: Floats4


class Op(Record):
    """A layer, wired to one stream's memory and one thread's buffers."""

    kind: int
    source: Batch
    out: Batch
    memory: Memory
    plan: Plan
    weights: Weights
    block: int  # inputs in one plan, though a plan never ends inside a timestamp
    columns: int  # of the output grid
    width: int
    in_width: int
    x: Reach
    y: Reach
    submanifold: int
    mean: int
    window: int
    phase: int  # a Temporal Dropout counter's starting value
    other: Batch
    concatenate: int
    with_delay: int
    with_polarity: int
    queue: Queue
    offset: int  # where the chunk starts in the queue


class Program(Record):
    """All the ops of a network, in order."""

    ops: Longs  # addresses
    turns: Longs2  # [layer, 0]: the number of the chunk that may enter the layer, where threads share them
    resume: int  # the layer that a waiting thread goes on with


op_at = finder(Op)
