"""One camera's events on their way through a model."""

import warnings
from operator import index
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from farse_runtime import snapshot
from farse_runtime.bundle import Bundle
from farse_runtime.compiled.jit import direct
from farse_runtime.engine import intake
from farse_runtime.engine.executor import Backend, Observer
from farse_runtime.engine.lookahead import Lookahead
from farse_runtime.engine.runner import Runner, collect
from farse_runtime.engine.state import LayerCount, State
from farse_runtime.output import Output, join

_ONE_EVENT = np.dtype([(name, np.int64) for name in "txyp"])


class Stream:
    """The state of one event stream. Make one with `Model.stream`, and use it from one thread at a time.

    Results do not depend on how events are cut into packets. Bad input raises ValueError and changes nothing.
    """

    def __init__(self, bundle: Bundle, backend: Backend) -> None:
        self._network = network = bundle.network
        self._fingerprint = bundle.manifest.fingerprint
        self._queue = intake.new_queue(network.sensor)
        self._state = State(network.layers)
        self._runner = Runner(self._state, self._queue, network.stream_rule, backend)
        self._lookahead: Lookahead | None = None
        self._admit_one = direct(intake.admit_one)
        self._nothing = join([], network)
        self._interrupted = self._reported = False
        self.flush()  # loads the last kernel, so that the first packet need not wait for it

    def push(self, events: NDArray[Any]) -> Output:
        """Take a structured array with integer fields t (µs), x, y and p.

        The newest timestamp may go on in the next packet, so it waits for a later one or for `flush`.
        """
        return self._run(self._admit(events))

    def step(self, t: int, x: int, y: int, p: int) -> Output:
        """`push` for one event."""
        if self._interrupted:
            self._check_whole()
        try:
            ready = self._admit_one(self._queue, index(t), index(x), index(y), index(p))
        except (TypeError, OverflowError):
            ready = intake.REFUSED
        if ready < 0:
            return self.push(_one_event(t, x, y, p))
        return self._run(ready)

    def flush(self) -> Output:
        """Declare the newest timestamp complete. A later event with that timestamp starts a new step."""
        self._check_whole()
        return self._run(intake.close_timestamp(self._queue))

    def reset(self) -> None:
        """Forget everything, as if the stream were new."""
        self._state.reset()
        self._mend()
        intake.clear(self._queue)
        self._reported = False

    def save(self, path: str | Path) -> None:
        """Write the whole state, with any events held back."""
        self._check_whole()
        snapshot.save(Path(path), self._fingerprint, self._state, self._queue)

    def restore(self, path: str | Path) -> None:
        """Go on from a snapshot of the same model, whichever process or backend saved it."""
        snapshot.restore(Path(path), self._fingerprint, self._state, self._queue)
        self._mend()
        self._reported = self.dropped > 0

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
        return self._state.counts()

    @property
    def flops(self) -> int:
        """Counted FLOPs since the last reset or restore."""
        return sum(layer.flops for layer in self.layers)

    @property
    def state_bytes(self) -> int:
        """The memory that touched cells take."""
        return self._state.touched_bytes()

    def observe(self, observer: Observer | None) -> None:
        """Run layer by layer on one thread, and report each piece of work. It is for checks and profiles."""
        self._runner.observer = observer

    def run_sample(self, events: NDArray[Any]) -> Output:
        """Reset, then run a whole sample under the model's own Temporal Dropout rule."""
        self.reset()
        self._admit(events)
        ready = self._queue.ready = self._queue.count
        if ready and self._network.dropout_rule == "whole-sample":
            self._lookahead = self._lookahead or Lookahead(self._network.layers, self._queue)
            self._lookahead.seed(self._state, ready)
        return self._run(ready)

    def _admit(self, events: NDArray[Any]) -> int:
        self._check_whole()
        ready = intake.admit(self._queue, events)
        if not self._reported and self._queue.dropped:
            self._reported = self._interrupted = True  # in case warnings are errors
            message = f"dropping events that lie outside the {self._network.sensor} sensor"
            warnings.warn(message, StrayEventsWarning, stacklevel=3)
            self._interrupted = False
        return ready

    def _run(self, ready: int) -> Output:
        if not ready:
            return self._nothing
        self._interrupted = True
        runner = self._runner
        if ready <= runner.few and runner.observer is None:
            executor = runner.executors[0]
            count = executor.run(0, ready)
            output = Output(*collect(executor, count), self._network) if count else self._nothing
        else:
            output = join(runner.run(ready), self._network)
        self._interrupted = False
        return output

    def _mend(self) -> None:
        if self._interrupted:
            self._runner.renew()
            self._interrupted = False

    def _check_whole(self) -> None:
        if self._interrupted:
            raise RuntimeError(
                "an earlier call on this stream did not finish: call reset() or restore() first"
            )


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
