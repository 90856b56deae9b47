"""A network's weights as they were trained: factorized, and named as in a checkpoint."""

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from farse_runtime.network.layers import Conv, Layer, Linear
from farse_runtime.network.network import Network, build_network

Tensors: TypeAlias = dict[str, NDArray[Any]]
Doubles: TypeAlias = NDArray[np.float64]

_LSTM = [f"shared_lstm_stack.{name}_l0" for name in ("weight_ih", "weight_hh", "bias_ih", "bias_hh")]


class Cell(NamedTuple):
    """A convolution's weights. Gates are in the order i, f, g, o."""

    taps: Doubles | None  # [taps, hidden, in]; a 1×1 kernel feeds the gates directly
    weight_ih: Doubles  # [4·hidden, hidden], or [4·hidden, in] without `taps`
    weight_hh: Doubles  # [4·hidden, hidden]
    bias_ih: Doubles
    bias_hh: Doubles


@dataclass(frozen=True)
class Trained:
    """A network, with tensors that are known to fit it."""

    network: Network
    tensors: Tensors
    random: bool = False

    def __post_init__(self) -> None:
        expected: dict[str, tuple[int, ...]] = {}
        for layer in self.network.layers:
            expected |= _shapes(layer, factorized=f"{layer.name}.conv_weights" in self.tensors)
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
        """The same weights with another sensor, other class names or another dropout rule."""
        return replace(self, network=build_network(self.network.description.updated(**fields)))

    def cell(self, layer: Conv) -> Cell:
        taps = self.tensors.get(f"{layer.name}.conv_weights")
        if taps is not None:
            taps = taps.astype(np.float64).reshape(layer.taps, layer.width, layer.in_width)
        return Cell(taps, *(self.tensors[f"{layer.name}.{name}"].astype(np.float64) for name in _LSTM))

    def affine(self, layer: Linear) -> tuple[Doubles, Doubles]:
        """The weight `[out, in]`, and the bias."""
        weight, bias = (
            self.tensors[f"{layer.name}.{name}"].astype(np.float64) for name in ("weight", "bias")
        )
        return weight, bias


def _shapes(layer: Layer, factorized: bool = False) -> dict[str, tuple[int, ...]]:
    shapes: dict[str, tuple[int, ...]] = {}
    if isinstance(layer, Linear):
        shapes = {"weight": (layer.width, layer.in_width), "bias": (layer.width,)}
    elif isinstance(layer, Conv):
        gates, fed = 4 * layer.width, layer.in_width
        if factorized or layer.taps > 1:
            shapes["conv_weights"], fed = (layer.taps, layer.width * layer.in_width), layer.width
        shapes |= zip(_LSTM, [(gates, fed), (gates, layer.width), (gates,), (gates,)], strict=True)
    return {f"{layer.name}.{name}": shape for name, shape in shapes.items()}


def random_weights(network: Network, seed: int = 0) -> Trained:
    """Weights large enough that the output depends on the input, which PyTorch's initial ones barely do."""
    generator = np.random.default_rng(seed)
    tensors = {}
    for layer in network.layers:
        for name, shape in _shapes(layer).items():
            inputs = shape[-1] // layer.width if name.endswith("conv_weights") else shape[-1]
            spread = 0.2 if len(shape) == 1 else (0.8 if "weight_hh" in name else 1.4) / math.sqrt(inputs)
            tensors[name] = generator.standard_normal(shape, np.float32) * np.float32(spread)
    return Trained(network, tensors, random=True)
