"""The `whole-sample` rule of Temporal Dropout, under which each position's final event passes."""

from collections.abc import Iterator

from farse_runtime.farsecnn.executor import Executor, ExecutorFactory
from farse_runtime.farsecnn.layers import Axis, Conv, Dropout, Pool
from farse_runtime.farsecnn.runner import Runner
from farse_runtime.farsecnn.state import State
from farse_runtime.farsecnn.workspace import Workspace
from farse_runtime.intake import Queue
from farse_runtime.network.layers import Layer


class Lookahead(ExecutorFactory):
    """Finds the counters' starting values by routing the sample, with no arithmetic.

    What reaches one Temporal Dropout depends on the counters of those before it, so each needs a pass.
    """

    def __init__(self, layers: tuple[Layer, ...], queue: Queue) -> None:
        self._state = State(tuple(_routing_only(layers)))
        self._runner = Runner(self._state, queue, "first", self)

    def block_size(self, layer: Conv) -> int:
        return 256

    def executor(self, workspace: Workspace) -> Executor:
        return _Scout(workspace)

    def seed(self, state: State, ready: int) -> None:
        """Set the counters of a fresh state, for the sample in the queue's first `ready` events."""
        seeded: list[int] = []
        for index, layer in enumerate(state.layers):
            if isinstance(layer, Dropout):
                self._state.reset()
                for earlier in seeded:
                    self._state.write(earlier, *state.read(earlier))
                self._runner.run(ready)
                cells, totals = self._state.read(index)
                state.write(index, cells, (1 - totals) % layer.window)
                seeded.append(index)


class _Scout(Executor):
    def compute(self, index: int) -> int:
        return 0


def _routing_only(layers: tuple[Layer, ...]) -> Iterator[Layer]:
    """A submanifold convolution passes on the same events as a 1×1 pool, which is quicker to route."""
    for layer in layers:
        if isinstance(layer, Conv) and layer.submanifold:
            x, y = (Axis(size, 1, 1) for size in layer.grid)
            yield Pool(layer.name, layer.source, layer.grid, layer.width, x, y, mean=False)
        else:
            yield layer
