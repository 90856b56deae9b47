"""One stream's FARSE-CNN."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from farse_runtime.backends.backend import Backend
from farse_runtime.compiled.arrays import Matrix
from farse_runtime.compiled.matmul import pack
from farse_runtime.engine import Arrays, Engine, LayerCount
from farse_runtime.events.rules import EARLIEST_US
from farse_runtime.farsecnn.cell import pack_cell
from farse_runtime.farsecnn.executor import Executor, ExecutorFactory
from farse_runtime.farsecnn.layers import Conv, Dropout
from farse_runtime.farsecnn.lookahead import Lookahead
from farse_runtime.farsecnn.native import NativeExecutor
from farse_runtime.farsecnn.network import FarseNetwork
from farse_runtime.farsecnn.placed import PlacedExecutor
from farse_runtime.farsecnn.records import Weights
from farse_runtime.farsecnn.runner import Runner, collect
from farse_runtime.farsecnn.state import State
from farse_runtime.farsecnn.workspace import Workspace
from farse_runtime.intake import Queue
from farse_runtime.network.layers import Layer
from farse_runtime.output import Output, join
from farse_runtime.snapshot import take

NATIVE_THREADS = True


def pack_layer(layer: Layer, constants: list[list[Matrix]]) -> Weights:
    if not isinstance(layer, Conv):
        weight, bias = constants[0]
        return Weights(inputs=pack([weight], bias))
    taps: dict[int, Matrix] = {}
    for group, (weight,) in zip(layer.tap_groups, constants[:-1], strict=True):
        taps.update(zip(group, np.split(weight, len(group), axis=1), strict=True))
    return pack_cell([taps[tap] for tap in range(layer.taps)], *constants[-1])


class _Executors(ExecutorFactory):
    def __init__(self, backend: Backend) -> None:
        self._backend, self.pipelines = backend, 1 if backend.placement else backend.threads

    def block_size(self, layer: Conv) -> int:
        """A graph runtime wants few and full waves.

        Natively, a narrow layer wants its gates in the cache, and a wide one many rows for each weight.
        """
        if layer.name in self._backend.placement:
            return 2048
        return 128 if layer.taps == 1 else 24 if layer.width < 64 else 96

    def executor(self, workspace: Workspace) -> Executor:
        for layer, op in zip(workspace.layers, workspace.ops, strict=True):
            if layer.name in self._backend.weights:
                op.weights = self._backend.weights[layer.name]
        return (
            PlacedExecutor(workspace, self._backend) if self._backend.placement else NativeExecutor(workspace)
        )


class _FarseEngine(Engine):
    def __init__(self, network: FarseNetwork, queue: Queue, backend: Backend) -> None:
        self._network, self._state, self._nothing = network, State(network.layers), join([], network)
        self._runner = Runner(self._state, queue, network.rule(whole_sample=False), _Executors(backend))
        self._lookahead: Lookahead | None = None

    def run(self, ready: int) -> Output:
        runner, network = self._runner, self._network
        if ready > runner.few or (ready and self.observer):
            return join([Output(*part, network) for part in runner.run(ready, self.observer)], network)
        if ready and (count := runner.executors[0].run(0, ready)):
            return Output(*collect(runner.executors[0], count), network)
        return self._nothing

    def run_sample(self, ready: int) -> Output:
        if ready and self._network.looks_ahead:
            self._lookahead = self._lookahead or Lookahead(self._network.layers, self._runner.queue)
            self._lookahead.seed(self._state, ready)
        return self.run(ready)

    def reset(self, interrupted: bool) -> None:
        self._state.reset()
        if interrupted:
            self._runner.renew()

    def counts(self) -> list[LayerCount]:
        return self._state.counts()

    def touched_bytes(self) -> int:
        return self._state.touched_bytes()

    def layer_output(self, index: int) -> tuple[NDArray[Any], NDArray[Any]]:
        out = self._runner.executors[0].workspace.ops[index].out
        places = np.stack([column[: out.count] for column in (out.t, out.x, out.y)], axis=1)
        return places, out.features[: out.count, : self._network.layers[index].width].copy()

    def arrays(self) -> Arrays:
        arrays = {}
        for index in self._state.stateful:
            name = self._network.layers[index].name
            arrays[f"{name}.cells"], arrays[f"{name}.values"] = self._state.read(index)
        return arrays

    def check_arrays(self, arrays: Arrays, newest: int) -> None:
        for index in self._state.stateful:
            _check_layer(arrays, self._network.layers[index], newest)

    def load_arrays(self, arrays: Arrays) -> None:
        for index in self._state.stateful:
            name = self._network.layers[index].name
            self._state.write(index, arrays[f"{name}.cells"], arrays[f"{name}.values"])


new_engine = _FarseEngine


def _check_layer(arrays: Arrays, layer: Layer, newest: int) -> None:
    cells = take(arrays, f"{layer.name}.cells", np.uint32, (None,), 0, layer.grid.area - 1)
    if len(np.unique(cells)) < len(cells):
        raise ValueError(f"{layer.name}.cells repeats a cell")
    name = f"{layer.name}.values"
    if isinstance(layer, Conv):
        # |c| grows by at most 1 a step, and float32 stops counting at 2**24.
        take(arrays, name, np.float32, (len(cells), 2, layer.width), -(2**25), 2**25)
    else:
        low, high = (0, layer.window - 1) if isinstance(layer, Dropout) else (EARLIEST_US, newest)
        take(arrays, name, np.int64, (len(cells),), low, high)
