"""All that one stream of a SlideGCN remembers, and the stages that work on it."""

import itertools
from collections.abc import Iterator

import numpy as np

from farse_runtime import intake
from farse_runtime.compiled.arrays import Longs, Matrix
from farse_runtime.compiled.host import padded
from farse_runtime.compiled.jit import direct
from farse_runtime.compiled.memory import aligned_zeros
from farse_runtime.events.rules import EARLIEST_US, Events
from farse_runtime.intake import Queue
from farse_runtime.network.layers import Layer
from farse_runtime.slidegcn import records
from farse_runtime.slidegcn.layers import Dense, Messages, Nodes, Readout, Spline, Update, VoxelPool
from farse_runtime.slidegcn.levels import Voxels, clear_worklist, new_worklist, products
from farse_runtime.slidegcn.network import SlideNetwork
from farse_runtime.slidegcn.records import COLUMN, COLUMNS, ROW, Program, Stage, Weights, Window
from farse_runtime.slidegcn.window import take_events

CHUNK = 1024  # events for one call, and so the most answers that it gives
MAX_NODES = 2**24
_BY_NODE = "table", "back", "features", "y"


class State:
    def __init__(self, network: SlideNetwork, queue: Queue) -> None:
        self.layers = layers = network.layers
        self.voxels: dict[int, Voxels] = {}  # by layer: those that it works on
        last = None
        for index, (layer, following) in enumerate(itertools.pairwise(layers)):
            if isinstance(layer, VoxelPool):
                last = Voxels(layer, following if isinstance(following, Messages) else None, last)
            if last and isinstance(layer, VoxelPool | Messages | Update):
                self.voxels[index] = last
        self.levels = list(dict.fromkeys(self.voxels.values()))
        self.window = _new_window(network, queue, self.levels[0])
        self.stages: list[Stage] = []
        for index, layer in enumerate(layers):
            self.stages.append(self._new_stage(index, layer))
        addresses = np.array([stage.address for stage in self.stages], np.int64)
        self.program = Program(window=self.window, stages=addresses)
        self.make_room(CHUNK)

    def live_rows(self) -> Longs:
        """Of the window's nodes, oldest first."""
        return np.arange(self.window.first, self.window.end) & self.window.mask

    def chunks(self, ready: int) -> Iterator[tuple[int, int]]:
        """Spans of the queue's events, each of which the window has room for when its turn comes."""
        for start in range(0, ready, CHUNK):
            stop = min(ready, start + CHUNK)
            self.make_room(stop - start)
            yield start, stop

    def make_room(self, more: int) -> None:
        window = self.window
        needed = window.end - window.first + more
        if needed <= window.mask + 1:
            return
        if needed > MAX_NODES + CHUNK:
            raise ValueError(f"the window holds more than {MAX_NODES:,} events, which is the limit")
        capacity = max(2 * CHUNK, 1 << (needed - 1).bit_length())
        old, new = self.live_rows(), np.arange(window.first, window.end) % capacity
        for name in _BY_NODE:
            small = getattr(window, name)
            large = aligned_zeros((capacity, small.shape[1]), small.dtype.type)
            large[new] = small[old]
            setattr(window, name, large)
        dirty = new[window.dirty.listed[old] > 0]
        window.mask, window.dirty = capacity - 1, new_worklist(capacity)
        window.dirty.count, window.dirty.items[: len(dirty)], window.dirty.listed[dirty] = (
            len(dirty),
            dirty,
            1,
        )
        spline = self.stages[1]
        spline.source, spline.out = aligned_zeros((capacity, spline.source.shape[1]), np.float32), window.y
        spline.source_rows, spline.out_rows = np.tile(np.arange(capacity, dtype=np.uint32), (2, 1))

    def fill(self, events: Events, features: Matrix | None = None) -> None:
        """Slide a fresh window over events, with no arithmetic. `features` replace the events' own."""
        window, own = self.window, self.window.queue
        window.queue = intake.new_queue(self.layers[0].grid)
        try:
            intake.admit(window.queue, events)
            for span in self.chunks(window.queue.count):
                direct(take_events)(window, *span)
        finally:
            window.queue = own
        if features is not None:
            rows = self.live_rows()
            window.features[rows] = features[len(features) - len(rows) :]

    def reset(self) -> None:
        """Node numbers go on rising, so what the pixel queues still hold counts as expired."""
        window = self.window
        x, y = window.table[self.live_rows()][:, [COLUMN, ROW]].T + window.reach
        window.last_t[y * window.stride + x] = EARLIEST_US
        window.first, window.edges, window.pending = window.end, 0, 0
        clear_worklist(window.dirty)
        for voxels in self.levels:
            voxels.reset()
        for stage in self.stages:
            stage.nodes = stage.edges = stage.live_nodes = stage.live_edges = 0

    def touched_bytes(self) -> int:
        node = sum(getattr(self.window, name)[:1].nbytes for name in _BY_NODE)
        return node * (self.window.end - self.window.first) + sum(
            voxels.level.cells * self.layers[index].state_bytes // voxels.pool.grid.area
            for index, voxels in self.voxels.items()
        )

    def _new_stage(self, index: int, layer: Layer) -> Stage:
        stage = Stage(window=self.window, weights=Weights(), width=layer.width)
        voxels = self.voxels.get(index)
        stage.source_rows = stage.out_rows = np.zeros(voxels.size if voxels else 1, np.uint32)
        if voxels:
            stage.level = level = voxels.level
        match layer:
            case Nodes():
                stage.kind = records.NODES
            case Spline():
                stage.kind, stage.source = records.SPLINE, np.zeros((0, padded(layer.in_width)), np.float32)
            case VoxelPool() if layer.source not in self.voxels:
                stage.kind, stage.out = records.FIRST_POOL, level.pooled
            case Readout():
                stage.kind, stage.finer = records.READOUT, self.voxels[layer.source].level
                stage.out = products(1, layer.grid.area * layer.width)
            case VoxelPool():
                stage.kind, stage.finer, stage.out = (
                    records.POOL,
                    self.voxels[layer.source].level,
                    level.pooled,
                )
            case Messages():
                stage.kind, stage.source, stage.out = records.MESSAGES, level.pooled, level.messages
                stage.link_count = np.zeros(layer.taps, np.uint32)
                stage.link_source, stage.link_row = np.zeros((2, layer.taps, len(level.members)), np.uint32)
            case Update():
                stage.kind, stage.source, stage.out = records.UPDATE, level.y, level.y
            case _:
                hidden = isinstance(layer, Dense)
                stage.kind, stage.source = (
                    records.HIDDEN if hidden else records.ANSWER,
                    self.stages[layer.source].out,
                )
                stage.out, stage.out_rows = (
                    products(1 if hidden else CHUNK + 1, layer.width),
                    np.zeros(1, np.uint32),
                )
        return stage


