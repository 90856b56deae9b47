"""Carries out plans in the Numba kernels."""

import time
from collections.abc import Callable

from farse_runtime.compiled.jit import direct
from farse_runtime.farsecnn.executor import Executor
from farse_runtime.farsecnn.kernels import ALONE, WAITING, compute, run_network
from farse_runtime.farsecnn.workspace import Workspace


class NativeExecutor(Executor):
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
