"""`read_events`: any source, as tidy packets."""

import itertools
from collections.abc import Generator, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from farse_runtime.events.fitting import check_fit, fit_events
from farse_runtime.events.live import LiveQueue
from farse_runtime.events.opening import CAMERA, STDIN, is_live, open_source
from farse_runtime.events.ordering import in_time_order
from farse_runtime.events.rules import (
    FIRST_EVENTS,
    Events,
    check_extent,
    concatenate,
    first_events,
    larger_sensor,
)
from farse_runtime.events.source import Source, TableOptions, warn
from farse_runtime.size import Size, parse_size


class Recording(Iterator[Events]):
    """An iterator of packets: structured arrays with t (µs), x, y (from the top) and p (0 or 1).

    `source` is a file, a named pipe, "-" for standard input, or "camera". A file's events come in time order.
    Live events come as they arrive, with an empty packet whenever the source is quiet: flush the stream then.

    With `sensor`, a recording from a larger one is refused, unless `fit` is "crop" or "scale".
    `input_sensor` gives the recording's size where it has no header. `columns` (such as "x,y,t,p") and
    `time_unit` ("s", "ms", "us" or "ns") describe tables. With `drop`, the default for a camera, live input
    that outruns its reader loses its oldest events; without, the source has to wait.
    """

    def __init__(
        self,
        source: str | Path,
        *,
        sensor: str | tuple[int, int] | None = None,
        fit: str | None = None,
        input_sensor: str | tuple[int, int] | None = None,
        columns: str | None = None,
        time_unit: str | None = None,
        packet_size: int = 8192,
        drop: bool | None = None,
    ) -> None:
        if fit is not None:
            check_fit(fit)
        if fit and sensor is None:
            raise ValueError("fit needs the sensor to fit to, such as sensor=model.sensor")
        if packet_size < 1:
            raise ValueError(f"packet_size must be at least 1, not {packet_size}")
        self.live = is_live(source)
        self.sensor = None if input_sensor is None else parse_size(input_sensor)
        self._name, self._options, self._source = (
            source,
            TableOptions(columns, time_unit),
            Source("", None, iter(())),
        )
        self._target, self._fit = None if sensor is None else parse_size(sensor), fit
        self._events_read = 0
        self._queue: LiveQueue | None = None
        self._packets = self._read(packet_size)
        if self.live:
            self._queue = LiveQueue(self._packets, source == CAMERA if drop is None else drop)
            self._packets = self._queue.packets(packet_size)
        else:
            next(self._packets)  # reads the header, so that a bad file fails here

    def __next__(self) -> Events:
        return next(self._packets)

    def __enter__(self) -> "Recording":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._packets.close()

    def read(self) -> Events:
        """All the remaining events, in one array."""
        return concatenate(self)

    @property
    def format(self) -> str:
        return self._source.format

    @property
    def estimated_events(self) -> int | None:
        """How many events the whole file holds, judging by the part read so far."""
        fraction = self._source.fraction_read()
        return round(self._events_read / fraction) if fraction else None

    @property
    def dropped(self) -> int:
        """How many live events were lost because the queue was full."""
        return self._queue.dropped if self._queue else 0

    def _read(self, size: int) -> Generator[Events]:
        with ExitStack() as closing, self._naming_errors():
            self._source = open_source(self._name, self._options, closing)
            self.sensor = self.sensor or self._source.sensor
            chunks = self._counted(self._source.chunks)
            if self._source.y_from_bottom and self._source.sensor:
                chunks = _flipped(chunks, self._source.sensor.height)
            if not self.live:
                chunks = in_time_order(chunks)
            if self._target:
                chunks = self._on_target(chunks, self._target)
            yield concatenate([])
            for chunk in chunks:
                for start in range(0, len(chunk) or self.live, size):
                    yield chunk[start : start + size]

    def _counted(self, chunks: Iterator[Events]) -> Iterator[Events]:
        for chunk in chunks:
            self._events_read += len(chunk)
            yield chunk

    def _on_target(self, chunks: Iterator[Events], target: Size) -> Iterator[Events]:
        if fit := self._fit:
            source = self.sensor = self.sensor or self._measure_sensor()
            return (fit_events(chunk, source, target, fit) for chunk in chunks)
        if self.sensor and (self.sensor.width > target.width or self.sensor.height > target.height):
            raise larger_sensor(self.sensor, target)
        if self.live:  # It cannot be held back, so the stream judges its first events.
            return chunks
        first = first_events(chunks, FIRST_EVENTS)
        check_extent(first, target)
        return itertools.chain([first], chunks)

    def _measure_sensor(self) -> Size:
        if self.live:
            raise ValueError("it does not say its sensor's size, which --fit needs: pass --input-sensor WxH")
        width = height = 1
        with ExitStack() as closing:
            for chunk in filter(len, open_source(self._name, self._options, closing).chunks):
                width, height = max(width, chunk["x"].max() + 1), max(height, chunk["y"].max() + 1)
        size = Size(int(width), int(height))
        warn(
            f"{self._name} does not say its sensor's size: "
            f"fitting from {size}, which its events span. --input-sensor sets it"
        )
        return size

    @contextmanager
    def _naming_errors(self) -> Iterator[None]:
        try:
            yield
        except ValueError as error:
            raise ValueError(f"{'standard input' if self._name == STDIN else self._name}: {error}") from None


read_events = Recording


def _flipped(chunks: Iterator[Events], height: int) -> Iterator[Events]:
    for chunk in chunks:
        chunk["y"] = height - 1 - chunk["y"]
        yield chunk
