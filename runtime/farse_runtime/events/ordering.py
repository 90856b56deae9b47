"""Sorts a file that is out of order by a little, holding only that much of it."""

from collections import deque
from collections.abc import Iterable, Iterator

import numpy as np

from farse_runtime.compiled.arrays import Longs
from farse_runtime.events.rules import EARLIEST_US, MAX_LATE_US, ClockJumpError, Events, concatenate


def clock_of(t: Longs, newest: int) -> tuple[Longs, int | None]:
    """The newest time so far at each event, and the first event that is too far behind it, if one is."""
    clock = np.maximum(np.maximum.accumulate(t), newest)
    jumps = t < clock - MAX_LATE_US
    return clock, int(jumps.argmax()) if jumps.any() else None


def in_time_order(chunks: Iterable[Events]) -> Iterator[Events]:
    """The same events, stably sorted."""
    held: deque[Events] = deque()
    count, newest = 0, EARLIEST_US
    for chunk in filter(len, chunks):
        t = chunk["t"]
        count += len(chunk)
        if t[0] < newest or (t[1:] < t[:-1]).any():
            _, jump = found = clock_of(t, newest)
            if jump is not None:
                raise ClockJumpError(count - len(chunk) + jump, int(t[jump]), int(found[0][jump]))
            chunk = _merge_with_later(held, chunk)
        held.append(chunk)
        newest = int(chunk["t"][-1])
        while held[0]["t"][-1] <= newest - MAX_LATE_US:
            yield held.popleft()
        settled = int(np.searchsorted(held[0]["t"], newest - MAX_LATE_US, side="right"))
        if settled > len(held[0]) // 2:
            yield held[0][:settled]
            held[0] = held[0][settled:]
    yield from held


def _merge_with_later(held: deque[Events], chunk: Events) -> Events:
    """Takes from `held` the events that come after the chunk's earliest, and sorts them in."""
    earliest = chunk["t"].min()
    parts = [chunk]
    while held and held[-1]["t"][-1] > earliest:
        last = held.pop()
        cut = int(np.searchsorted(last["t"], earliest, side="right"))
        parts.append(last[cut:])
        if cut:
            held.append(last[:cut])
    merged = concatenate(parts[::-1])
    return merged.take(np.argsort(merged["t"], kind="stable"))
