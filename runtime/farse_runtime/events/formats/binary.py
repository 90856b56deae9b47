"""What the binary decoders share: bytes that arrive in chunks, and the loop around a decoding kernel."""

import io
import os
import re
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from farse_runtime.compiled.jit import inlined
from farse_runtime.compiled.records import Record
from farse_runtime.events.rules import EVENT, Events
from farse_runtime.events.source import CHUNK_EVENTS, warn

Bytes: TypeAlias = NDArray[np.uint8]

MAX_HEADER_BYTES = 2**20
# A kernel stops once it has CHUNK_EVENTS events, and one word gives at most this many more.
_SPARE_EVENTS = 32
_CHUNK_BYTES = 2**19
_NOT_TEXT = re.compile(rb"[\x00-\x08\x0a-\x0c\x0e-\x1f]")


class ByteReader:
    """Reads a file or a pipe. From a pipe it takes what has arrived, and waits only if that is nothing."""

    def __init__(self, file: io.BufferedReader) -> None:
        self._file, self._size = file, os.fstat(file.fileno()).st_size
        self.buffer, self.offset = b"", 0  # the bytes in hand, and where they start in the file

    def fill(self) -> bool:
        more = self._file.read1(_CHUNK_BYTES)
        self.buffer += more
        return bool(more)

    def peek(self, count: int) -> bytes:
        while len(self.buffer) < count and self.fill():
            pass
        return self.buffer[:count]

    def take(self, count: int) -> bytes:
        taken = self.peek(count)
        self.buffer, self.offset = self.buffer[count:], self.offset + len(taken)
        return taken

    def header_lines(self, marker: bytes, last: str) -> Iterator[str]:
        """Lines of text that start with `marker`, up to the one that reads `last`."""
        for _ in range(MAX_HEADER_BYTES // 128):
            if self.peek(len(marker)) != marker:
                return
            while not (end := _NOT_TEXT.search(self.buffer)) and len(self.buffer) < MAX_HEADER_BYTES:
                if not self.fill():  # The file ends inside its header.
                    warn(f"the file is cut short in its header, at byte {self.offset + len(self.buffer)}")
                    self.take(len(self.buffer))
                    return
            if not end or end[0] != b"\n":
                return
            line = self.take(end.end())[len(marker) :].decode("utf-8", "replace").strip()
            if line.lower() == last:
                return
            yield line
        raise ValueError(f"the header has more than {MAX_HEADER_BYTES // 128} lines")

    def fraction_read(self) -> float | None:
        return self.offset / self._size if self._size else None


class Cursor(Record):
    """What a decoder carries from one chunk to the next. Each format uses the fields that it needs."""

    events: int  # how many the last call wrote
    timed: int  # whether a time has been seen
    base: int  # the time that an event's own bits add to
    low: int
    x: int
    y: int
    p: int
    variant: int
    events_left: int
    bytes_to_skip: int
    broken: int


# Decodes from the start of the bytes into the events, and returns how many bytes it used.
Decoder: TypeAlias = Callable[[Bytes, Cursor, Any], int]


def decode(reader: ByteReader, decoder: Decoder, cursor: Cursor) -> Iterator[Events]:
    while True:
        events = np.empty(min(CHUNK_EVENTS, 8 * len(reader.buffer)) + _SPARE_EVENTS, EVENT)
        used = decoder(np.frombuffer(reader.buffer, np.uint8), cursor, events)
        reader.take(used)
        if cursor.events:
            yield (
                events[: cursor.events] if 2 * cursor.events > len(events) else events[: cursor.events].copy()
            )
        if cursor.broken:
            raise ValueError(f"the data is damaged at byte {reader.offset}")
        if cursor.events < CHUNK_EVENTS and not reader.fill():
            break
    if reader.buffer or cursor.events_left or cursor.bytes_to_skip:
        end = reader.offset + len(reader.buffer)
        warn(f"the file is cut short at byte {end}; every whole event before that was read")


@inlined
def little16(data: Bytes, at: int) -> int:
    return np.int64(data[np.uint64(at)]) | np.int64(data[np.uint64(at + 1)]) << 8  # type: ignore[return-value]


@inlined
def little32(data: Bytes, at: int) -> int:
    return little16(data, at) | little16(data, at + 2) << 16


@inlined
def put(events: Any, index: int, t: int, x: int, y: int, p: int) -> int:
    """Write an event, and return the next index."""
    event = events[np.uint64(index)]
    event.t, event.x, event.y, event.p = t, x, y, p
    return index + 1


@inlined
def unwrap(cursor: Cursor, time: int, period: int) -> None:
    """Set `cursor.base` from a clock that wraps around. A short step back is disorder, not a wrap."""
    step = time - (cursor.base & (period - 1))
    if step < -period // 2:
        step += period
    elif step > period - period // 64 and cursor.base >= period:
        step -= period
    cursor.base += step
    cursor.timed = 1
