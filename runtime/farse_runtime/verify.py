"""Replays a bundle's probe, and compares every layer with the reference's output."""

import io
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from farse_runtime.backends import load_backend
from farse_runtime.bundle import PROBE, Bundle
from farse_runtime.engine import intake
from farse_runtime.engine.executor import Executor, Stage
from farse_runtime.engine.runner import Runner
from farse_runtime.engine.state import State

TOLERANCE = 1e-4


@dataclass(frozen=True, order=True)
class LayerError:
    """The largest difference over the layer's largest value; infinite if the events themselves differ."""

    error: float
    layer: str
    backend: str


def replay_probe(bundle: Bundle, backend: str) -> list[LayerError]:
    network = bundle.network
    probe = np.load(io.BytesIO(bundle.read(PROBE)))
    found = defaultdict(list)

    def keep(executor: Executor, index: int, stage: Stage) -> None:
        if stage == "finished":
            out, width = executor.workspace.ops[index].out, network.layers[index].width
            places = np.stack([column[: out.count] for column in (out.t, out.x, out.y)], axis=1)
            found[index].append((places, out.features[: out.count, :width].copy()))

    queue = intake.new_queue(network.sensor)
    runner = Runner(State(network.layers), queue, "first", load_backend(backend, bundle, "CPU", 1))
    runner.observer = keep
    intake.admit(queue, probe["events"])
    runner.run(queue.count)

    errors = []
    for index, layer in enumerate(network.layers):
        expected = probe[f"{layer.name}.txy"], probe[f"{layer.name}.features"]
        actual = [np.concatenate(parts) for parts in zip(*found[index], strict=True)]
        error = _difference(_in_order(*expected), _in_order(*actual)) if actual else np.inf
        errors.append(LayerError(error, layer.name, backend))
    return errors


def _in_order(places: NDArray[Any], features: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    order = np.lexsort(places.T)
    return places[order], features[order]


def _difference(
    expected: tuple[NDArray[Any], NDArray[Any]], actual: tuple[NDArray[Any], NDArray[Any]]
) -> float:
    if not np.array_equal(expected[0], actual[0]) or not np.isfinite(actual[1]).all():
        return np.inf
    return float(abs(actual[1] - expected[1]).max() / max(abs(expected[1]).max(), np.finfo(np.float32).tiny))
