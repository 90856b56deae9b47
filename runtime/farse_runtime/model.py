"""A bundle, loaded on a backend."""

from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from farse_runtime.backends import load_backend
from farse_runtime.bundle import Bundle
from farse_runtime.events.rules import check_extent
from farse_runtime.output import Output
from farse_runtime.stream import Stream

MAX_THREADS = 256


class Model:
    """Weights that any number of streams and threads can share."""

    def __init__(self, bundle: Bundle, backend: str, device: str, threads: int) -> None:
        if not isinstance(threads, int) or not 1 <= threads <= MAX_THREADS:
            raise ValueError(f"threads must be a whole number from 1 to {MAX_THREADS}, not {threads!r}")
        self._backend = load_backend(backend, bundle, device, threads)
        self._idle: list[Stream] = []
        self.bundle, self.network = bundle, bundle.network
        self.backend, self.device, self.threads = backend, self._backend.device, threads
        self.sensor, self.classes = self.network.sensor, self.network.classes
        self.dropout_rule = self.network.dropout_rule

    def stream(self) -> Stream:
        """A new stream, with its own state."""
        return Stream(self.bundle, self._backend)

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


def load(path: str | Path, backend: str = "native", device: str = "CPU", threads: int = 1) -> Model:
    """Open a bundle on the backend "native", "onnxruntime" or "openvino"."""
    return Model(Bundle(path), backend, device, threads)
