"""What a backend must provide, and the walk through the layers that backends share."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Literal, TypeAlias

from farse_runtime.compiled.jit import direct
from farse_runtime.engine.router import route
from farse_runtime.engine.weightless import carry
from farse_runtime.engine.workspace import Workspace
from farse_runtime.network.layers import Conv

Stage: TypeAlias = Literal["start", "routed", "computed", "finished"]
Observer: TypeAlias = Callable[["Executor", int, Stage], None]


class Executor:
    """Carries out the plans of one workspace."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self.last_calls = 0  # of kernels or graphs, for the last plan

    def compute(self, index: int) -> int:
        """Carry out a layer's current plan, and return how many calls it took.

        This serves the layers that have no weights. A backend extends it to convolutions and linear layers.
        """
        direct(carry)(self.workspace.ops[index])
        return 1

    def run(self, start: int, stop: int) -> int:
        """Take the queue's events from `start` up to `stop` through the network, and count the results."""
        return self.walk(start, stop, lambda executor, index, stage: None)

    def walk(self, start: int, stop: int, observe: Observer) -> int:
        """`run`, with a report after each piece of work."""
        ops, plan_block = self.workspace.ops, direct(route)
        ops[0].offset, ops[0].source.count = start, stop - start
        observe(self, 0, "start")
        for index, op in enumerate(ops):
            done, inputs = 0, op.source.count
            op.out.count = 0
            while done < inputs:
                done = plan_block(op, done)
                observe(self, index, "routed")
                self.last_calls = self.compute(index)
                observe(self, index, "computed")
            if inputs:
                observe(self, index, "finished")
        return ops[-1].out.count

    def run_in_turn(self, start: int, stop: int, turn: int, cancelled: Callable[[], bool]) -> int:
        """`run` for chunk number `turn`, entering each layer only after the chunk before has left it."""
        raise NotImplementedError("this backend runs one chunk at a time")


class Backend(ABC):
    """A model's weights, ready to run somewhere. Many streams share one."""

    device: str
    pipelines = 1  # how many chunks may be under way at once, each on its own thread

    @abstractmethod
    def block_size(self, layer: Conv) -> int:
        """How many inputs to plan at once."""

    @abstractmethod
    def executor(self, workspace: Workspace) -> Executor: ...
