"""A SlideGCN's tensors, and the constants that its graphs hold."""

import math
from collections.abc import Container
from typing import Any

import numpy as np
from numpy.typing import NDArray

from farse_export.weights import Doubles, Shapes, Trained
from farse_runtime.network.layers import Layer, Linear
from farse_runtime.slidegcn.layers import Dense, Messages, Update

NORM = "norm.running_mean", "norm.running_var", "norm.weight", "norm.bias"
NORM_EPSILON = 1e-5


def shapes(layer: Layer, present: Container[str]) -> Shapes:
    if isinstance(layer, Messages):
        return {"weight": (layer.width, layer.taps, layer.in_width)}
    found: Shapes = {}
    if isinstance(layer, Linear):
        found = {"weight": (layer.width, layer.in_width), "bias": (layer.width,)}
    if isinstance(layer, Dense | Update):
        found |= dict.fromkeys(("bias", *NORM), (layer.width,))
    return found


def from_noise(layer: Layer, name: str, noise: NDArray[Any]) -> NDArray[Any]:
    """Some scales are negative, so that a max taken on the wrong side of one would show."""
    if name == "norm.running_var":
        return np.exp(noise / 4)
    if name == "norm.weight":
        return 0.6 + 0.4 * noise
    return noise * np.float32(0.2 if noise.ndim == 1 else 1 / math.sqrt(noise.shape[-1]))


def constants(trained: Trained, layer: Layer) -> list[list[Doubles]]:
    if isinstance(layer, Messages):
        return [[trained.read(layer, "weight")[0].T.reshape(layer.in_width, -1)]]
    found = [each.T for each in trained.read(layer, *["weight"] * isinstance(layer, Linear), "bias")]
    if isinstance(layer, Dense | Update):
        mean, variance, weight, bias = trained.read(layer, *NORM)
        if (variance < 0).any():
            raise ValueError(f"the tensor {layer.name}.norm.running_var holds a negative variance")
        scale = weight / np.sqrt(variance + NORM_EPSILON)
        found += [scale, bias - mean * scale]
    return [found]
