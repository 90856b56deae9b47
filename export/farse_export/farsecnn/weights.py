"""A FARSE-CNN's factorized tensors, and the fused matrices that its graphs hold."""

import math
from collections.abc import Container
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from farse_export.weights import Doubles, Shapes, Trained
from farse_runtime.farsecnn.layers import Conv
from farse_runtime.network.layers import Layer, Linear

_LSTM = [f"shared_lstm_stack.{name}_l0" for name in ("weight_ih", "weight_hh", "bias_ih", "bias_hh")]


class Cell(NamedTuple):
    """A convolution's weights. Gates are in the order i, f, g, o."""

    taps: Doubles | None  # [taps, hidden, in]; a 1×1 kernel feeds the gates directly
    weight_ih: Doubles  # [4·hidden, hidden], or [4·hidden, in] without `taps`
    weight_hh: Doubles  # [4·hidden, hidden]
    bias_ih: Doubles
    bias_hh: Doubles


def read_cell(trained: Trained, layer: Conv) -> Cell:
    taps = None
    if f"{layer.name}.conv_weights" in trained.tensors:
        taps = trained.read(layer, "conv_weights")[0].reshape(layer.taps, layer.width, layer.in_width)
    return Cell(taps, *trained.read(layer, *_LSTM))


def shapes(layer: Layer, present: Container[str]) -> Shapes:
    """A 1×1 kernel may or may not have been trained with a matrix for its one tap."""
    if isinstance(layer, Linear):
        return {"weight": (layer.width, layer.in_width), "bias": (layer.width,)}
    found: Shapes = {}
    if isinstance(layer, Conv):
        gates, fed = 4 * layer.width, layer.in_width
        if f"{layer.name}.conv_weights" in present or layer.taps > 1:
            found["conv_weights"], fed = (layer.taps, layer.width * layer.in_width), layer.width
        found |= zip(_LSTM, [(gates, fed), (gates, layer.width), (gates,), (gates,)], strict=True)
    return found


def from_noise(layer: Layer, name: str, noise: NDArray[Any]) -> NDArray[Any]:
    inputs = noise.shape[-1] // layer.width if name == "conv_weights" else noise.shape[-1]
    spread = 0.2 if noise.ndim == 1 else (0.8 if "weight_hh" in name else 1.4) / math.sqrt(inputs)
    return noise * np.float32(spread)


def constants(trained: Trained, layer: Layer) -> list[list[Doubles]]:
    """For each of the layer's graphs. Gate g is doubled, so that one sigmoid serves all four gates."""
    if not isinstance(layer, Conv):
        weight, bias = trained.read(layer, "weight", "bias")
        return [[weight.T, bias]]
    cell, scale = read_cell(trained, layer), np.repeat([1, 1, 2, 1], layer.width)
    weight_ih, weight_hh = scale[:, None] * cell.weight_ih, scale[:, None] * cell.weight_hh
    fused = (weight_ih if cell.taps is None else weight_ih @ cell.taps[group] for group in layer.tap_groups)
    step = [weight_hh.T, scale * (cell.bias_ih + cell.bias_hh)]
    return [*([matrix.reshape(-1, layer.in_width).T] for matrix in fused), step]
