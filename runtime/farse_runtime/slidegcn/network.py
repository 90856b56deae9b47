"""From a SlideGCN's description to a flat list of layers."""

from dataclasses import dataclass

from farse_runtime.network.layers import Layer, Linear
from farse_runtime.network.network import HEAD, STABILITY, Network
from farse_runtime.size import Size
from farse_runtime.slidegcn.description import SlideDescription
from farse_runtime.slidegcn.layers import (
    TIME_KNOTS,
    Dense,
    Messages,
    Nodes,
    Readout,
    Spline,
    Update,
    VoxelPool,
)

DESCRIPTION = SlideDescription
MAX_REACH = 4  # in voxels


@dataclass(frozen=True)
class SlideNetwork(Network):
    description: SlideDescription

    def behaviour(self, whole_sample: bool) -> tuple[str, str]:
        tick = self.description.tick_us
        pace = f"every {tick / 1000:g} ms" if tick else "at every timestamp"
        return "Window", f"{self.description.window_ms:g} ms, with an answer {pace}"


def build(description: SlideDescription, sensor: Size, classes: tuple[str, ...]) -> SlideNetwork:
    features = 4 if description.features == "evs" else 1
    layers: list[Layer] = [Nodes("nodes", 0, sensor, features)]
    fine, reach = 1, description.reach
    for number, (width, voxel) in enumerate(description.blocks):
        name, last, source = f"blocks.{number}", layers[-1], len(layers) - 1
        if number == 0:
            inputs = (description.knots**2 * TIME_KNOTS + 1) * features
            layers.append(Spline(name, source, sensor, width, inputs, features))
        elif reach > MAX_REACH:
            raise ValueError(
                f"{name}: an edge could span {reach} voxels, but {MAX_REACH} is the limit. Use larger voxels"
            )
        else:
            layers.append(Messages(f"{name}.messages", source, last.grid, width, last.width, reach))
            layers.append(Update(name, source + 1, last.grid, width, last.width))
        # Voxels need not nest, so each goes to the one that holds its centre.
        x, y = (tuple((place * fine + fine // 2) // voxel for place in range(side)) for side in last.grid)
        layers.append(VoxelPool(f"{name}.pool", len(layers) - 1, Size(x[-1] + 1, y[-1] + 1), width, x, y))
        fine, reach = voxel, -(-reach * fine // voxel)

    last, side, one = layers[-1], description.readout, Size(1, 1)
    x, y = (tuple(place * side // cells for place in range(cells)) for cells in last.grid)
    layers.append(Readout("readout", len(layers) - 1, Size(side, side), last.width, x, y))
    readout = len(layers) - 1
    heads = (HEAD, description.head_size, len(classes)), (STABILITY, description.stability_size, 1)
    for name, hidden, outputs in heads:
        if hidden:
            layers.append(Dense(f"{name}.hidden", readout, one, hidden, side * side * last.width))
            layers.append(Linear(name, len(layers) - 1, one, outputs, hidden))
    return SlideNetwork(description, sensor, classes, None, tuple(layers))
