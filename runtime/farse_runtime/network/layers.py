"""Layers with every size worked out. A layer is named as its tensors are in a checkpoint."""

from dataclasses import dataclass
from functools import cached_property

from farse_runtime.size import Size


@dataclass(frozen=True)
class Axis:
    """How a kernel slides along one axis. Position u reaches cell c through tap `u + padding - c·stride`."""

    size: int
    kernel: int
    stride: int

    @property
    def cells(self) -> int:
        return -(-self.size // self.stride)

    @property
    def padding(self) -> int:
        return ((self.cells - 1) * self.stride + self.kernel - self.size) // 2

    def spread(self, positions: int) -> int:
        """The most cells that so many adjacent positions can reach."""
        return min(self.cells, (positions + self.kernel - 2) // self.stride + 1)


@dataclass(frozen=True)
class Layer:
    """`source` is the index of the layer that feeds this one. `grid` and `width` describe the output."""

    name: str
    source: int
    grid: Size
    width: int

    @property
    def parameters(self) -> int:
        """How many weights the exported layer has."""
        return 0


@dataclass(frozen=True)
class Input(Layer):
    """Turns events into features: the delay since the pixel's last event, the polarity, or both."""

    mode: str


@dataclass(frozen=True)
class Sliding(Layer):
    x: Axis
    y: Axis


@dataclass(frozen=True)
class Pool(Sliding):
    mean: bool


@dataclass(frozen=True)
class Conv(Sliding):
    """A grid of LSTM cells, with an input matrix for each tap. Taps are numbered row by row."""

    in_width: int
    submanifold: bool

    @property
    def taps(self) -> int:
        return self.x.kernel * self.y.kernel

    @cached_property
    def tap_groups(self) -> list[list[int]]:
        """The sets of taps that one input can reach together: those a whole number of strides apart."""
        groups: dict[tuple[int, int], list[int]] = {}
        for tap in range(self.taps):
            row, column = divmod(tap, self.x.kernel)
            groups.setdefault((row % self.y.stride, column % self.x.stride), []).append(tap)
        return list(groups.values())

    @property
    def parameters(self) -> int:
        return 4 * self.width * (self.taps * self.in_width + self.width + 1)

    def flops(self, links: int, steps: int) -> int:
        """Counted FLOPs, where a link is one input reaching one cell."""
        return 8 * self.width * self.in_width * links + (8 * self.width**2 + 4 * self.width) * steps


@dataclass(frozen=True)
class Dropout(Layer):
    window: int


@dataclass(frozen=True)
class Linear(Layer):
    """A skip projection, or the head."""

    in_width: int

    @property
    def parameters(self) -> int:
        return self.width * (self.in_width + 1)


@dataclass(frozen=True)
class Merge(Layer):
    """Joins the events of `source` and `other`, which have the same positions, times and order."""

    other: int
    concatenate: bool
