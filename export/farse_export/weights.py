"""A network's weights as they were trained, named as in a checkpoint.

A family's `weights` module gives each layer's `shapes`, its random tensors `from_noise`, and the `constants`
of its graphs.
"""

from dataclasses import dataclass, replace
from types import ModuleType
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from farse_runtime.network.families import build_network, family_module
from farse_runtime.network.layers import Layer
from farse_runtime.network.network import Network

Tensors: TypeAlias = dict[str, NDArray[Any]]
Shapes: TypeAlias = dict[str, tuple[int, ...]]
Doubles: TypeAlias = NDArray[np.float64]


def _family(network: Network) -> ModuleType:
    return family_module("farse_export", network.description.family, "weights")


@dataclass(frozen=True)
class Trained:
    """A network, with tensors that are known to fit it."""

    network: Network
    tensors: Tensors
    random: bool = False

    def __post_init__(self) -> None:
        expected: Shapes = {
            f"{layer.name}.{name}": shape
            for layer in self.network.layers
            for name, shape in _family(self.network).shapes(layer, self.tensors).items()
        }
        for name, shape in expected.items():
            if name not in self.tensors:
                raise ValueError(
                    f"the network needs the tensor {name} of shape {list(shape)}, but it is missing"
                )
            if self.tensors[name].shape != shape:
                found = list(self.tensors[name].shape)
                raise ValueError(f"the tensor {name} has shape {found}, but the network needs {list(shape)}")
            if not np.isfinite(self.tensors[name]).all():
                raise ValueError(f"the tensor {name} holds NaN or infinity")
        for name in sorted(self.tensors.keys() - expected):
            raise ValueError(
                f"the tensor {name} of shape {list(self.tensors[name].shape)} belongs to no layer"
            )

    def updated(self, **fields: object) -> "Trained":
        """The same weights with other settings, such as the sensor or the class names."""
        return replace(self, network=build_network(self.network.description.updated(**fields)))

    def read(self, layer: Layer, *names: str) -> list[Doubles]:
        return [self.tensors[f"{layer.name}.{name}"].astype(np.float64) for name in names]

    def constants(self, layer: Layer) -> list[list[Doubles]]:
        """What each of the layer's graphs holds, in the order of its `constants`."""
        return _family(self.network).constants(self, layer) if layer.graphs else []


def random_weights(network: Network, seed: int = 0) -> Trained:
    """Weights large enough that the output depends on the input, which PyTorch's initial ones barely do."""
    generator, family = np.random.default_rng(seed), _family(network)
    tensors = {
        f"{layer.name}.{name}": family.from_noise(layer, name, generator.standard_normal(shape, np.float32))
        for layer in network.layers
        for name, shape in family.shapes(layer, ()).items()
    }
    return Trained(network, tensors, random=True)
