"""Data sets of generated scenes: `shapes` to detect, and `motion` to classify. A number fixes each scene."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from farse_runtime.events.scenes import SHAPES, film, generate_scene, random_shape, usual_count
from farse_runtime.size import Size
from farse_training.data.sample import TRUE_BOX, DataSet, Entry, Sample

KINDS = "shapes", "motion"
_DIRECTIONS = "horizontal", "falling", "vertical", "rising"
_SPLITS = {"train": (0, 20_000), "test": (1, 500)}
_DURATIONS_MS = {"shapes": 300, "motion": 100}
_LABEL_EVERY_US, _FIRST_LABEL_US = 25_000, 100_000


def open_generated(name: str, split: str, sensor: Size) -> DataSet:
    """`name` is KIND, KIND:COUNT or KIND:COUNT:MILLISECONDS."""
    kind, *numbers = name.split(":")
    if len(numbers) > 2 or not all(number.isdecimal() and 0 < int(number) <= 10**7 for number in numbers):
        raise ValueError(
            f"generated data is named {kind}, {kind}:COUNT or {kind}:COUNT:MILLISECONDS, not {name}"
        )
    stream, count = _SPLITS[split]
    count, duration_ms = [*map(int, numbers), *(count, _DURATIONS_MS[kind])[len(numbers) :]]
    entries = _Scenes(kind, sensor, duration_ms * 1000, stream, range(count))
    if kind == "shapes":
        return DataSet(name, "detection", SHAPES, entries, sensor)
    return DataSet(name, "classification", _DIRECTIONS, entries, sensor)


@dataclass(frozen=True)
class _Scenes(Sequence[Entry]):
    kind: str
    sensor: Size
    duration_us: int
    stream: int
    numbers: range

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return replace(self, numbers=self.numbers[index])
        number = self.numbers[index]
        seed, name = 2 * number + self.stream, f"{self.kind} scene {number}"
        if self.kind == "shapes":
            return Entry(name, partial(_shapes, self.sensor, self.duration_us, seed))
        label = number % len(_DIRECTIONS)
        return Entry(name, partial(_motion, self.sensor, self.duration_us, seed, label), label)


def _shapes(sensor: Size, duration_us: int, seed: int) -> Sample:
    count = 1 + seed // 2 % 2
    scene = generate_scene(sensor, duration_us, usual_count(sensor, duration_us, count), seed, count)
    times = np.arange(duration_us, min(duration_us, _FIRST_LABEL_US) - 1, -_LABEL_EVERY_US)[::-1]
    boxes = np.empty((len(times), count), TRUE_BOX)
    for column, shape in zip(boxes.T, scene.shapes, strict=True):
        column["t"], column["class_id"] = times, shape.kind
        column["x"], column["y"] = shape.motion(sensor, times)[0].T
        column["width"] = column["height"] = 2 * shape.radius
    return Sample(scene.events, boxes=boxes.reshape(-1))


def _motion(sensor: Size, duration_us: int, seed: int, label: int) -> Sample:
    """A shape goes to and fro along one line, which is its class, for as long as the scene lasts."""
    generator = np.random.default_rng(seed)
    shape, angle = random_shape(sensor, generator), math.pi * label / len(_DIRECTIONS)
    speed = math.hypot(*shape.velocity) * generator.choice([-1, 1])
    side = min(sensor)
    along = generator.uniform(shape.radius, side - shape.radius)
    # On a square's diagonal, both coordinates bounce at once.
    start = {"falling": (along, along), "rising": (side - along, along)}.get(
        _DIRECTIONS[label], (along, shape.start[1])
    )
    shape = replace(shape, start=start, velocity=(speed * math.cos(angle), speed * math.sin(angle)))
    scene = film(Size(side, side), [shape], duration_us, usual_count(sensor, duration_us, 1), generator)
    return Sample(scene.events, label)
