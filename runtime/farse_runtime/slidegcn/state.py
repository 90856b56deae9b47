"""All that one stream of a SlideGCN remembers."""

import itertools
from collections.abc import Iterator

import numpy as np

from farse_runtime import intake
from farse_runtime.compiled.arrays import Longs, Matrix
from farse_runtime.compiled.jit import direct
from farse_runtime.compiled.memory import aligned_zeros
from farse_runtime.events.rules import EARLIEST_US, Events
from farse_runtime.intake import Queue
from farse_runtime.slidegcn.layers import Messages, Update, VoxelPool
from farse_runtime.slidegcn.levels import Voxels, clear_worklist, new_worklist
from farse_runtime.slidegcn.network import SlideNetwork
from farse_runtime.slidegcn.records import COLUMN, ROW, Program, Stage
from farse_runtime.slidegcn.window import take_events
from farse_runtime.slidegcn.wiring import CHUNK, new_stage, new_window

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
        self.window = new_window(network, queue, self.levels[0])
        self.stages: list[Stage] = []
        for index, layer in enumerate(layers):
            self.stages.append(new_stage(layer, self.window, self.voxels.get(index), self.stages))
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
        window.dirty.count, window.dirty.items[: len(dirty)] = len(dirty), dirty
        window.dirty.listed[dirty] = 1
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
