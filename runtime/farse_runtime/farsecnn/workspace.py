"""One thread's buffers, sized for the most that a chunk can turn into, and the ops that use them."""

import math
from collections.abc import Callable
from functools import lru_cache

import numpy as np

from farse_runtime.compiled.host import TILE_VECTORS, padded
from farse_runtime.compiled.memory import aligned_zeros
from farse_runtime.farsecnn import records
from farse_runtime.farsecnn.bounds import fan_outs
from farse_runtime.farsecnn.description import DropoutRule
from farse_runtime.farsecnn.layers import Axis, Conv, Dropout, Input, Merge, Pool, Sliding
from farse_runtime.farsecnn.records import Batch, Op, Plan, Program, Reach
from farse_runtime.farsecnn.state import State
from farse_runtime.intake import Queue
from farse_runtime.network.layers import Layer, Linear

_MOST_EVENTS = 8192
_MOST_FEATURE_BYTES = 256 * 2**20


def chunk_size(layers: tuple[Layer, ...]) -> int:
    """How many input events go through the network together."""
    event_bytes = sum(4 * layer.width * fan for layer, fan in zip(layers, fan_outs(layers), strict=True))
    return max(1, min(_MOST_EVENTS, _MOST_FEATURE_BYTES // event_bytes))


class Workspace:
    """Holds a chunk of up to `capacity` events, of which at most `chunk` come before its last timestamp."""

    def __init__(
        self,
        state: State,
        queue: Queue,
        rule: DropoutRule,
        block_size: Callable[[Conv], int],
        chunk: int,
        capacity: int,
    ) -> None:
        self.layers, self.capacity = state.layers, capacity
        rows = _row_bounds(self.layers, chunk, capacity)
        blocks = [block_size(layer) if isinstance(layer, Conv) else 0 for layer in self.layers]
        plans = _plans(self.layers, rows, blocks)
        self.ops: list[Op] = []
        for layer, memory, plan, count, block in zip(
            self.layers, state.memories, plans, rows, blocks, strict=True
        ):
            source = self.ops[layer.source].out if self.ops else Batch()
            op = Op(source=source, out=_batch(layer, source, count), memory=memory, plan=plan, block=block)
            op.columns, op.width, op.in_width = layer.grid.width, layer.width, self.layers[layer.source].width
            self._configure(op, layer, queue, rule)
            self.ops.append(op)
        self.program = Program(ops=np.array([op.address for op in self.ops], np.int64), turns=state.turns)

    def _configure(self, op: Op, layer: Layer, queue: Queue, rule: DropoutRule) -> None:
        if isinstance(layer, Sliding):
            op.x, op.y = _reach(layer.x), _reach(layer.y)
        match layer:
            case Input():
                op.kind, op.queue = records.INPUT, queue
                op.with_delay, op.with_polarity = "d" in layer.mode, "p" in layer.mode
            case Conv():
                op.kind, op.submanifold = records.CONV, layer.submanifold
            case Pool():
                op.kind, op.mean = records.POOL, layer.mean
            case Dropout():
                op.kind, op.window, op.phase = records.DROPOUT, layer.window, rule == "last"
            case Linear():
                op.kind = records.LINEAR
            case Merge():
                op.kind, op.other, op.concatenate = (
                    records.MERGE,
                    self.ops[layer.other].out,
                    layer.concatenate,
                )


@lru_cache(maxsize=256)
def _reach(axis: Axis) -> Reach:
    offset = np.arange(axis.size) + axis.padding
    first = np.clip((offset - axis.kernel) // axis.stride + 1, 0, axis.cells).astype(np.uint32)
    end = np.clip(offset // axis.stride + 1, 0, axis.cells).astype(np.uint32)
    return Reach(first=first, end=end, kernel=axis.kernel, stride=axis.stride, padding=axis.padding)


def _cells_reached(layer: Sliding) -> int:
    return layer.x.spread(1) * layer.y.spread(1)


def _row_bounds(layers: tuple[Layer, ...], chunk: int, capacity: int) -> list[int]:
    """The most events that can leave each layer. One timestamp can do no more than fill a grid."""
    rows = [capacity]
    for layer, fan in zip(layers[1:], fan_outs(layers)[1:], strict=True):
        count = rows[layer.source]
        if isinstance(layer, Conv) and not layer.submanifold:
            count *= _cells_reached(layer)
        if isinstance(layer, Sliding):
            count = min(count, chunk * fan + layer.grid.area)
        elif isinstance(layer, Dropout):
            count = min(count, count // layer.window + layer.grid.area)
        rows.append(count)
    return rows


def _batch(layer: Layer, source: Batch, rows: int) -> Batch:
    columns = padded(layer.width, TILE_VECTORS) if isinstance(layer, Linear) else padded(layer.width)
    features = aligned_zeros((rows, columns), np.float32)
    if isinstance(layer, Linear | Merge):
        return Batch(t=source.t, x=source.x, y=source.y, features=features)
    x, y = aligned_zeros((2, rows), np.uint32)
    return Batch(t=aligned_zeros(rows, np.int64), x=x, y=y, features=features)


def _plans(layers: tuple[Layer, ...], rows: list[int], blocks: list[int]) -> list[Plan]:
    """Layers run one after another, so their plans share the same storage."""
    link_shapes, gate_shapes = {}, {}
    for index, layer in enumerate(layers):
        if isinstance(layer, Conv):
            inputs, reached = rows[layer.source], _cells_reached(layer)
            link_shapes[index] = layer.taps, inputs | 1  # odd, to spread the taps over the cache's sets
            steps = min(inputs * reached, blocks[index] * reached + layer.grid.area)
            gate_shapes[index] = steps, 4 * padded(layer.width)
    longest = max(rows + [steps for steps, _ in gate_shapes.values()]) + 1
    names = "target", "step_slot", "step_wave", "step_output", "wave_end", "order", "order_slot"
    shared = {name: aligned_zeros(longest, np.uint32) for name in names}
    shared["hit_end"] = shared["target"]
    shared["latest"] = aligned_zeros(layers[0].grid.area, np.uint32)
    most_links = max(map(math.prod, link_shapes.values()), default=0)
    shared["hit_slot"], shared["hit_tap"], *links = aligned_zeros((4, most_links), np.uint32)
    gates = aligned_zeros(max(map(math.prod, gate_shapes.values()), default=0), np.float32)

    plans = [Plan(**shared) for _ in layers]
    for index, shape in link_shapes.items():
        plan = plans[index]
        plan.link_count = np.zeros(shape[0], np.uint32)
        plan.link_input, plan.link_step = (each[: math.prod(shape)].reshape(shape) for each in links)
        plan.gates = gates[: math.prod(gate_shapes[index])].reshape(gate_shapes[index])
    return plans
