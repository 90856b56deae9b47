"""Takes a recording through a model, and keeps the figures for the summary."""

import signal
import time
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field

import numpy as np

from farse_runtime.events.rules import ClockJumpError, Events
from farse_runtime.events.source import warn
from farse_runtime.events.windows import windows
from farse_runtime.model import Model
from farse_runtime.output import Output
from farse_runtime.stream import Stream

_SMALL = 64  # events to push at a time, so that little is computed past a stable answer


@dataclass
class Tally:
    """What a run has done so far. Set `stopped_by` to end it after the current packet."""

    events: int = 0
    duration_us: int = 0
    seconds: float = 0.0
    results: int = 0
    newest: Output | None = None
    strays: int = 0
    late: int = 0
    resets: int = 0
    work: Counter[str] | None = None  # FLOPs by where they ran, if there is more than one such site
    windows: Counter[str | None] | None = None  # by prediction; None is a window with no result
    stable: bool | None = None  # whether a stable answer came, if the run was to end at one
    stopped_by: int | None = None  # a signal's number
    last_t: int | None = field(default=None, repr=False)

    def take_counts(self, stream: Stream) -> None:
        """Call it once before each reset of the stream, and at the end."""
        self.strays, self.late = self.strays + stream.dropped, self.late + stream.late
        if self.work is not None:
            self.work.update(stream.work)


@contextmanager
def stopping_on_signals(tally: Tally) -> Iterator[None]:
    """Ctrl-C, SIGTERM and a closed terminal then let the run finish its files."""

    def stop(number: int, frame: object) -> None:
        tally.stopped_by = number

    numbers = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
    # nohup ignores SIGHUP, so that the run outlives its terminal.
    wanted = [
        number for number in numbers if number.name != "SIGHUP" or signal.getsignal(number) != signal.SIG_IGN
    ]
    earlier = {number: signal.signal(number, stop) for number in wanted}
    try:
        yield
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)


def run(
    model: Model,
    packets: Iterable[Events],
    window_us: int | None,
    writers: Sequence[Callable[[Output], None]],
    tally: Tally,
    min_stability: float | None = None,
) -> None:
    """Stream the packets, or with `window_us` run each window as a sample of its own.

    With `min_stability`, the run or each window ends at its first answer that is so stable.
    """
    stream, tally.work = model.stream(), Counter() if len(model.sites) > 1 else None
    if min_stability is not None:
        stream.flush().until_stable(min_stability)  # A model with no such score is refused before any input.
    if window_us is not None:
        outputs = _windowed(stream, _counted(packets, tally), window_us, tally, min_stability)
    elif min_stability is None:
        outputs = _streamed(stream, _counted(packets, tally), tally)
    else:
        small = (part for packet in packets for part in np.array_split(packet, len(packet) // _SMALL + 1))
        outputs = _until_stable(_streamed(stream, _counted(small, tally), tally), min_stability, tally)
    for write in writers:
        write(stream.flush())  # It has no results, but gets the writer ready before the first ones come.
    start = time.perf_counter()
    try:
        for output in filter(len, outputs):
            for write in writers:
                write(output)
            tally.results += len(output)
            tally.newest = output
    finally:
        tally.seconds = time.perf_counter() - start


def _counted(packets: Iterable[Events], tally: Tally) -> Iterator[Events]:
    for packet in packets:
        if len(packet):
            first, last = int(packet["t"][0]), int(packet["t"][-1])
            tally.duration_us += max(0, last - (first if tally.last_t is None else tally.last_t))
            tally.events, tally.last_t = tally.events + len(packet), last
        yield packet
        if tally.stopped_by:
            return


def _streamed(stream: Stream, packets: Iterator[Events], tally: Tally) -> Generator[Output, None, None]:
    try:
        for packet in packets:
            if not len(packet):
                yield stream.flush()
            while len(packet):
                try:
                    yield stream.push(packet)
                    break
                except ClockJumpError as jump:
                    yield stream.push(packet[: jump.index])
                    yield stream.flush()
                    warn(f"{jump.summary}; the stream was reset")
                    tally.take_counts(stream)
                    tally.resets += 1
                    stream.reset()
                    packet = packet[jump.index :]
        yield stream.flush()
    finally:
        tally.take_counts(stream)


def _until_stable(
    outputs: Generator[Output, None, None], min_stability: float, tally: Tally
) -> Iterator[Output]:
    with closing(outputs):
        for output in outputs:
            start, tally.stable = output.until_stable(min_stability)
            yield start
            if tally.stable:
                return


def _windowed(
    stream: Stream, packets: Iterator[Events], window_us: int, tally: Tally, min_stability: float | None
) -> Iterator[Output]:
    tally.windows = Counter()
    for window in windows(packets, window_us):
        output = stream.run_sample(window)
        if min_stability is not None:
            output, _ = output.until_stable(min_stability)
        tally.take_counts(stream)
        tally.windows[
            ("detections" if output.network.box_grid else output.prediction) if len(output) else None
        ] += 1
        yield output
