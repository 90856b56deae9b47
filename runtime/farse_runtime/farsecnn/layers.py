"""The kinds of layer in a FARSE-CNN, with every size worked out."""

from dataclasses import dataclass
from functools import cached_property

from farse_runtime.graphs import Graph
from farse_runtime.network.layers import Layer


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
class Input(Layer):
    """Turns events into features: the delay since the pixel's last event, the polarity, or both."""

    mode: str

    @property
    def state_bytes(self) -> int:
        return 8 * self.grid.area * ("d" in self.mode)


@dataclass(frozen=True)
class Sliding(Layer):
    x: Axis
    y: Axis


@dataclass(frozen=True)
class Pool(Sliding):
    mean: bool

    @property
    def kind(self) -> str:
        return f"{'Avg' if self.mean else 'Max'}Pool {self.x.kernel}x{self.y.kernel}"


@dataclass(frozen=True)
class Conv(Sliding):
    """A grid of LSTM cells, with an input matrix for each tap. Taps are numbered row by row."""

    in_width: int
    submanifold: bool

    @property
    def kind(self) -> str:
        stride = f", stride {self.x.stride}x{self.y.stride}" * (self.x.stride * self.y.stride > 1)
        return f"{'Submanifold' if self.submanifold else 'Conv'} {self.x.kernel}x{self.y.kernel}{stride}"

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

    @cached_property
    def graphs(self) -> list[Graph]:
        """A projection for each tap group, to gate terms i, f, 2g, o, tap by tap. Then one LSTM step."""
        width, gates = self.width, 4 * self.width
        projections = [
            Graph.projection(f"{self.name}.project{index}", self.in_width, gates * len(group))
            for index, group in enumerate(self.tap_groups)
        ]
        step = Graph(
            f"{self.name}.step",
            "step",
            {"terms": gates, "h": width, "c": width},
            {"h_next": width, "c_next": width},
            {"weight": (width, gates), "bias": (gates,)},
            most_rows=self.grid.area,
        )
        return [*projections, step]

    @property
    def state_bytes(self) -> int:
        return 8 * self.width * self.grid.area

    def flops(self, links: int, steps: int) -> int:
        """Counted FLOPs, where a link is one input reaching one cell."""
        return 8 * self.width * self.in_width * links + (8 * self.width**2 + 4 * self.width) * steps


@dataclass(frozen=True)
class Dropout(Layer):
    window: int

    @property
    def kind(self) -> str:
        return f"Dropout {self.window}"

    @property
    def state_bytes(self) -> int:
        return 8 * self.grid.area


@dataclass(frozen=True)
class Merge(Layer):
    """Joins the events of `source` and `other`, which have the same positions, times and order."""

    other: int
    concatenate: bool
