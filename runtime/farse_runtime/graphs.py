"""The graphs that a network exports as: their files, and the names and shapes of their tensors."""

from collections.abc import Iterator
from dataclasses import dataclass

from farse_runtime.network.layers import Conv, Layer, Linear


@dataclass(frozen=True)
class Graph:
    """Inputs and outputs are float32 `[rows, width]`, given here by width. Rows are independent."""

    name: str
    inputs: dict[str, int]
    outputs: dict[str, int]
    constants: dict[str, tuple[int, ...]]
    most_rows: int | None = None  # a wave has at most one row for each cell

    def file(self, suffix: str) -> str:
        return f"graphs/{self.name}.{suffix}"

    def check(self, found: dict[str, list[int]]) -> None:
        """Compare with a stored graph's tensors, given by their shapes after the row axis."""
        expected = {name: [width] for name, width in (self.inputs | self.outputs).items()}
        if found != expected:
            raise ValueError(f"its tensors are {found}, but the network needs {expected}")


def projections(layer: Conv) -> list[Graph]:
    """One graph for each of the layer's tap groups: features to gate terms, tap by tap, gates i, f, 2g, o."""
    widths = [4 * layer.width * len(group) for group in layer.tap_groups]
    return [
        Graph(
            f"{layer.name}.project{index}",
            {"x": layer.in_width},
            {"terms": width},
            {"weight": (layer.in_width, width)},
        )
        for index, width in enumerate(widths)
    ]


def step(layer: Conv) -> Graph:
    """One LSTM step, from the summed gate terms and the old state."""
    width = layer.width
    return Graph(
        f"{layer.name}.step",
        {"terms": 4 * width, "h": width, "c": width},
        {"h_next": width, "c_next": width},
        {"weight": (width, 4 * width), "bias": (4 * width,)},
        most_rows=layer.grid.area,
    )


def linear(layer: Linear) -> Graph:
    constants = {"weight": (layer.in_width, layer.width), "bias": (layer.width,)}
    return Graph(layer.name, {"x": layer.in_width}, {"y": layer.width}, constants)


def all_graphs(layers: tuple[Layer, ...]) -> Iterator[Graph]:
    for layer in layers:
        if isinstance(layer, Conv):
            yield from (*projections(layer), step(layer))
        elif isinstance(layer, Linear):
            yield linear(layer)
