"""What a format's reader hands over, and what it is told."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from farse_runtime.events.rules import Events, bad_polarity, new_events
from farse_runtime.size import Size

CHUNK_EVENTS = 65_536


@dataclass(frozen=True)
class Source:
    """Events as they are stored, in chunks."""

    format: str
    sensor: Size | None
    chunks: Iterator[Events]
    fraction_read: Callable[[], float | None] = lambda: None
    y_from_bottom: bool = False

    def within(self, context: AbstractContextManager[None]) -> "Source":
        """The same source, read inside `context`, which can reword a library's errors."""

        def chunks() -> Iterator[Events]:
            with context:
                yield from self.chunks

        return replace(self, chunks=chunks())


@dataclass(frozen=True)
class TableOptions:
    """What a table of numbers may leave open."""

    columns: str | None = None
    time_unit: str | None = None


class RecordingWarning(UserWarning):
    """A recording has a flaw that reading can go past."""


def warn(message: str) -> None:
    warnings.warn(message, RecordingWarning, stacklevel=2)


def whole_numbers(name: str, values: NDArray[Any], first: int) -> NDArray[Any]:
    """`values` in a type that int64 holds. `first` is the number of the first event, for errors."""
    if values.dtype.kind not in "iubf":
        raise ValueError(f"{name} must hold numbers, not {values.dtype}")
    if np.can_cast(values.dtype, np.int64):
        return values
    fine = (
        values < 2**63
        if values.dtype.kind == "u"
        else (abs(values) < np.float64(2**63)) & (values == np.rint(values))
    )
    if not fine.all():
        index = int(fine.argmin())
        raise ValueError(
            f"event {first + index} has {values[index]} as its {name}, which is not a 64-bit integer"
        )
    return values.astype(np.int64)


def events_from_columns(
    t: NDArray[Any], x: NDArray[Any], y: NDArray[Any], p: NDArray[Any], first: int
) -> Events:
    """A coordinate too large for an event stays outside every sensor."""
    t, x, y, p = (
        whole_numbers(*named, first) for named in (("time", t), ("x", x), ("y", y), ("polarity", p))
    )
    check_polarity(p, first)
    x, y = (
        side if np.can_cast(side.dtype, np.int32) else np.clip(side.astype(np.int64), -1, 2**30)
        for side in (x, y)
    )
    return new_events(t, x, y, p > 0)


def check_polarity(p: NDArray[Any], first: int) -> None:
    if len(p) and not -1 <= int(p.min()) <= int(p.max()) <= 1:
        index = int(((p > 1) | (p < -1)).argmax())
        raise bad_polarity(first + index, p[index])
