"""All that one stream remembers."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from farse_runtime.compiled.host import padded
from farse_runtime.compiled.memory import CACHE_LINE, aligned_zeros
from farse_runtime.engine import LayerCount
from farse_runtime.farsecnn.layers import Conv, Dropout, Input
from farse_runtime.farsecnn.records import Memory
from farse_runtime.network.layers import Layer


class State:
    """Room for every cell is reserved, but slots fill from the front, so only touched cells take memory."""

    def __init__(self, layers: tuple[Layer, ...]) -> None:
        self.layers = layers
        self.memories = [_reserve(layer) for layer in layers]
        self.stateful = [index for index, layer in enumerate(layers) if _remembers(layer)]
        self.turns = aligned_zeros((len(layers), CACHE_LINE // 8), np.int64)

    def reset(self) -> None:
        for index in self.stateful:
            self._forget(self.memories[index])
        for memory in self.memories:
            memory.events_in = memory.events_out = memory.links = memory.steps = memory.waves = 0
            memory.placed_links = memory.placed_steps = 0

    def read(self, index: int) -> tuple[NDArray[np.uint32], NDArray[Any]]:
        """A layer's touched cells, and their integers `[cells]` or their h and c `[cells, 2, width]`."""
        memory = self.memories[index]
        return memory.cell_of[: memory.used].copy(), self._values(index)[: memory.used].copy()

    def write(self, index: int, cells: NDArray[Any], values: NDArray[Any]) -> None:
        """The reverse of `read`. Cells must be distinct and on the layer's grid."""
        memory = self.memories[index]
        self._forget(memory)
        memory.used = len(cells)
        memory.cell_of[: len(cells)] = cells
        memory.slot_of[cells] = np.arange(1, len(cells) + 1)
        self._values(index)[: len(cells)] = values

    def counts(self) -> list[LayerCount]:
        return [
            LayerCount(
                layer.name,
                memory.events_in,
                memory.events_out,
                memory.steps,
                memory.waves,
                layer.flops(memory.links, memory.steps) if isinstance(layer, Conv) else 0,
                memory.placed_links + memory.placed_steps,
                layer.flops(memory.placed_links, memory.placed_steps) if isinstance(layer, Conv) else 0,
            )
            for layer, memory in zip(self.layers, self.memories, strict=True)
        ]

    def touched_bytes(self) -> int:
        memories = (self.memories[index] for index in self.stateful)
        return sum(each.used * (8 + each.floats[:1].nbytes + each.integers[:1].nbytes) for each in memories)

    def _values(self, index: int) -> NDArray[Any]:
        layer, memory = self.layers[index], self.memories[index]
        if isinstance(layer, Conv):
            return memory.floats.reshape(layer.grid.area, 2, -1)[:, :, : layer.width]
        return memory.integers

    @staticmethod
    def _forget(memory: Memory) -> None:
        memory.slot_of[memory.cell_of[: memory.used]] = 0
        memory.floats[: memory.used] = 0
        memory.integers[: memory.used] = 0
        memory.used = 0


def _remembers(layer: Layer) -> bool:
    return isinstance(layer, Input | Conv | Dropout)


def _reserve(layer: Layer) -> Memory:
    if not _remembers(layer):
        return Memory()
    cells = layer.grid.area
    lstm_cells = cells if isinstance(layer, Conv) else 0
    return Memory(
        slot_of=aligned_zeros(cells, np.uint32),
        cell_of=aligned_zeros(cells, np.uint32),
        floats=aligned_zeros((lstm_cells, 2 * padded(layer.width)), np.float32),
        integers=aligned_zeros(cells - lstm_cells, np.int64),
    )
