"""The records that a SlideGCN's router, its kernels and Python pass between them."""

from farse_runtime.compiled.arrays import Floats4, Indices, Indices2, Longs, Longs2, Matrix
from farse_runtime.compiled.jit import inlined
from farse_runtime.compiled.records import Record, finder
from farse_runtime.intake import Queue

NODES, SPLINE, FIRST_POOL, POOL, READOUT, MESSAGES, UPDATE, HIDDEN, ANSWER = range(9)

# The columns of a node. PREVIOUS is the node before it in its pixel's queue, and NEXT_IN_CELL the one after
# it in its voxel. Each node waits for its oldest neighbour to expire: WAITER and NEXT_WAITER make the lists.
COLUMNS = TIME, COLUMN, ROW, CELL, DEGREE, PREVIOUS, NEXT_IN_CELL, WAITER, NEXT_WAITER = range(9)


class Worklist(Record):
    """A set of small numbers."""

    count: int
    items: Indices
    listed: Indices  # [number]: 1 if it is among the items


@inlined
def note(work: Worklist, item: int) -> None:
    if not work.listed[item]:
        work.listed[item], work.items[work.count] = 1, item
        work.count += 1


@inlined
def drain(work: Worklist) -> int:
    """Empty the set, and say how many items it had. They stay in `items` until the next `note`."""
    count, work.count = work.count, 0
    for index in range(count):
        work.listed[work.items[index]] = 0
    return count


class Level(Record):
    """The voxels after one pool. Their grid has an empty border, so every tap of a voxel lies on it."""

    up: int  # the next level's address, or 0
    parent: Longs  # [cell]: its cell on the next level
    child_start: Longs  # [cell], and one more: where its cells of the level before are in `children`
    children: Longs
    members: Longs  # [cell]: how many events it holds
    cells: int  # that hold any
    stale: Worklist  # cells whose max must be taken again
    known: Indices  # [cell]: 1 if `pooled` holds its last max
    pooled: Matrix
    tap_offset: Longs  # [tap]: the source's cell less the target's; empty if no block follows
    tap_of: Longs  # [that difference, counted from the middle]
    crossing: Indices2  # [source, tap]: how many finer edges make this one
    edges: int
    changed: Worklist  # sources that may lack a message
    current: Indices2  # [source, tap]: 1 if its message is up to date
    messages: Matrix  # [source·taps + tap]
    dirty: Worklist  # targets whose messages must be summed again
    y: Matrix


class Window(Record):
    """The live events are the nodes numbered from `first` up to `end`. Node n lies in row `n & mask`."""

    first: int  # never 0, which stands for no node
    end: int
    mask: int
    table: Longs2
    back: Indices2  # [row, edge]: how many nodes earlier each neighbour came, the newest first
    features: Matrix
    y: Matrix
    dirty: Worklist  # rows whose edges have changed
    edges: int

    level: Level
    column_cell: Longs  # [x]; with the next, it sums to the event's cell
    row_cell: Longs
    oldest_in_cell: Longs
    newest_in_cell: Longs

    reach: int  # the pixel queues lie on a grid with a border so wide
    stride: int
    last_node: Longs  # [pixel]
    last_t: Longs
    near: Longs  # the pixels within the radius, as offsets, from the middle outwards
    longest: Longs  # [near]: the most µs that an edge from there may span
    hits: Indices  # this and the next are the search's scratch
    found: Indices2

    us_per_pixel: int
    knots: int
    length_us: int
    tick_us: int
    queue: Queue
    newest: int
    pending: int  # whether events came since the last answer
    due: int  # whether that answer is to be computed now
    answers: int  # of the current call
    answer_t: Longs


class Weights(Record):
    """A layer's weights, packed for the native backend."""

    matrices: Floats4
    activation: Matrix  # bias, scale and shift


class Stage(Record):
    """A layer, wired to one stream. Its plan is to take `source_rows` of `source` to `out_rows` of `out`."""

    kind: int
    window: Window
    level: Level
    finer: Level
    weights: Weights
    source: Matrix
    out: Matrix
    width: int
    count: int
    source_rows: Indices
    out_rows: Indices
    link_count: Indices  # [tap]; this and the next two list only those of the rows' messages that are wanted
    link_source: Indices2
    link_row: Indices2
    nodes: int  # computed since the last reset
    edges: int
    live_nodes: int  # summed over the answers: what a batch model would have computed
    live_edges: int


level_at, stage_at = finder(Level), finder(Stage)


class Program(Record):
    window: Window
    stages: Longs  # addresses
