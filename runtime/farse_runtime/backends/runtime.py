"""A library that runs the exported graphs on one device, and the static shapes that accelerators need."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from farse_runtime.backends.devices import missing_device
from farse_runtime.bundle import Bundle
from farse_runtime.compiled.arrays import Indices, Matrix
from farse_runtime.compiled.memory import aligned_zeros
from farse_runtime.graphs import ANY_ROWS, Graph

# Runs a graph on the first n rows of its input buffers, and fills as many rows of its output buffers.
Call: TypeAlias = Callable[[int], None]

ACCELERATOR_ROWS = 1, 64, 1024
_BUFFER_FLOATS = 2**16  # for one call of a dynamic graph, so that they stay in the L2 cache


@dataclass(frozen=True)
class Bound:
    """A graph tied to one stream's buffers, which are named as its tensors."""

    buffers: dict[str, Matrix]
    call: Call

    def map_rows(
        self, source: Matrix, target: NDArray[Any], count: int, rows: tuple[Indices, Indices] | None = None
    ) -> int:
        """Take `count` rows through a graph with one input and one output, and count the calls.

        They are the first rows of each side, or those that `rows` lists.
        """
        x, y = self.buffers.values()
        starts = range(0, count, len(x))
        for start in starts:
            size = min(len(x), count - start)
            part = slice(start, start + size)
            taken, given = (rows[0][part], rows[1][part]) if rows else (part, part)
            x[:size] = source[taken, : x.shape[1]]
            self.call(size)
            target[given] = y[:size].reshape(size, *target.shape[1:])
        return len(starts)


class Runtime(ABC):
    """A subclass says how to compile one graph, and how to call it."""

    arithmetic = "float32"

    def __init__(self, bundle: Bundle, device: str, threads: int) -> None:
        if device != "CPU" and not self.has(device):
            raise missing_device(device)
        self.bundle, self.device, self.threads = bundle, device, threads
        self.static_rows = bundle.manifest.rows or (() if device == "CPU" else ACCELERATOR_ROWS)
        self._compiled: dict[tuple[str, int], Any] = {}

    @staticmethod
    @abstractmethod
    def devices() -> dict[str, str]:
        """The devices that are present, each with a description."""

    @abstractmethod
    def compile(self, graph: Graph, rows: int, stored_rows: int) -> Any:
        """Compile the bundle's graph with `stored_rows`, reshaped to `rows`. Either may be ANY_ROWS."""

    @abstractmethod
    def attach(self, compiled: Any, graph: Graph, buffers: dict[str, Matrix]) -> Call:
        """A static graph is only ever called with its own row count."""

    def has(self, device: str) -> bool:
        """GPU and GPU.0 are the same device."""
        return device.removesuffix(".0") in {name.removesuffix(".0") for name in self.devices()}

    def shortcuts(self, graph: Graph) -> list[int]:
        """Row counts at which a static copy of a dynamic graph is worth having."""
        return []

    def prepare(self, graph: Graph, static_rows: tuple[int, ...]) -> dict[int, Any]:
        """The compiled copies of a graph, by row count. Those too large ever to be chosen are left out."""
        enough = min((rows for rows in static_rows if rows >= graph.most_rows), default=math.inf)
        sizes = [rows for rows in static_rows if rows <= enough] or [ANY_ROWS, *self.shortcuts(graph)]
        for rows in sizes:
            if (graph.name, rows) not in self._compiled:
                stored = rows if rows in self.bundle.manifest.rows else ANY_ROWS
                self._compiled[graph.name, rows] = self.compile(graph, rows, stored)
        return {rows: self._compiled[graph.name, rows] for rows in sizes}

    def bind(self, graph: Graph, static_rows: tuple[int, ...]) -> Bound:
        """A call is padded to the next static size. Rows are independent, so the padding changes no result.

        The buffers are as long as the largest size, and callers split longer work to fit them.
        """
        copies, widths = self.prepare(graph, static_rows), graph.inputs | graph.outputs
        fitting = min(1024, max(128, 2 ** int(math.log2(_BUFFER_FLOATS / sum(widths.values())))))
        capacity = fitting if ANY_ROWS in copies else max(copies)
        buffers = {name: aligned_zeros((capacity, width), np.float32) for name, width in widths.items()}
        calls = {rows: self.attach(each, graph, buffers) for rows, each in copies.items() if rows <= capacity}

        @cache
        def choose(rows: int) -> tuple[Call, int]:
            size = min((size for size in calls if size >= rows), default=ANY_ROWS)
            return calls[size], size or rows

        def call(rows: int) -> None:
            copy, size = choose(rows)
            try:
                copy(size)
            except Exception as error:
                raise OSError(self._failure("run", graph, error)) from error

        return Bound(buffers, call)

    @contextmanager
    def compiling(self, graph: Graph) -> Iterator[None]:
        """Report a library's complaint as the device's. The runtimes' errors share no base class."""
        try:
            yield
        except Exception as error:
            raise ValueError(self._failure("compile", graph, error)) from error

    def _failure(self, verb: str, graph: Graph, error: Exception) -> str:
        return f"{self.device} could not {verb} {graph.name}: {' '.join(str(error).split())}"
