"""Runs plans through the exported graphs. A runtime only has to say how to call one graph."""

import math
from abc import abstractmethod
from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from farse_runtime import graphs
from farse_runtime.backends.graph_glue import Projecting, Stepping, exchange_state, exchange_terms
from farse_runtime.compiled.arrays import Matrix
from farse_runtime.compiled.jit import direct
from farse_runtime.compiled.memory import aligned_zeros
from farse_runtime.engine.executor import Backend, Executor
from farse_runtime.engine.records import Op
from farse_runtime.engine.workspace import Workspace
from farse_runtime.network.layers import Conv, Linear

# Runs a graph on the first n rows of its input buffers, and fills as many rows of its output buffers.
Call: TypeAlias = Callable[[int], None]
_BUFFER_FLOATS = 2**16  # for one call, so that they stay in the L2 cache


class GraphBackend(Backend):
    @abstractmethod
    def bind(self, graph: graphs.Graph, buffers: dict[str, Matrix]) -> Call:
        """Tie a graph to one stream's buffers, which are named as its tensors."""

    def block_size(self, layer: Conv) -> int:
        """Large blocks have fewer and fuller waves, which matters more here than the cache does."""
        return 2048

    def executor(self, workspace: Workspace) -> Executor:
        return _GraphExecutor(workspace, self)


class _GraphExecutor(Executor):
    def __init__(self, workspace: Workspace, backend: GraphBackend) -> None:
        super().__init__(workspace)
        self._layers = {
            index: _conv(backend, layer, op) if isinstance(layer, Conv) else _linear(backend, layer, op)
            for index, (layer, op) in enumerate(zip(workspace.layers, workspace.ops, strict=True))
            if isinstance(layer, Conv | Linear)
        }

    def compute(self, index: int) -> int:
        return self._layers[index]() if index in self._layers else super().compute(index)


def _buffers(graph: graphs.Graph) -> dict[str, Matrix]:
    widths = graph.inputs | graph.outputs
    rows = min(1024, max(128, 2 ** int(math.log2(_BUFFER_FLOATS / sum(widths.values())))))
    return {name: aligned_zeros((rows, width), np.float32) for name, width in widths.items()}


def _conv(backend: GraphBackend, layer: Conv, op: Op) -> Callable[[], int]:
    projections = []
    for group, graph in zip(layer.tap_groups, graphs.projections(layer), strict=True):
        buffers = _buffers(graph)
        job = Projecting(
            taps=np.array(group, np.uint32), row_of=np.zeros(len(buffers["x"]), np.uint32), **buffers
        )
        job.done, job.taken = np.zeros((2, len(group)), np.uint32)
        projections.append((job, backend.bind(graph, buffers)))
    buffers = _buffers(graphs.step(layer))
    stepping, step = Stepping(**buffers), backend.bind(graphs.step(layer), buffers)
    next_inputs, next_steps = direct(exchange_terms), direct(exchange_state)

    def apply() -> int:
        calls = 0
        for job, project in projections:
            fresh = True
            while rows := next_inputs(op, job, fresh):
                project(rows)
                calls, fresh = calls + 1, False
        while rows := next_steps(op, stepping):
            step(rows)
            calls += 1
        return calls

    return apply


def _linear(backend: GraphBackend, layer: Linear, op: Op) -> Callable[[], int]:
    buffers = _buffers(graphs.linear(layer))
    x, y, call = buffers["x"], buffers["y"], backend.bind(graphs.linear(layer), buffers)
    source, out = op.source.features[:, : layer.in_width], op.out.features[:, : layer.width]

    def apply() -> int:
        starts = range(0, op.out.count, len(x))
        for start in starts:
            rows = min(len(x), starts.stop - start)
            x[:rows] = source[start : start + rows]
            call(rows)
            out[start : start + rows] = y[:rows]
        return len(starts)

    return apply
