"""Streams a generated scene through a detector of shapes, and shows its boxes beside the truth."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from farse_runtime.events.scenes import SHAPES, Scene, generate_scene, usual_count
from farse_runtime.model import Model
from farse_runtime.output import Output, join
from farse_runtime.running import loop
from farse_runtime.running.summary import summarize
from farse_runtime.tables import table

if TYPE_CHECKING:
    from farse_runtime.pictures.video import Film

_DURATION_US, _EVERY_US, _SHAPES, _PACKET = 3_000_000, 500_000, 2, 500
_SEED = 3  # Training uses even seeds. This is the first odd one with both a disc and a square.


def demonstrate(model: Model, film: "Film | None" = None) -> str:
    scene = generate_scene(
        model.sensor, _DURATION_US, usual_count(model.sensor, _DURATION_US, _SHAPES), _SEED, _SHAPES
    )
    packets = [scene.events[start : start + _PACKET] for start in range(0, len(scene.events), _PACKET)]
    outputs: list[Output] = []
    tally = loop.Tally()
    loop.run(model, packets, None, [outputs.append], tally)
    if film:  # Drawn afterwards, so that the summary times the model alone.
        film.add_answers(join(outputs, model.network))
        film.add_events(scene.events)
    answers = join(outputs, model.network)
    title = f"Two shapes that the model has not seen, on a {model.sensor} sensor"
    return (
        table(title, ["time", "in the scene", "detected"], _rows(scene, answers))
        + "\n\n"
        + summarize(model, tally)
    )


def _rows(scene: Scene, answers: Output) -> Iterator[list[str]]:
    for t in range(_EVERY_US, _DURATION_US + 1, _EVERY_US):
        truth = [
            (*shape.motion(scene.sensor, np.array([t]))[0][0], SHAPES[shape.kind]) for shape in scene.shapes
        ]
        boxes = answers[: int(np.searchsorted(answers.t, t, side="right"))][-1:].boxes()
        found = [(box["x"], box["y"], answers.network.classes[box["class_id"]]) for box in boxes]
        lists = (
            ", ".join(f"{name} at ({x:.0f}, {y:.0f})" for x, y, name in sorted(each))
            for each in (truth, found)
        )
        yield [f"{t / 1e6:.1f} s", *lists]
