"""Takes a recording through a model, and keeps the figures for the summary."""

import signal
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from farse_runtime.events.rules import ClockJumpError, Events
from farse_runtime.events.source import warn
from farse_runtime.events.windows import windows
from farse_runtime.model import Model
from farse_runtime.output import Output
from farse_runtime.stream import Stream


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
    windows: Counter[str | None] | None = None  # by prediction; None is a window with no result
    stopped_by: int | None = None  # a signal's number
    last_t: int | None = field(default=None, repr=False)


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
    write: Callable[[Output], None],
    tally: Tally,
) -> None:
    """Stream the packets, or with `window_us` run each window as a sample of its own."""
    counted = _counted(packets, tally)
    stream = model.stream()
    if window_us is None:
        outputs = _streamed(stream, counted, tally)
    else:
        outputs = _windowed(stream, counted, window_us, tally)
    write(stream.flush())  # It has no results, but gets the writer ready before the first ones come.
    start = time.perf_counter()
    try:
        for output in filter(len, outputs):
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


def _streamed(stream: Stream, packets: Iterator[Events], tally: Tally) -> Iterator[Output]:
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
                    tally.strays, tally.late = tally.strays + stream.dropped, tally.late + stream.late
                    tally.resets += 1
                    stream.reset()
                    packet = packet[jump.index :]
        yield stream.flush()
    finally:
        tally.strays, tally.late = tally.strays + stream.dropped, tally.late + stream.late


def _windowed(stream: Stream, packets: Iterator[Events], window_us: int, tally: Tally) -> Iterator[Output]:
    tally.windows = Counter()
    for window in windows(packets, window_us):
        output = stream.run_sample(window)
        tally.strays, tally.late = tally.strays + stream.dropped, tally.late + stream.late
        tally.windows[
            ("detections" if output.network.box_grid else output.prediction) if len(output) else None
        ] += 1
        yield output
