"""Replays a bundle's probe, and compares every layer with the reference's output."""

import io
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from farse_runtime import intake
from farse_runtime.backends.backend import HALF_WEIGHTS, Backend
from farse_runtime.backends.placement import Placement
from farse_runtime.bundle import PROBE, Bundle
from farse_runtime.engine import Stage
from farse_runtime.network.network import HEAD
from farse_runtime.output import Output
from farse_runtime.tables import table

TOLERANCES = {"float32": 1e-4, HALF_WEIGHTS: 2e-2, "float16": 5e-2}


@dataclass(frozen=True, order=True)
class LayerError:
    """The largest difference over the layer's largest value; infinite if the events themselves differ."""

    error: float
    layer: str
    backend: str
    site: str


@dataclass(frozen=True)
class Verdict:
    """The worst of one replay for each static size, or of the one replay of dynamic graphs."""

    layers: list[LayerError]
    tolerance: float
    static_rows: list[int]
    predictions: int
    agreeing: int

    @property
    def failures(self) -> list[LayerError]:
        return [layer for layer in self.layers if layer.error > self.tolerance]


def verify(bundle: Bundle, placement: Placement, like: Backend | None = None) -> Verdict:
    """Even thin calls go to a layer's device. Each static size is its own program, and gets a replay."""
    placement = {name: place.model_copy(update={"min_rows": 1}) for name, place in placement.items()}
    backend, probe = Backend(bundle, placement, like=like), dict(np.load(io.BytesIO(bundle.read(PROBE))))
    sizes = sorted({rows for name in placement for rows in backend.static_rows(name)})
    variants = [Backend(bundle, placement, like=backend, rows=rows) for rows in sizes] or [backend]
    errors, outputs = zip(*(_replay(variant, probe) for variant in variants), strict=True)
    expected = Output(probe[f"{HEAD}.txy"][:, 0], probe[f"{HEAD}.features"], bundle.network)
    return Verdict(
        layers=[max(each) for each in zip(*errors, strict=True)],
        tolerance=max(TOLERANCES[site.precision] for site in backend.sites),
        static_rows=sizes,
        predictions=len(expected),
        agreeing=min(_agreeing(expected, output) for output in outputs),
    )


def render(verdict: Verdict) -> str:
    rows = [
        [layer.layer, layer.site, f"{layer.error:.1e}", "FAILED" * (layer in verdict.failures)]
        for layer in verdict.layers
    ]
    sizes = ", ".join(map(str, verdict.static_rows))
    failed = len(verdict.failures)
    return "\n".join(
        [
            table(
                "Largest error, as a share of the layer's scale", ["layer", "ran on", "error", ""], rows, 2
            ),
            *[f"Static graphs of {sizes} rows: the worst of a replay through each"] * bool(sizes),
            f"{verdict.agreeing:,} of {verdict.predictions:,} predictions agree with the reference",
            (f"FAILED: {failed} layer(s) are over" if failed else "Passed: every layer is within")
            + f" the tolerance of {verdict.tolerance:.0e}",
        ]
    )


def _replay(backend: Backend, probe: dict[str, NDArray[Any]]) -> tuple[list[LayerError], Output]:
    network = backend.bundle.network.probed
    checked = {index: layer for index, layer in enumerate(network.layers) if f"{layer.name}.txy" in probe}
    queue, found = intake.new_queue(network.sensor), defaultdict(list)
    engine = backend.new_engine(network, queue)

    def keep(index: int, stage: Stage, calls: int) -> None:
        if stage == "finished" and index in checked:
            found[index].append(engine.layer_output(index))

    engine.observer = keep
    intake.admit(queue, probe["events"])
    output = engine.run(queue.count)
    errors = []
    for index, layer in checked.items():
        expected = probe[f"{layer.name}.txy"], probe[f"{layer.name}.features"]
        actual = [np.concatenate(parts) for parts in zip(*found[index], strict=True)]
        error = _difference(_in_order(*expected), _in_order(*actual)) if actual else np.inf
        site = backend.site(layer.name)
        errors.append(
            LayerError(error, layer.name, site.backend, str(site) if layer.graphs else "the router")
        )
    return errors, output


def _agreeing(expected: Output, actual: Output) -> int:
    """A detector's prediction is how many boxes it has of each class."""
    if not np.array_equal(expected.t, actual.t):
        return 0
    if expected.network.box_grid is None:
        return int((expected.classes == actual.classes).sum())
    surplus = np.zeros((len(expected), len(expected.network.classes)), np.int64)
    for boxes, sign in (expected.boxes(), 1), (actual.boxes(), -1):
        np.add.at(surplus, (boxes["output"], boxes["class_id"]), sign)
    return int((~surplus.any(axis=1)).sum())


def _in_order(places: NDArray[Any], features: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    order = np.lexsort(places.T)
    return places[order], features[order]


def _difference(
    expected: tuple[NDArray[Any], NDArray[Any]], actual: tuple[NDArray[Any], NDArray[Any]]
) -> float:
    if not np.array_equal(expected[0], actual[0]) or not np.isfinite(actual[1]).all():
        return np.inf
    return float(abs(actual[1] - expected[1]).max() / max(abs(expected[1]).max(), np.finfo(np.float32).tiny))
