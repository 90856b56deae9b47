"""The kinds of layer in a SlideGCN, with every size worked out."""

from dataclasses import dataclass
from functools import cached_property

from farse_runtime.graphs import MAX_ROWS, Graph
from farse_runtime.network.layers import Layer, Linear

TIME_KNOTS = 2


def _activation(width: int) -> dict[str, tuple[int, ...]]:
    """The constants of scale·ELU(x + bias) + shift. Normalization follows ELU, so it cannot be folded."""
    return dict.fromkeys(("bias", "scale", "shift"), (width,))


@dataclass(frozen=True)
class Nodes(Layer):
    """A node for each event in the window. Its features are the polarity, and for EvS a surface normal."""


@dataclass(frozen=True)
class Dense(Linear):
    """A linear layer, ELU and batch normalization."""

    @cached_property
    def graphs(self) -> list[Graph]:
        constants = {"weight": (self.in_width, self.width), **_activation(self.width)}
        rows = MAX_ROWS if isinstance(self, Spline) else 1
        return [Graph(self.name, "dense", {"x": self.in_width}, {"y": self.width}, constants, rows)]


@dataclass(frozen=True)
class Spline(Dense):
    """The first block. Its input is the neighbours' mean features at each knot, then the node's own."""

    features: int


@dataclass(frozen=True)
class VoxelPool(Layer):
    """The max over the nodes of a voxel. `x` and `y` give the voxel of each column and row before it."""

    x: tuple[int, ...]
    y: tuple[int, ...]

    @property
    def state_bytes(self) -> int:
        return 4 * self.width * self.grid.area


@dataclass(frozen=True)
class Readout(VoxelPool):
    """The last max. The head takes its cells side by side, with zeros for an empty one."""


@dataclass(frozen=True)
class Messages(Layer):
    """A matrix for each offset of a source voxel from its target, row by row. The middle is the root's."""

    in_width: int
    reach: int

    @property
    def taps(self) -> int:
        return (2 * self.reach + 1) ** 2

    @cached_property
    def graphs(self) -> list[Graph]:
        return [Graph.projection(self.name, self.in_width, self.taps * self.width, self.grid.area)]

    @property
    def state_bytes(self) -> int:
        return 4 * self.taps * self.width * self.grid.area


@dataclass(frozen=True)
class Update(Layer):
    """From the mean of a voxel's messages plus its root term, to its features."""

    in_width: int  # of the block

    @cached_property
    def graphs(self) -> list[Graph]:
        sides = {"terms": self.width}, {"y": self.width}
        return [Graph(self.name, "update", *sides, _activation(self.width), self.grid.area)]

    @property
    def state_bytes(self) -> int:
        return 4 * self.width * self.grid.area


def flops(layer: Layer, nodes: int, edges: int) -> int:
    """By table 7 of the supplement. For a pool, `nodes` are those that go in."""
    match layer:
        case Spline():
            return layer.width * (edges * (2 * layer.features - 1) + nodes * (2 + layer.features))
        case Messages():
            return layer.width * edges * (2 * layer.in_width - 1)
        case Update():
            return layer.width * nodes * (2 + layer.in_width)
        case VoxelPool():
            return layer.width * nodes
        case Linear():
            return 2 * layer.in_width * layer.width * nodes
    return 0