def _new_window(network: SlideNetwork, queue: Queue, voxels: Voxels) -> Window:
    settings, (nodes, spline, *_) = network.description, network.layers
    reach, cap = settings.reach, settings.max_degree
    stride, steps = network.sensor.width + 2 * reach, range(-reach, reach + 1)
    pixels = stride * (network.sensor.height + 2 * reach)
    spans = (
        (settings.longest_edge_us(dx, dy), dy * stride + dx) for dy, dx in itertools.product(steps, steps)
    )
    longest, near = np.array(
        sorted((span for span in spans if span[0] >= 0), reverse=True), np.int64
    ).T.copy()
    return Window(
        first=1,
        end=1,
        table=np.zeros((0, len(COLUMNS)), np.int64),
        back=np.zeros((0, cap), np.uint32),
        features=np.zeros((0, nodes.width), np.float32),
        y=products(0, spline.width),
        dirty=new_worklist(0),
        level=voxels.level,
        column_cell=voxels.column_cell,
        row_cell=voxels.row_cell,
        oldest_in_cell=np.zeros(voxels.size, np.int64),
        newest_in_cell=np.zeros(voxels.size, np.int64),
        reach=reach,
        stride=stride,
        last_node=np.zeros(pixels, np.int64),
        last_t=np.zeros(pixels, np.int64),
        near=near,
        longest=longest,
        hits=np.zeros(len(near), np.uint32),
        found=np.zeros((2, 3 * cap), np.uint32),
        us_per_pixel=settings.us_per_pixel,
        knots=settings.knots,
        length_us=settings.window_us,
        tick_us=max(1, settings.tick_us),
        queue=queue,
        answer_t=np.zeros(CHUNK + 1, np.int64),
    )
