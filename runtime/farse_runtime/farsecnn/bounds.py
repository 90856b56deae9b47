"""The most that one event can cause in a FARSE-CNN, by equations 4 to 6 and appendix C of the paper."""

import math

from farse_runtime.farsecnn.layers import Conv, Dropout, Pool, Sliding
from farse_runtime.network.layers import Layer
from farse_runtime.network.network import FlopBound


def active_sites(layers: tuple[Layer, ...]) -> list[tuple[int, int]]:
    """The block of positions that one event can become after each layer: equation 4, rounded down."""
    sides = [(1, 1)]
    for layer in layers[1:]:
        across, down = sides[layer.source]
        if isinstance(layer, Sliding) and not (isinstance(layer, Conv) and layer.submanifold):
            across, down = layer.x.spread(across), layer.y.spread(down)
        sides.append((across, down))
    return sides


def fan_outs(layers: tuple[Layer, ...]) -> list[int]:
    """The most events that one input event can become, after each layer."""
    return list(map(math.prod, active_sites(layers)))


def flop_bounds(layers: tuple[Layer, ...]) -> list[FlopBound]:
    """Temporal Dropout may pass any part of a block, so nothing amortizes after one that gets blocks."""
    sites, bounds = active_sites(layers), []
    shares: list[float | None] = []
    for layer in layers:
        (across, down), share = sites[layer.source], shares[layer.source] if shares else 1.0
        inputs, worst = across * down, 0
        if isinstance(layer, Conv):
            cells = layer.x.spread(across) * layer.y.spread(down)
            worst = cells * (layer.flops(1, 1) + 4 * layer.width * (min(layer.taps, inputs) - 1))
        elif isinstance(layer, Pool):
            worst = inputs * layer.width * (2 if layer.mean else 1)
        bounds.append(FlopBound(worst, None if share is None else worst * share))
        if isinstance(layer, Dropout) and layer.window > 1:
            share = share / layer.window if share and inputs == 1 else None
        shares.append(share)
    return bounds
