"""Makes a SlideGCN's probe: a short stream, and what the reference says that each layer gives for it."""

from typing import Any

import numpy as np

from farse_export.slidegcn.reference import run_reference
from farse_export.weights import Tensors, Trained
from farse_runtime.events.rules import Events, new_events
from farse_runtime.slidegcn.layers import Messages

_ROUNDS, _BURSTS, _BURST_EVENTS = 5, 2, 20


def make_probe(trained: Trained) -> Tensors:
    """Messages are checked through the layer that sums them."""
    events = _events(trained)
    arrays: Tensors = {"events": events}
    for layer, graphs in zip(
        trained.network.layers, zip(*run_reference(trained, events), strict=True), strict=True
    ):
        if not isinstance(layer, Messages):
            arrays[f"{layer.name}.txy"] = np.concatenate([graph.points for graph in graphs], dtype=np.int64)
            arrays[f"{layer.name}.features"] = np.concatenate(
                [graph.features for graph in graphs], dtype=np.float32
            )
    return arrays


def _events(trained: Trained) -> Events:
    """Rounds of bursts that overlap in the window. They crowd the corners of voxels, to meet every tap."""
    settings: Any = trained.network.description
    generator, sensor = np.random.default_rng(0), np.array(trained.network.sensor)
    rounds, bursts, _ = np.indices((_ROUNDS, _BURSTS, _BURST_EVENTS)).reshape(3, -1)
    gap = min(settings.us_per_pixel, settings.window_us // 2)
    t = rounds * (settings.window_us * 2 // 3) + bursts * gap
    corners = np.array([voxel for _, voxel in settings.blocks[:-1] or settings.blocks])
    spread = max(1, settings.reach // 2)
    places = generator.choice(corners, (len(t), 1)) + generator.integers(-spread - 1, spread + 1, (len(t), 2))
    scattered = generator.integers(0, sensor, (len(t), 2))
    x, y = np.where(generator.random((len(t), 1)) < 0.1, scattered, np.clip(places, 0, sensor - 1)).T
    return new_events(t, x, y, generator.integers(0, 2, len(t)))
