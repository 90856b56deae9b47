"""Routes a batch of samples with the runtime's router, and keeps every layer's plans."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from farse_runtime import intake
from farse_runtime.compiled.arrays import Longs, Matrix
from farse_runtime.events.rules import Events
from farse_runtime.farsecnn.executor import Executor, ExecutorFactory
from farse_runtime.farsecnn.layers import Conv, Dropout, Input, Pool
from farse_runtime.farsecnn.lookahead import Lookahead
from farse_runtime.farsecnn.network import FarseNetwork
from farse_runtime.farsecnn.runner import Runner
from farse_runtime.farsecnn.state import State
from farse_runtime.farsecnn.workspace import Workspace
from farse_training.farsecnn.tape import Tape, new_tape, record

# By layer, the touched cells and their values. Pixel times count back from the last event.
StoredState: TypeAlias = dict[int, tuple[NDArray[Any], NDArray[Any]]]


@dataclass
class BatchPlan:
    """Events are numbered through the whole batch, sample after sample, and anew after each layer."""

    tapes: dict[int, Tape]
    stored: dict[int, Matrix]  # a convolution's starting states, [rows, 2, width]
    counts: list[int]  # events that leave each layer
    features: list[Matrix] = field(default_factory=list)
    targets: dict[int, list[Longs]] = field(default_factory=dict)  # each input's output, or -1
    t: list[Longs] = field(default_factory=list)
    ends: list[int] = field(default_factory=list)  # of each sample's outputs
    finals: list[StoredState] = field(
        default_factory=list
    )  # with rows of the tape for a convolution's values


class Planner(ExecutorFactory):
    def __init__(self, network: FarseNetwork) -> None:
        self._network = network
        self._queue, self._state = intake.new_queue(network.sensor), State(network.layers)
        self._lookahead = Lookahead(network.layers, self._queue) if network.looks_ahead else None
        self._runner = Runner(self._state, self._queue, network.rule(whole_sample=False), self)
        self.batch = BatchPlan({}, {}, [])

    def block_size(self, layer: Conv) -> int:
        return 512 if layer.taps == 1 else 64 if layer.width < 64 else 128

    def executor(self, workspace: Workspace) -> Executor:
        return _Recorder(workspace, self)

    def plan(
        self, samples: Sequence[Events], starts: Sequence[StoredState | None], keep_finals: bool
    ) -> BatchPlan:
        layers = self._network.layers
        stored = {
            index: np.concatenate(
                [np.zeros((0, 2, layer.width), np.float32), *(start[index][1] for start in starts if start)]
            )
            for index, layer in enumerate(layers)
            if isinstance(layer, Conv)
        }
        tapes = {
            index: new_tape(layer, len(stored[index]))
            for index, layer in enumerate(layers)
            if isinstance(layer, Conv)
        }
        batch = self.batch = BatchPlan(tapes, stored, [0] * len(layers))
        next_stored = dict.fromkeys(tapes, 1)
        for events, start in zip(samples, starts, strict=True):
            self._state.reset()
            intake.clear(self._queue)
            intake.admit(self._queue, events)
            if start:
                self._start_from(start, next_stored)
            if ready := self._queue.count:
                if self._lookahead:
                    self._lookahead.seed(self._state, ready)
                batch.t += [t for t, _ in self._runner.run(ready)]
            batch.ends.append(batch.counts[-1])
            if keep_finals:
                batch.finals.append(self._final())
            for index, tape in tapes.items():
                tape.latest[: self._state.memories[index].used] = 0
        return batch

    def _start_from(self, start: StoredState, next_stored: dict[int, int]) -> None:
        """The sample goes on where the stored one ended."""
        for index, (cells, values) in start.items():
            if isinstance(self._network.layers[index], Input):
                values = values + self._queue.events[0, 0]
            self._state.write(index, cells, values)
            if index in next_stored:
                self.batch.tapes[index].latest[: len(cells)] = next_stored[index] + np.arange(len(cells))
                next_stored[index] += len(cells)

    def _final(self) -> StoredState:
        final = {index: self._state.read(index) for index in self._state.stateful}
        final[0] = final[0][0], final[0][1] - self._queue.newest
        for index, tape in self.batch.tapes.items():
            final[index] = final[index][0], tape.latest[: len(final[index][0])].copy()
        return final


class _Recorder(Executor):
    def __init__(self, workspace: Workspace, planner: Planner) -> None:
        super().__init__(workspace)
        self._planner = planner

    def run(self, start: int, stop: int) -> int:
        batch, count = self._planner.batch, super().run(start, stop)
        for index, op in enumerate(self.workspace.ops):
            batch.counts[index] += op.out.count
        for index, tape in batch.tapes.items():
            tape.inputs, tape.outputs = batch.counts[self.workspace.layers[index].source], batch.counts[index]
        return count

    def compute(self, index: int) -> int:
        batch, layer, op = self._planner.batch, self.workspace.layers[index], self.workspace.ops[index]
        if isinstance(layer, Conv):
            record(batch.tapes[index], op)
        elif isinstance(layer, Input):
            super().compute(index)
            batch.features.append(op.out.features[: op.out.count, : layer.width].copy())
        elif isinstance(layer, Pool | Dropout):
            target = op.plan.target[: op.source.count].view(np.int32).astype(np.int64)
            batch.targets.setdefault(index, []).append(np.where(target < 0, -1, target + batch.counts[index]))
        return 0
