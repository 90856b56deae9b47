"""Carries out plans through the exported graphs, where a placement says so, and natively otherwise."""

from collections.abc import Callable

import numpy as np

from farse_runtime.backends.backend import Backend
from farse_runtime.backends.runtime import Bound
from farse_runtime.compiled.jit import direct
from farse_runtime.farsecnn import kernels
from farse_runtime.farsecnn.bounds import fan_outs
from farse_runtime.farsecnn.executor import Executor
from farse_runtime.farsecnn.glue import Projecting, Stepping, exchange_state, exchange_terms
from farse_runtime.farsecnn.layers import Conv
from farse_runtime.farsecnn.native import NativeExecutor
from farse_runtime.farsecnn.records import Op
from farse_runtime.farsecnn.workspace import Workspace


class PlacedExecutor(Executor):
    def __init__(self, workspace: Workspace, backend: Backend) -> None:
        super().__init__(workspace)
        self._native = NativeExecutor(workspace) if backend.weights else Executor(workspace)
        self._layers: dict[int, Callable[[], int]] = {}
        fewest, fans = [], fan_outs(workspace.layers)
        for index, (layer, op) in enumerate(zip(workspace.layers, workspace.ops, strict=True)):
            if place := backend.placement.get(layer.name):
                graphs = backend.bind(layer)
                self._layers[index] = (
                    _conv(layer, op, graphs, place.min_rows)
                    if isinstance(layer, Conv)
                    else _linear(op, graphs[0], place.min_rows)
                )
                spread = layer.taps if isinstance(layer, Conv) else 1
                fewest.append(-(-place.min_rows // (fans[layer.source] * spread)))
        self._fewest_events = min(fewest)  # that could fill any call enough

    def run(self, start: int, stop: int) -> int:
        thin = stop - start < self._fewest_events
        return self._native.run(start, stop) if thin else super().run(start, stop)

    def compute(self, index: int) -> int:
        return self._layers[index]() if index in self._layers else self._native.compute(index)


def _conv(layer: Conv, op: Op, graphs: list[Bound], min_rows: int) -> Callable[[], int]:
    projections = []
    for group, bound in zip(layer.tap_groups, graphs[:-1], strict=True):
        row_of = np.zeros(len(bound.buffers["x"]), np.uint32)
        job = Projecting(taps=np.array(group, np.uint32), row_of=row_of, **bound.buffers)
        job.done, job.taken = np.zeros((2, len(group)), np.uint32)
        projections.append((job, bound.call))
    stepping, step = Stepping(min_rows=min_rows, **graphs[-1].buffers), graphs[-1].call
    next_inputs, next_steps, plan = direct(exchange_terms), direct(exchange_state), op.plan

    def apply() -> int:
        calls = 0
        if min_rows > 1 and plan.stop - plan.start < min_rows:
            direct(kernels.add_terms)(op)
            calls += 1
        else:
            for job, project in projections:
                fresh = True
                while rows := next_inputs(op, job, fresh):
                    project(rows)
                    calls, fresh = calls + 1, False
        while rows := next_steps(op, stepping):
            step(rows)
            calls += 1
        if min_rows > 1 and stepping.waves_done < plan.waves:
            direct(kernels.step_waves)(op, stepping.waves_done)
            calls += 1
        return calls

    return apply


def _linear(op: Op, bound: Bound, min_rows: int) -> Callable[[], int]:
    source, out = op.source.features, op.out.features[:, : op.width]

    def apply() -> int:
        if (count := op.out.count) < min_rows:
            direct(kernels.compute)(op)
            return 1
        op.memory.placed_links += count
        return bound.map_rows(source, out, count)

    return apply
