"""The native backend: Numba kernels, with the weights of the bundle's ONNX graphs."""

import time
from collections.abc import Callable

import numpy as np

from farse_runtime import graphs
from farse_runtime.backends.cell import pack_cell
from farse_runtime.backends.native_kernels import ALONE, WAITING, compute, run_network
from farse_runtime.backends.onnx_weights import read_constants
from farse_runtime.bundle import Bundle
from farse_runtime.compiled.arrays import Matrix
from farse_runtime.compiled.jit import direct
from farse_runtime.compiled.matmul import pack
from farse_runtime.engine.executor import Backend, Executor
from farse_runtime.engine.records import Weights
from farse_runtime.engine.workspace import Workspace
from farse_runtime.network.layers import Conv, Linear


class _NativeBackend(Backend):
    def __init__(self, bundle: Bundle, device: str, threads: int) -> None:
        self.device, self.pipelines = device, threads
        self._weights = {
            index: _conv_weights(bundle, layer) if isinstance(layer, Conv) else _linear_weights(bundle, layer)
            for index, layer in enumerate(bundle.network.layers)
            if isinstance(layer, Conv | Linear)
        }

    def block_size(self, layer: Conv) -> int:
        """A narrow layer wants its gates in the cache, and a wide one many rows for each weight it reads."""
        return 128 if layer.taps == 1 else 24 if layer.width < 64 else 96

    def executor(self, workspace: Workspace) -> Executor:
        for index, weights in self._weights.items():
            workspace.ops[index].weights = weights
        return _NativeExecutor(workspace)


load = _NativeBackend


class _NativeExecutor(Executor):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self._program, self._run_network = workspace.program, direct(run_network)

    def compute(self, index: int) -> int:
        direct(compute)(self.workspace.ops[index])
        return 1

    def run(self, start: int, stop: int) -> int:
        return self._run_network(self._program, start, stop, ALONE)

    def run_in_turn(self, start: int, stop: int, turn: int, cancelled: Callable[[], bool]) -> int:
        try:
            while (count := self._run_network(self._program, start, stop, turn)) == WAITING:
                if cancelled():
                    return 0
                time.sleep(0)
            return count
        finally:
            self._program.resume = 0


def _conv_weights(bundle: Bundle, layer: Conv) -> Weights:
    taps: dict[int, Matrix] = {}
    for group, graph in zip(layer.tap_groups, graphs.projections(layer), strict=True):
        taps.update(zip(group, np.split(read_constants(bundle, graph)[0], len(group), axis=1), strict=True))
    return pack_cell([taps[tap] for tap in range(layer.taps)], *read_constants(bundle, graphs.step(layer)))


def _linear_weights(bundle: Bundle, layer: Linear) -> Weights:
    weight, bias = read_constants(bundle, graphs.linear(layer))
    return Weights(inputs=pack([weight], bias))
