"""Cuts the ready events into chunks, and takes them through the network on one thread or several."""

import itertools
import threading
from concurrent.futures import ThreadPoolExecutor, wait
from typing import TypeAlias

import numpy as np

from farse_runtime.compiled.arrays import Longs, Matrix
from farse_runtime.engine import Observer
from farse_runtime.farsecnn.description import DropoutRule
from farse_runtime.farsecnn.executor import Executor, ExecutorFactory
from farse_runtime.farsecnn.state import State
from farse_runtime.farsecnn.workspace import Workspace, chunk_size
from farse_runtime.intake import Queue, T

Results: TypeAlias = tuple[Longs, Matrix]

_SMALLEST_SHARE = 128
_CHUNKS_PER_THREAD = 5


def cut(t: Longs, pieces: int) -> list[tuple[int, int]]:
    """Up to `pieces` spans of about equal length. None ends inside a timestamp."""
    if pieces == 1:
        return [(0, len(t))]
    ends = np.searchsorted(t, t[np.arange(1, pieces + 1) * len(t) // pieces - 1], side="right")
    return list(itertools.pairwise([0, *dict.fromkeys(ends.tolist())]))


class Runner:
    def __init__(self, state: State, queue: Queue, rule: DropoutRule, factory: ExecutorFactory) -> None:
        self.state, self.queue, self.rule, self.factory = state, queue, rule, factory
        self.chunk = chunk_size(state.layers)
        # Up to this many events make one chunk for one thread, which a stream can run without `run`.
        self.few = min(self.chunk, 2 * _SMALLEST_SHARE - 1) if factory.pipelines > 1 else self.chunk
        self._threads = ThreadPoolExecutor(max(1, factory.pipelines - 1), "farse-deploy")
        self.renew()

    def renew(self) -> None:
        """Start with clean buffers, as an interrupted call leaves half a plan in them."""
        self.executors: list[Executor] = []
        self._reserve(1, self.chunk)

    def run(self, ready: int, observer: Observer | None = None) -> list[Results]:
        """Run the first `ready` events of the queue."""
        threads = 1 if observer else min(self.factory.pipelines, ready // _SMALLEST_SHARE) or 1
        pieces = -(-ready // self.chunk)
        if threads > 1:
            each = min(_CHUNKS_PER_THREAD, ready // _SMALLEST_SHARE // threads)
            pieces = min(ready, threads * max(each, -(-pieces // threads)))
        spans = cut(self.queue.events[T, :ready], pieces)
        self._reserve(threads, max(stop - start for start, stop in spans))
        if threads > 1:
            return self._run_pipelined(spans, threads)
        first = self.executors[0]
        if observer:
            return [collect(first, first.walk(*span, observer)) for span in spans]
        return [collect(first, first.run(*span)) for span in spans]

    def _reserve(self, threads: int, events: int) -> None:
        if self.executors and events > self.executors[0].workspace.capacity:
            self.executors = []
        while len(self.executors) < threads:
            capacity = self.executors[0].workspace.capacity if self.executors else 2 * events
            workspace = Workspace(
                self.state, self.queue, self.rule, self.factory.block_size, self.chunk, capacity
            )
            self.executors.append(self.factory.executor(workspace))

    def _run_pipelined(self, spans: list[tuple[int, int]], threads: int) -> list[Results]:
        """Each thread takes a chunk through every layer, one layer or more behind the chunk before it."""
        results: dict[int, Results] = {}
        turns, failed = itertools.count(), threading.Event()

        def work(executor: Executor) -> None:
            try:
                while (turn := next(turns)) < len(spans) and not failed.is_set():
                    results[turn] = collect(executor, executor.run_in_turn(*spans[turn], turn, failed.is_set))
            except BaseException:
                failed.set()
                raise

        self.state.turns[:] = 0
        helpers = [self._threads.submit(work, executor) for executor in self.executors[1:threads]]
        try:
            work(self.executors[0])
        finally:
            wait(helpers)
        for finished in helpers:
            finished.result()
        return [results[turn] for turn in range(len(spans))]


def collect(executor: Executor, count: int) -> Results:
    """Copies of the head's outputs."""
    workspace = executor.workspace
    head = workspace.ops[-1].out
    return head.t[:count].copy(), head.features[:count, : workspace.layers[-1].width].copy()
