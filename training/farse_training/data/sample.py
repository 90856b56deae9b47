"""A labelled sample, and a set of them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from farse_runtime.events.rules import Events
from farse_runtime.network.description import Task
from farse_runtime.size import Size

# A true box: when it holds, its class, and its centre and size in pixels.
TRUE_BOX = np.dtype(
    [("t", np.int64), ("class_id", np.int64)] + [(name, np.float32) for name in ("x", "y", "width", "height")]
)
Boxes: TypeAlias = NDArray[np.void]


@dataclass(frozen=True)
class Sample:
    """A detector is judged at each distinct time of `boxes`, by its newest answer then."""

    events: Events
    label: int = -1
    boxes: Boxes = field(default_factory=lambda: np.zeros(0, TRUE_BOX))


@dataclass(frozen=True)
class Entry:
    """A sample that is read only when it is wanted."""

    name: str
    load: Callable[[], Sample]
    label: int = -1
    group: str | None = None  # entries of one group, such as one recording, stay on one side of a split


@dataclass(frozen=True)
class DataSet:
    name: str
    task: Task
    classes: tuple[str, ...]
    entries: Sequence[Entry]
    sensor: Size | None = None

    def with_entries(self, entries: Sequence[Entry]) -> "DataSet":
        return replace(self, entries=entries)


def between(events: Events, start: int, stop: int) -> Events:
    first, end = np.searchsorted(events["t"], [start, stop])
    return events[first:end]
