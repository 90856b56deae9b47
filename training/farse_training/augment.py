"""Random changes to a training sample."""

from dataclasses import replace

import numpy as np

from farse_runtime.size import Size
from farse_training.data.sample import Sample, between
from farse_training.recipe import Augmentation


def augment(sample: Sample, how: Augmentation, sensor: Size, generator: np.random.Generator) -> Sample:
    """Moves boxes with their events. A sample with boxes keeps its end, where they hold."""
    events, boxes = sample.events, sample.boxes.copy()
    if len(events) and how.window_ms:
        length, (first, last) = round(how.window_ms * 1000), events["t"][[0, -1]]
        latest = max(first, last + 1 - length)
        start = latest if len(boxes) else generator.integers(first, latest + 1)
        events = between(events, start, start + length)
    if how.max_events and len(events) > how.max_events:
        latest = len(events) - how.max_events
        start = latest if len(boxes) else generator.integers(latest + 1)
        events = events[start : start + how.max_events]
    if how.shorten and not len(boxes):
        events = events[: len(events) - int(len(events) * generator.uniform(0, how.shorten))]
    kept = generator.random(len(events)) >= generator.uniform(0, how.drop_events)
    x, y = events["x"], events["y"]
    events = events.compress(kept & (x >= 0) & (x < sensor.width) & (y >= 0) & (y < sensor.height))
    if not len(events):
        return replace(sample, events=events)

    zoom, flip = 1 + generator.uniform(-how.zoom, how.zoom), how.flip and generator.random() < 0.5
    for axis, extent, side in ("x", "width", sensor.width), ("y", "height", sensor.height):
        low, high = int(events[axis].min()), int(events[axis].max()) + 1
        scale = min(zoom, side / (high - low))
        room = side - (high - low) * scale
        reach = side if how.translate == "anywhere" else how.translate
        near = min(low, room)
        start = generator.integers(int(max(0, near - reach)), int(min(room, near + reach)) + 1)
        mirrored = flip and axis == "x"
        centres = events[axis] + 0.5 + (generator.uniform(-0.5, 0.5, len(events)) if scale > 1 else 0)
        events[axis] = np.clip(start + scale * (high - centres if mirrored else centres - low), 0, side - 1)
        boxes[axis] = start + scale * (high - boxes[axis] if mirrored else boxes[axis] - low)
        boxes[extent] *= scale
    return Sample(events, sample.label, boxes[boxes["t"] >= events["t"][0]])
