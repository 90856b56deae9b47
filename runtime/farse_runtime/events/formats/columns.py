"""Finds the events among a file's named arrays, for NumPy and HDF5 alike."""

import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from farse_runtime.events.formats.table import Table, column_order
from farse_runtime.events.rules import Events, field_of, find_fields
from farse_runtime.events.source import CHUNK_EVENTS, Source, TableOptions, warn
from farse_runtime.size import parse_size


class Column(Protocol):
    """An array that stays on disk until it is sliced."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]

    def __getitem__(self, rows: slice | tuple[()]) -> NDArray[Any]: ...


def read_columns(format: str, arrays: Mapping[str, Column], options: TableOptions) -> Source:
    """The events are four arrays, one structured array, or one with a column for each field."""
    length, read, order_is_assumed = _find_events(arrays, options)
    table = Table(options.time_unit, order_is_assumed)
    width, height, offset = (_scalar(arrays, name) for name in ("width", "height", "t_offset"))

    def chunks() -> Iterator[Events]:
        for start in range(0, length, CHUNK_EVENTS):
            stop = min(length, start + CHUNK_EVENTS)
            columns = read(slice(start, stop))
            whole = min(map(len, columns))
            events = table.convert([column[:whole] for column in columns])
            if offset and whole:
                if not all(
                    -(2**63) <= int(t) + offset < 2**63 for t in (events["t"].min(), events["t"].max())
                ):
                    raise ValueError(f"with the t_offset {offset}, the times pass the int64 limit")
                events["t"] += offset
            yield events
            if start + whole < stop:
                warn(f"the file is cut short after event {start + whole} of {length}; those were read")
                return

    sensor = parse_size((width, height)) if width and height else None
    return Source(format, sensor, chunks(), lambda: table.count / max(1, length))


def _find_events(
    arrays: Mapping[str, Column], options: TableOptions
) -> tuple[int, Callable[[slice], list[NDArray[Any]]], bool]:
    if {field_of(name) for name in arrays} >= set("txyp"):
        four = [arrays[name] for name in find_fields(tuple(arrays))]
        if (
            len({column.shape for column in four}) > 1
            or four[0].shape[1:] not in ((), (1,))
            or not four[0].shape
        ):
            raise ValueError(
                f"t, x, y and p must be lists of one length, not {[column.shape for column in four]}"
            )
        return four[0].shape[0], lambda rows: [column[rows].reshape(-1) for column in four], False

    tables = {
        name: array for name, array in arrays.items() if len(array.shape) == (1 if array.dtype.names else 2)
    }
    if len(tables) != 1 and "events" not in tables:
        listed = (
            ", ".join(f"{name!r} {array.shape}" for name, array in list(arrays.items())[:12]) or "nothing"
        )
        raise ValueError(f"expected arrays t, x, y and p, or one array of events, but it holds {listed}")
    array = tables["events"] if "events" in tables else next(iter(tables.values()))
    if array.dtype.names:
        names = find_fields(array.dtype.names)
        if any(array.dtype[name].shape for name in names):
            raise ValueError(f"t, x, y and p must be single numbers, but the events are {array.dtype}")
        return array.shape[0], lambda rows: list(map(array[rows].__getitem__, names)), False
    order = column_order(options)
    if array.shape[1] <= max(order) or (array.shape[1] != 4 and not options.columns):
        raise ValueError(
            f"the array has shape {array.shape}, but events are rows of four, or as --columns says"
        )
    return array.shape[0], lambda rows: list(array[rows].T[order]), not options.columns


def _scalar(arrays: Mapping[str, Column], name: str) -> int | None:
    found = next((array for key, array in arrays.items() if key.lower() == name), None)
    if found is None:
        return None
    value: Any = np.ravel(found[()]) if math.prod(found.shape) == 1 and found.dtype.kind in "iuf" else []
    if len(value) != 1 or not abs(float(value[0])) < 2**63 or value[0] != int(value[0]):
        raise ValueError(f"{name} must be one whole number")
    return int(value[0])
