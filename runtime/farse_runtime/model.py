"""A bundle, loaded on a backend."""

from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from farse_runtime.backends.backend import Backend
from farse_runtime.backends.placement import choose_placement
from farse_runtime.bundle import Bundle
from farse_runtime.events.rules import check_extent
from farse_runtime.output import Output
from farse_runtime.stream import Stream


class Model:
    """Weights that any number of streams and threads can share."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._idle: list[Stream] = []
        self.bundle, self.network, self.threads = backend.bundle, backend.bundle.network, backend.threads
        self.backend, self.device, self.precision = (
            " + ".join(dict.fromkeys(names)) for names in zip(*backend.sites, strict=True)
        )
        self.sites = list(map(str, backend.sites))
        self.sensor, self.classes = self.network.sensor, self.network.classes
        self.dropout_rule = self.network.rule(whole_sample=True)

    def stream(self) -> Stream:
        """A new stream, with its own state."""
        return Stream(self._backend)

    def predict(self, events: NDArray[Any]) -> Output:
        """Run one whole sample from a fresh state, under the model's own Temporal Dropout rule."""
        check_extent(events, self.sensor)
        try:
            stream = self._idle.pop()
        except IndexError:
            stream = self.stream()
        try:
            return stream.run_sample(events)
        finally:
            self._idle.append(stream)


def load(
    path: str | Path,
    backend: str | None = None,
    device: str = "CPU",
    threads: int = 1,
    placement: str | Path | None = None,
) -> Model:
    """Open a bundle on the backend "native", "onnxruntime" or "openvino".

    With no backend, the device chooses: native for CPU, openvino for NPU and GPU, and onnxruntime for CUDA.
    A `placement` file from `farse-deploy tune` gives each layer its own backend and device instead.
    """
    bundle = Bundle(path)
    return Model(Backend(bundle, choose_placement(bundle.network, backend, device, placement), threads))
