"""Generated scenes: shapes that drift and bounce, as an event camera would see them."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from farse_runtime.events.rules import Events, concatenate, new_events
from farse_runtime.size import Size

SHAPES = "disc", "square"
_EVENTS_PER_PIXEL_SECOND = 0.8
_NOISE_SHARE = 0.05


@dataclass(frozen=True)
class Shape:
    kind: int  # an index into SHAPES
    radius: float  # pixels from the centre to the nearest edge
    start: tuple[float, float]
    velocity: tuple[float, float]  # pixels a second
    bright: bool

    def motion(
        self, sensor: Size, t_us: NDArray[np.int64]
    ) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """The centre `[n, 2]` and the velocity `[n, 2]` at each time, with bounces off the edges."""
        room = np.maximum(np.array(sensor) - 2 * self.radius, 1e-3)
        travelled = (np.array(self.start) - self.radius + np.outer(t_us / 1e6, self.velocity)) % (2 * room)
        return self.radius + room - abs(room - travelled), np.where(travelled < room, 1, -1) * self.velocity


@dataclass(frozen=True)
class Scene:
    sensor: Size
    shapes: list[Shape]
    events: Events


def usual_count(sensor: Size, duration_us: int, shapes: int) -> int:
    """How many events the scenes have that models are trained on."""
    return round(_EVENTS_PER_PIXEL_SECOND * sensor.area * duration_us / 1e6 * shapes)


def random_shape(sensor: Size, generator: np.random.Generator) -> Shape:
    radius = min(sensor) * generator.uniform(0.15, 0.25)
    x, y = generator.uniform(radius, np.array(sensor) - radius)
    speed, angle = min(sensor) * generator.uniform(0.4, 1.2), generator.uniform(0, 2 * np.pi)
    velocity = speed * np.cos(angle), speed * np.sin(angle)
    return Shape(int(generator.integers(len(SHAPES))), radius, (x, y), velocity, bool(generator.integers(2)))


def generate_scene(sensor: Size, duration_us: int, count: int, seed: int = 0, shapes: int = 3) -> Scene:
    """About `count` events, from the moving edges of some shapes and from noise."""
    generator = np.random.default_rng(seed)
    return film(
        sensor, [random_shape(sensor, generator) for _ in range(shapes)], duration_us, count, generator
    )


def film(
    sensor: Size, shapes: list[Shape], duration_us: int, count: int, generator: np.random.Generator
) -> Scene:
    noise = round(count * _NOISE_SHARE)
    x, y = generator.integers(0, sensor, (noise, 2)).T
    parts = [new_events(generator.integers(0, duration_us, noise), x, y, generator.integers(0, 2, noise))]
    parts += [
        _edge_events(sensor, shape, duration_us, (count - noise) // len(shapes), generator)
        for shape in shapes
    ]
    events = concatenate(parts)
    return Scene(sensor, shapes, events.take(np.argsort(events["t"], kind="stable")))


def _edge_events(
    sensor: Size, shape: Shape, duration_us: int, count: int, generator: np.random.Generator
) -> Events:
    """A point fires in proportion to how fast the outline moves across it: 2/π of points, on average."""
    tries = round(count * np.pi / 2)
    t = generator.integers(0, duration_us, tries)
    angle = generator.uniform(0, 2 * np.pi, tries)
    if SHAPES[shape.kind] == "square":
        angle = np.pi / 2 * np.floor(angle / (np.pi / 2))
    outward = np.stack([np.cos(angle), np.sin(angle)], axis=1)
    offset = outward.copy()
    if SHAPES[shape.kind] == "square":
        offset += outward[:, ::-1] * generator.uniform(-1, 1, (tries, 1))
    centre, velocity = shape.motion(sensor, t)
    crossing = (outward * velocity).sum(axis=1) / np.hypot(*shape.velocity)
    place = np.clip(
        centre + shape.radius * offset + generator.normal(0, 0.7, (tries, 2)), 0, np.array(sensor) - 1
    )
    events = new_events(t, place[:, 0], place[:, 1], (crossing > 0) == shape.bright)
    return events.compress(generator.random(tries) < abs(crossing))
