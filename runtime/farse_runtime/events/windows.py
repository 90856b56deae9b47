"""Cuts a stream into samples of equal duration."""

import itertools
from collections.abc import Iterable, Iterator

import numpy as np

from farse_runtime.events.ordering import clock_of
from farse_runtime.events.rules import EARLIEST_US, ClockJumpError, Events, concatenate
from farse_runtime.events.source import warn


def windows(packets: Iterable[Events], duration_us: int) -> Iterator[Events]:
    """The windows that have events, counted from the first event, or from a live clock's last jump back."""
    held: list[Events] = []
    origin, newest, current = None, EARLIEST_US, 0
    for packet in packets:
        while len(packet):
            clock, jump = clock_of(packet["t"], newest)
            clock = clock[:jump]
            if len(clock):
                origin = int(clock[0]) if origin is None else origin
                newest = int(clock[-1])
                numbers = (clock - origin).view(np.uint64) // np.uint64(duration_us)
                starts = np.flatnonzero(numbers[1:] != numbers[:-1]) + 1
                for start, stop in itertools.pairwise([0, *starts.tolist(), len(clock)]):
                    if held and numbers[start] != current:
                        yield concatenate(held)
                        held = []
                    current = numbers[start]
                    held.append(packet[start:stop])
            packet = packet[len(clock) :]
            if jump is not None:
                warn(f"{ClockJumpError(jump, int(packet['t'][0]), newest).summary}; the windows start anew")
                yield concatenate(held)
                held, origin, newest = [], None, EARLIEST_US
    if held:
        yield concatenate(held)
