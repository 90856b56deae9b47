"""Makes a bundle's probe: a short stream, and what the reference says that each layer gives for it."""

import numpy as np

from farse_export.farsecnn.reference import run_reference
from farse_export.weights import Tensors, Trained
from farse_runtime.events.rules import Events, new_events
from farse_runtime.farsecnn.bounds import fan_outs
from farse_runtime.size import Size

_ATTEMPTS = 4
# With fewer events than this, a layer's recurrent weights might never meet a state.
_ENOUGH = 4


def make_probe(trained: Trained) -> Tensors:
    """The rule `first` lets a short stream reach the head, and no graph depends on the rule."""
    layers = trained.network.layers
    count = max(48, 600 // max(fan_outs(layers)))
    for attempt in range(_ATTEMPTS):
        events = _events(trained.network.sensor, count * 4**attempt)
        outputs = run_reference(trained, events, "first")
        if min(map(len, outputs)) >= _ENOUGH:
            break
    arrays: Tensors = {"events": events}
    for layer, output in zip(layers, outputs, strict=True):
        if not output:
            raise ValueError(f"none of {len(events):,} events reached {layer.name}, so it cannot be checked")
        arrays[f"{layer.name}.txy"] = np.array([event[:3] for event in output], np.int64)
        arrays[f"{layer.name}.features"] = np.array([event.features for event in output], np.float32)
    return arrays


def _events(sensor: Size, count: int) -> Events:
    """Half lie all over the sensor, to meet every tap. The rest crowd a few places, to build state."""
    generator = np.random.default_rng(0)
    last = np.array(sensor) - 1
    crowds = np.array([(0, 0), (1, 0), (0, 1), (1, 1), (0.5, 0.5)]) * last
    # Neighbours in time share a crowd, so simultaneous events meet in cells and at times in a pixel.
    crowded = crowds[np.arange(count) // 8 % len(crowds)] + generator.integers(-2, 3, (count, 2))
    scattered = generator.integers(0, sensor, (count, 2))
    x, y = np.where(generator.random((count, 1)) < 0.5, scattered, np.clip(crowded, 0, last)).T
    t = np.cumsum(generator.integers(1, 1000, count) * (generator.random(count) < 0.5))
    return new_events(t, x, y, generator.integers(0, 2, count))
