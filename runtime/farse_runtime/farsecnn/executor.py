"""The walk through the layers, which every way of carrying out plans shares."""

from abc import ABC, abstractmethod
from collections.abc import Callable

from farse_runtime.compiled.jit import direct
from farse_runtime.engine import Observer, unobserved
from farse_runtime.farsecnn.layers import Conv
from farse_runtime.farsecnn.router import route
from farse_runtime.farsecnn.weightless import carry
from farse_runtime.farsecnn.workspace import Workspace


class Executor:
    """Carries out the plans of one workspace."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace

    def compute(self, index: int) -> int:
        """Carry out a layer's current plan, and return how many calls it took.

        This serves the layers that have no weights. A subclass extends it to convolutions and linear layers.
        """
        direct(carry)(self.workspace.ops[index])
        return 1

    def run(self, start: int, stop: int) -> int:
        """Take the queue's events from `start` up to `stop` through the network, and count the results."""
        return self.walk(start, stop, unobserved)

    def walk(self, start: int, stop: int, observe: Observer) -> int:
        """`run`, with a report after each piece of work."""
        ops, plan_block = self.workspace.ops, direct(route)
        ops[0].offset, ops[0].source.count = start, stop - start
        observe(0, "start", 0)
        for index, op in enumerate(ops):
            done, inputs = 0, op.source.count
            op.out.count = 0
            while done < inputs:
                done = plan_block(op, done)
                observe(index, "routed", 0)
                observe(index, "computed", self.compute(index))
            if inputs:
                observe(index, "finished", 0)
        return ops[-1].out.count

    def run_in_turn(self, start: int, stop: int, turn: int, cancelled: Callable[[], bool]) -> int:
        """`run` for chunk number `turn`, entering each layer only after the chunk before has left it."""
        raise NotImplementedError("this executor runs one chunk at a time")


class ExecutorFactory(ABC):
    """Gives each of a runner's workspaces its executor."""

    pipelines = 1  # how many chunks may be under way at once, each on its own thread

    @abstractmethod
    def block_size(self, layer: Conv) -> int:
        """How many inputs to plan at once."""

    @abstractmethod
    def executor(self, workspace: Workspace) -> Executor: ...
