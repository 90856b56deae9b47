"""One camera's events on their way through a model."""

import warnings
from collections import Counter
from collections.abc import Callable
from operator import index
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from farse_runtime import intake, snapshot
from farse_runtime.backends.backend import Backend
from farse_runtime.compiled.jit import direct
from farse_runtime.engine import LayerCount, Observer
from farse_runtime.output import Output

_ONE_EVENT = np.dtype([(name, np.int64) for name in "txyp"])


class Stream:
    """The state of one event stream. Make one with `Model.stream`, and use it from one thread at a time.

    Results do not depend on how events are cut into packets. Bad input raises ValueError and changes nothing.
    """

    def __init__(self, backend: Backend) -> None:
        self._backend, self._network = backend, backend.bundle.network
        self._fingerprint = backend.bundle.manifest.fingerprint
        self._queue = intake.new_queue(self._network.sensor)
        self._engine = backend.new_engine(self._network, self._queue)
        self._advance, self._admit_one = self._engine.run, direct(intake.admit_one)
        self._busy = self._reported = False
        self.flush()  # loads the last kernel, so that the first packet need not wait for it

    def push(self, events: NDArray[Any]) -> Output:
        """Take a structured array with integer fields t (µs), x, y and p.

        The newest timestamp may go on in the next packet, so it waits for a later one or for `flush`.
        """
        return self._finish(self._advance, self._admit(events))

    def step(self, t: int, x: int, y: int, p: int) -> Output:
        """`push` for one event."""
        self._begin()
        try:
            ready = self._admit_one(self._queue, index(t), index(x), index(y), index(p))
        except (TypeError, OverflowError):
            ready = intake.REFUSED
        if ready < 0:
            self._busy = False
            return self.push(_one_event(t, x, y, p))
        return self._finish(self._advance, ready)

    def flush(self) -> Output:
        """Declare the newest timestamp complete. A later event with that timestamp starts a new step."""
        self._begin()
        return self._finish(self._advance, intake.close_timestamp(self._queue))

    def reset(self) -> None:
        """Forget everything, as if the stream were new."""
        self._engine.reset(self._busy)
        intake.clear(self._queue)
        self._busy = self._reported = False

    def save(self, path: str | Path) -> None:
        """Write the whole state, with any events held back."""
        self._begin()
        try:
            snapshot.save(Path(path), self._fingerprint, self._engine, self._queue)
        finally:
            self._busy = False

    def restore(self, path: str | Path) -> None:
        """Go on from a snapshot of the same model, whichever process or backend saved it."""
        snapshot.restore(Path(path), self._fingerprint, self._engine, self._queue, self._busy)
        self._busy, self._reported = False, self.dropped > 0

    @property
    def events(self) -> int:
        """How many events came in, dropped ones included."""
        return self._queue.received

    @property
    def dropped(self) -> int:
        """How many events lay outside the sensor."""
        return self._queue.dropped

    @property
    def late(self) -> int:
        """How many events came out of order, and were taken at the stream's current time."""
        return self._queue.late

    @property
    def layers(self) -> list[LayerCount]:
        """What each layer has done since the last reset or restore."""
        return self._engine.counts()

    @property
    def flops(self) -> int:
        """Counted FLOPs since the last reset or restore."""
        return sum(layer.flops for layer in self.layers)

    @property
    def work(self) -> Counter[str]:
        """The FLOPs of the layers with weights, by where they ran, such as "openvino, NPU, float16"."""
        return self._backend.work(self.layers)

    @property
    def state_bytes(self) -> int:
        """The memory that touched cells take."""
        return self._engine.touched_bytes()

    def observe(self, observer: Observer | None) -> None:
        """Run layer by layer on one thread, and report each piece of work. It is for checks and profiles."""
        self._engine.observer = observer

    def run_sample(self, events: NDArray[Any]) -> Output:
        """Reset, then run a whole sample. A model that looks ahead does so here."""
        self.reset()
        self._admit(events)
        ready = self._queue.ready = self._queue.count
        return self._finish(self._engine.run_sample, ready)

    def _begin(self) -> None:
        """A call that is cut short leaves the stream busy, as its events may be half done."""
        if self._busy:
            raise RuntimeError(
                "another call on this stream has not finished: after an interrupt, call reset() or restore()"
            )
        self._busy = True

    def _admit(self, events: NDArray[Any]) -> int:
        self._begin()
        try:
            ready = intake.admit(self._queue, events)
        except ValueError:
            self._busy = False
            raise
        if not self._reported and self._queue.dropped:
            self._reported = True
            message = f"dropping events that lie outside the {self._network.sensor} sensor"
            warnings.warn(message, StrayEventsWarning, stacklevel=3)
        return ready

    def _finish(self, run: Callable[[int], Output], ready: int) -> Output:
        output = run(ready)
        self._busy = False
        return output


class StrayEventsWarning(UserWarning):
    """Given once for a stream. `Stream.dropped` keeps the count."""


def _one_event(t: int, x: int, y: int, p: int) -> NDArray[np.void]:
    try:
        x, y = (min(max(index(side), -1), 2**62) for side in (x, y))
        return np.array([(index(t), x, y, p if isinstance(p, np.bool_) else index(p))], _ONE_EVENT)
    except (TypeError, OverflowError):
        raise ValueError(
            f"t, x, y and p must be 64-bit integers, not {t!r}, {x!r}, {y!r} and {p!r}"
        ) from None
