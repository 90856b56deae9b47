"""What layers of every family have in common. A layer is named as its tensors are in a checkpoint."""

import math
from dataclasses import dataclass
from functools import cached_property

from farse_runtime.graphs import Graph
from farse_runtime.size import Size


@dataclass(frozen=True)
class Layer:
    """`source` is the index of the layer that feeds this one. `grid` and `width` describe the output."""

    name: str
    source: int
    grid: Size
    width: int

    @property
    def kind(self) -> str:
        """A few words for a table."""
        return type(self).__name__

    @cached_property
    def graphs(self) -> list[Graph]:
        """What the layer exports as. One with no weights has none, and always runs on the CPU."""
        return []

    @property
    def parameters(self) -> int:
        """How many weights the exported layer has."""
        return sum(math.prod(shape) for graph in self.graphs for shape in graph.constants.values())

    @property
    def state_bytes(self) -> int:
        """What it remembers with every cell of its grid active."""
        return 0


@dataclass(frozen=True)
class Linear(Layer):
    in_width: int

    @cached_property
    def graphs(self) -> list[Graph]:
        constants = {"weight": (self.in_width, self.width), "bias": (self.width,)}
        return [Graph(self.name, "linear", {"x": self.in_width}, {"y": self.width}, constants)]
