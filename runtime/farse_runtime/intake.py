"""Checks events on their way in, and holds the newest timestamp back until it is complete."""

from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from farse_runtime.compiled.arrays import Longs2
from farse_runtime.compiled.jit import direct, helper, inlined, kernel
from farse_runtime.compiled.records import Record
from farse_runtime.events.rules import (
    EARLIEST_US,
    EVENT,
    FIRST_EVENTS,
    MAX_LATE_US,
    STRAY_ALLOWANCE,
    ClockJumpError,
    bad_polarity,
    check_packet,
    integer_fields,
    larger_sensor,
)
from farse_runtime.size import Size

T, X, Y, P = range(4)
REFUSED, _BAD_POLARITY, _BAD_TIME, _CLOCK_JUMP, _LARGER_SENSOR = range(-1, -6, -1)
_SMALLEST = 1024


class Queue(Record):
    """Raw events on their way in. `events[:, :ready]` have complete timestamps; the rest are held back."""

    events: Longs2  # [T, X, Y or P, capacity]
    count: int
    ready: int
    newest: int  # the stream's clock, in µs
    width: int
    height: int
    received: int
    dropped: int
    late: int
    culprit: int  # which event of a refused packet is at fault
    culprit_clock: int  # the clock when that event came


class _Layout(Record):
    """Where the integers lie in the bytes of a structured array."""

    stride: int
    fields: Longs2  # [T, X, Y or P]: the highest byte, the way to the next, the size, and if it is signed


@lru_cache(maxsize=64)
def _layout(dtype: np.dtype[Any]) -> _Layout:
    places: Any = dtype.fields
    fields = []
    for name in integer_fields(dtype):
        kind, offset = places[name][:2]
        start, way = (offset, 1) if kind.str[0] == ">" else (offset + kind.itemsize - 1, -1)
        fields.append((start, way, kind.itemsize, kind.kind == "i"))
    return _Layout(stride=dtype.itemsize, fields=np.array(fields, np.int64))


_ANY_LAYOUT = _layout(EVENT)


def new_queue(sensor: Size) -> Queue:
    events = np.zeros((4, _SMALLEST), np.int64)
    return Queue(events=events, newest=EARLIEST_US, width=sensor.width, height=sensor.height)


def clear(queue: Queue) -> None:
    queue.count = queue.ready = queue.received = queue.dropped = queue.late = 0
    queue.newest = EARLIEST_US


def make_room(queue: Queue, more: int) -> None:
    """Resize so that `more` events fit after those in the queue."""
    capacity = queue.events.shape[1]
    needed = queue.count + more
    if needed > capacity:
        held = queue.events[:, queue.ready : queue.count]
        # An odd capacity keeps the four rows from competing for the same cache sets.
        queue.events = np.empty((4, 2 * (held.shape[1] + more) + _SMALLEST + 1), np.int64)
        queue.events[:, : held.shape[1]] = held
        queue.count, queue.ready = held.shape[1], 0


def admit(queue: Queue, events: NDArray[Any]) -> int:
    """Add a packet, and return how many events are ready. A refused packet changes nothing."""
    check_packet(events)
    packet = queue, events.tobytes(), _layout(events.dtype)
    ready = direct(_admit_packet)(*packet)
    if ready == REFUSED:
        make_room(queue, len(events))
        ready = direct(_admit_packet)(*packet)
    if ready >= 0:
        return ready
    t, x, y, p = (events[name] for name in integer_fields(events.dtype))
    index = queue.culprit
    if ready == _BAD_POLARITY:
        raise bad_polarity(index, p[index])
    if ready == _BAD_TIME:
        raise ValueError(
            f"event {index} has the timestamp {t[index]}, which is not between -2**62 and 2**63 - 1"
        )
    if ready == _CLOCK_JUMP:
        raise ClockJumpError(index, int(t[index]), queue.culprit_clock)
    raise larger_sensor(Size(int(x.max()) + 1, int(y.max()) + 1), Size(queue.width, queue.height))


@inlined
def _inside(queue: Queue, x: int, y: int) -> bool:
    return 0 <= x < queue.width and 0 <= y < queue.height


@kernel
def _admit_packet(queue: Queue, packet: bytes, layout: _Layout) -> int:
    """Reading bytes takes any integer types with one kernel, in less time than NumPy needs to get started."""
    events, count = queue.events, len(packet) // layout.stride
    if queue.count + count > events.shape[1]:
        return REFUSED
    for field in range(4):
        first, way, size, signed = layout.fields[field]
        for index in range(count):
            at = index * layout.stride + first
            value = np.int64(np.int8(packet[at]) if signed else np.int16(packet[at]))
            for byte in range(1, size):
                value = value << 8 | packet[at + byte * way]
            # A uint64 past the int64 limit becomes a value that no field may have.
            events[field, queue.count + index] = value if signed or value >= 0 else EARLIEST_US - 1
    return _admit_staged(queue, count)


@helper
def _admit_staged(queue: Queue, count: int) -> int:
    """Take in the `count` events that lie after the queue's end. Those that were ready are let go."""
    events, start = queue.events, queue.count
    newest, dropped = queue.newest, queue.dropped
    for index in range(count):
        t = events[T, start + index]
        queue.culprit, queue.culprit_clock = index, newest
        if not -1 <= events[P, start + index] <= 1:
            return _BAD_POLARITY
        if t < EARLIEST_US:
            return _BAD_TIME
        if not _inside(queue, events[X, start + index], events[Y, start + index]):
            dropped += 1
            if dropped > STRAY_ALLOWANCE and queue.received + index < FIRST_EVENTS:
                return _LARGER_SENSOR
        elif t < newest - MAX_LATE_US:
            return _CLOCK_JUMP
        else:
            newest = max(newest, t)

    newest, ready = queue.newest, 0
    # Held events stay where they are if nothing lies before them, or one long timestamp would take n² time.
    first, kept = (queue.ready, 0) if queue.ready else (start, start)
    for index in range(first, start + count):
        t, x, y = events[T, index], events[X, index], events[Y, index]
        if _inside(queue, x, y):
            if t > newest:
                newest, ready = t, kept
            queue.late += t < newest
            events[T, kept], events[X, kept], events[Y, kept], events[P, kept] = (
                newest,
                x,
                y,
                events[P, index],
            )
            kept += 1
    queue.count, queue.ready, queue.newest, queue.dropped = kept, ready, newest, dropped
    queue.received += count
    return ready


@kernel
def admit_one(queue: Queue, t: int, x: int, y: int, p: int) -> int:
    """`admit` for one ordinary event. A negative result leaves the event to `admit`, which can say why."""
    events, end = queue.events, queue.count
    if end == events.shape[1] or not _inside(queue, x, y):
        return REFUSED
    events[T, end], events[X, end], events[Y, end], events[P, end] = t, x, y, p
    return _admit_staged(queue, 1)


def close_timestamp(queue: Queue) -> int:
    """Make the held events ready, and return how many they are."""
    direct(_admit_packet)(queue, b"", _ANY_LAYOUT)
    queue.ready = queue.count
    return queue.ready
