"""One stream's SlideGCN."""

from collections import Counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from farse_runtime.backends.backend import Backend
from farse_runtime.compiled.arrays import Matrix
from farse_runtime.compiled.host import padded
from farse_runtime.compiled.jit import direct
from farse_runtime.compiled.matmul import pack
from farse_runtime.engine import Arrays, Engine, LayerCount, unobserved
from farse_runtime.events.rules import EARLIEST_US, new_events
from farse_runtime.intake import Queue
from farse_runtime.network.layers import Layer
from farse_runtime.network.network import HEAD
from farse_runtime.output import Output, join
from farse_runtime.slidegcn.kernels import compute, run_ticks
from farse_runtime.slidegcn.layers import Dense, Messages, Nodes, Readout, Spline, Update, VoxelPool, flops
from farse_runtime.slidegcn.network import SlideNetwork
from farse_runtime.slidegcn.records import COLUMN, ROW, TIME, Weights
from farse_runtime.slidegcn.router import route
from farse_runtime.slidegcn.state import MAX_NODES, State
from farse_runtime.slidegcn.window import take_tick
from farse_runtime.snapshot import check_range, take

NATIVE_THREADS = False  # Each tick needs the one before it.


def pack_layer(layer: Layer, constants: list[list[Matrix]]) -> Weights:
    (tensors,), weights = constants, Weights()
    if isinstance(layer, Dense | Update):
        weights.activation = np.zeros((3, padded(layer.width)), np.float32)
        weights.activation[:, : layer.width] = np.concatenate(tensors[-3:])
        tensors = tensors[:-3]
    if tensors:
        bias = tensors[1] if len(tensors) > 1 else None
        weights.matrices = pack(np.hsplit(tensors[0], tensors[0].shape[1] // layer.width), bias)
    return weights


class _SlideEngine(Engine):
    def __init__(self, network: SlideNetwork, queue: Queue, backend: Backend) -> None:
        self._network, self._state, self._nothing = network, State(network, queue), join([], network)
        self._placed = {}
        for index, (layer, stage) in enumerate(zip(network.layers, self._state.stages, strict=True)):
            if layer.name in backend.weights:
                stage.weights = backend.weights[layer.name]
            if layer.name in backend.placement:
                self._placed[index] = backend.bind(layer)[0], backend.placement[layer.name].min_rows
            if layer.name == HEAD:
                self._logits = stage.out[:, : layer.width]
        self._run_ticks = direct(run_ticks)
        self._placed_counts: Counter[tuple[int, str]] = Counter()
        self._first = self._state.window.end

    def run(self, ready: int) -> Output:
        window, parts = self._state.window, []
        for span in self._state.chunks(ready):
            window.answers = 0
            if self._placed or self.observer:
                self._walk(*span)
            else:
                self._run_ticks(self._state.program, *span)
            if count := window.answers:
                stability = None
                if self._network.has_stability:  # a sigmoid that cannot overflow
                    stability = 0.5 + 0.5 * np.tanh(0.5 * self._state.stages[-1].out[:count, 0])
                t, logits = window.answer_t[:count].copy(), self._logits[:count].copy()
                parts.append(Output(t, logits, self._network, stability))
        return join(parts, self._network) if parts else self._nothing

    def _walk(self, start: int, stop: int) -> None:
        """`run_ticks`, with Python between the layers."""
        window, observe = self._state.window, self.observer or unobserved
        while start < stop:
            observe(0, "start", 0)
            start = direct(take_tick)(window, start, stop)
            observe(0, "routed", 0)
            for index, stage in enumerate(self._state.stages if window.due else []):
                if index:
                    edges = stage.edges
                    direct(route)(stage)
                    observe(index, "routed", 0)
                    observe(index, "computed", self._compute(index, stage.edges - edges))
                observe(index, "finished", 0)

    def _compute(self, index: int, edges: int) -> int:
        """A graph gives all of a source's messages at once, where the native kernel gives the wanted ones."""
        layer, stage = self._network.layers[index], self._state.stages[index]
        if not (layer.graphs and (count := stage.count)):
            return 0
        if index not in self._placed or count < self._placed[index][1]:
            direct(compute)(stage)
            return 1
        self._placed_counts[index, "nodes"] += count
        self._placed_counts[index, "edges"] += edges
        out = stage.out.reshape(-1, layer.taps if isinstance(layer, Messages) else 1, stage.out.shape[1])
        rows = stage.source_rows, stage.out_rows
        return self._placed[index][0].map_rows(stage.source, out[:, :, : layer.width], count, rows)

    def reset(self, interrupted: bool) -> None:
        self._state.reset()
        self._placed_counts.clear()
        self._first = self._state.window.end

    def counts(self) -> list[LayerCount]:
        stages, events = self._state.stages, self._state.window.end - self._first
        counts = []
        for index, (layer, stage) in enumerate(zip(self._network.layers, stages, strict=True)):
            fed = stages[layer.source]
            placed = [self._placed_counts[index, name] for name in ("nodes", "edges")]
            counted = fed if isinstance(layer, VoxelPool) else stage
            counts.append(
                LayerCount(
                    layer.name,
                    events_in=fed.nodes if layer.source else events,
                    events_out=stage.nodes if index else events,
                    steps=stage.nodes,
                    waves=stages[-1].nodes,
                    flops=flops(layer, counted.nodes, counted.edges),
                    placed_rows=placed[0],
                    placed_flops=flops(layer, *placed),
                    batch_flops=flops(layer, counted.live_nodes, counted.live_edges),
                    in_degree=stage.live_edges / max(1, stage.live_nodes),
                )
            )
        return counts

    def touched_bytes(self) -> int:
        return self._state.touched_bytes()

    def layer_output(self, index: int) -> tuple[NDArray[Any], NDArray[Any]]:
        """Every live node, changed or not."""
        state, window = self._state, self._state.window
        layer, stage = self._network.layers[index], state.stages[index]
        if isinstance(layer, Nodes | Spline):
            rows = state.live_rows()
            values = window.y if index else window.features
            return window.table[rows][:, [TIME, COLUMN, ROW]], values[rows, : layer.width]
        if index not in state.voxels:
            return np.array([[window.newest, 0, 0]]), stage.out[stage.out_rows, : layer.width]
        cells = state.voxels[index].live()
        places = np.column_stack([np.full(len(cells), window.newest), *state.voxels[index].places(cells)])
        return places, (stage.level.pooled if isinstance(layer, Readout) else stage.out)[cells, : layer.width]

    def arrays(self) -> Arrays:
        """All else follows from the live nodes, and is computed again for the next answer."""
        places, features = self.layer_output(0)
        return {
            "nodes.txy": places,
            "nodes.features": features,
            "pending": np.array(self._state.window.pending),
        }

    def check_arrays(self, arrays: Arrays, newest: int) -> None:
        places = take(arrays, "nodes.txy", np.int64, (None, 3), EARLIEST_US, 2**63 - 1)
        for column, side in zip(places.T[1:], self._network.sensor, strict=True):
            check_range("nodes.txy", column, 0, side - 1)
        t = places[:, 0]
        if len(t) > MAX_NODES or (t[1:] < t[:-1]).any() or (t > newest).any():
            raise ValueError("nodes.txy has too many nodes, or times that are out of order")
        take(arrays, "nodes.features", np.float32, (len(t), self._network.layers[0].width), -1, 1)
        take(arrays, "pending", np.int64, (), 0, min(1, len(t)))

    def load_arrays(self, arrays: Arrays) -> None:
        (t, x, y), features = arrays["nodes.txy"].T, arrays["nodes.features"]
        self._state.fill(new_events(t, x, y, features[:, 0] > 0), features)
        self._state.window.pending, self._first = int(arrays["pending"]), self._state.window.end


new_engine = _SlideEngine
