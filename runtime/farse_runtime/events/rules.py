"""What counts as a usable event, for files and streams alike."""

from collections.abc import Iterable, Iterator
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from farse_runtime.size import Size

Events: TypeAlias = NDArray[np.void]
EVENT = np.dtype([("t", np.int64), ("x", np.int32), ("y", np.int32), ("p", np.int8)])

EARLIEST_US = -(2**62)
MAX_LATE_US = 100_000
# A recording comes from a larger sensor if over 1% of its first events are outside the model's.
FIRST_EVENTS = 10_000
STRAY_ALLOWANCE = FIRST_EVENTS // 100

_ALIASES = {
    "t": ("t", "ts", "time", "timestamp", "timestamps", "time_stamp"),
    "x": ("x", "xs"),
    "y": ("y", "ys"),
    "p": ("p", "ps", "on", "pol", "polarity", "polarities"),
}
_FIELD_OF = {alias: field for field, aliases in _ALIASES.items() for alias in aliases}


class ClockJumpError(ValueError):
    """Event `index` is further in the past than a stream or file can make up for."""

    def __init__(self, index: int, t: int, newest: int) -> None:
        super().__init__(index, t, newest)
        self.index, self.t, self.newest = index, t, newest

    @property
    def summary(self) -> str:
        return f"the clock jumped back from {self.newest} µs to {self.t} µs"

    def __str__(self) -> str:
        return (
            f"event {self.index} is at {self.t} µs, after one at {self.newest} µs: "
            f"time may go back by at most {MAX_LATE_US // 1000} ms"
        )


def bad_polarity(index: int, value: object) -> ValueError:
    return ValueError(f"event {index} has the polarity {value}, but it must be 0 or 1, -1 or +1, or a bool")


def larger_sensor(recording: Size, model: Size) -> ValueError:
    return ValueError(
        f"the events span {recording}, but the model's sensor is {model}: "
        "use --fit crop or --fit scale (in Python, fit= in read_events, or fit_events)"
    )


def field_of(name: str) -> str | None:
    """Which of t, x, y and p a column's name stands for."""
    return _FIELD_OF.get(name.strip().lower())


def find_fields(names: tuple[str, ...]) -> list[str]:
    """The names that stand for t, x, y and p, in that order."""
    found = []
    for field in "txyp":
        matches = [field] if field in names else [name for name in names if field_of(name) == field]
        if len(matches) != 1:
            listed = ", ".join(map(repr, names[:12])) or "none"
            raise ValueError(f"events need one field each for t, x, y and p, but the fields are {listed}")
        found.append(matches[0])
    return found


def check_packet(events: object) -> None:
    if not isinstance(events, np.ndarray) or events.ndim != 1:
        found = f"shape {events.shape}" if isinstance(events, np.ndarray) else type(events).__name__
        raise ValueError(f"events must be a 1-D structured array with fields t, x, y and p, not {found}")


def integer_fields(dtype: np.dtype[Any]) -> list[str]:
    names = find_fields(dtype.names or ())
    for name in names:
        if dtype[name].kind not in ("iub" if name == names[3] else "iu"):
            raise ValueError(f"the field {name} must hold integers, not {dtype[name]}")
    return names


def integer_columns(events: NDArray[Any]) -> list[NDArray[Any]]:
    """Views of the t, x, y and p of a structured array."""
    check_packet(events)
    return [events[name] for name in integer_fields(events.dtype)]


def new_events(t: Any, x: Any, y: Any, p: Any) -> Events:
    events = np.empty(len(t), EVENT)
    events["t"], events["x"], events["y"], events["p"] = t, x, y, p
    return events


def check_extent(events: Events, sensor: Size) -> None:
    """Refuse a recording whose first events show a larger sensor. One stray is never enough."""
    _, x, y, _ = (column[:FIRST_EVENTS] for column in integer_columns(events))
    outside = np.count_nonzero((x < 0) | (x >= sensor.width) | (y < 0) | (y >= sensor.height))
    if outside > max(1, len(x) * STRAY_ALLOWANCE // FIRST_EVENTS):
        raise larger_sensor(Size(int(x.max()) + 1, int(y.max()) + 1), sensor)


def concatenate(parts: Iterable[Events]) -> Events:
    """Joins arrays of EVENT as bytes, which NumPy does many times faster than field by field."""
    return np.concatenate([np.empty(0, np.uint8), *(part.view(np.uint8) for part in parts)]).view(EVENT)


def first_events(packets: Iterator[Events], count: int) -> Events:
    """Takes packets until it has `count` events or more, and returns them all."""
    parts = []
    while count > 0 and (packet := next(packets, None)) is not None:
        parts.append(packet)
        count -= len(packet)
    return concatenate(parts)
