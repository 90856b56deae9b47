"""Prophesee's RAW files (EVT2, EVT2.1 and EVT3) and DAT files."""

import bisect
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from farse_runtime.compiled.jit import inlined, kernel
from farse_runtime.events.formats.binary import (
    ByteReader,
    Bytes,
    Cursor,
    decode,
    little16,
    little32,
    put,
    unwrap,
)
from farse_runtime.events.ordering import in_time_order
from farse_runtime.events.rules import MAX_LATE_US, Events, first_events
from farse_runtime.events.source import CHUNK_EVENTS, Source, check_polarity, warn
from farse_runtime.size import Size, parse_size

_SENSOR_OF_SYSTEM = {"21": Size(640, 480), "48": Size(1280, 720)}
_DAT_CHANGE_TYPES, _DAT_EVENT_BYTES = (0, 12), 8

_TIME_HIGH = 8  # the same word type in all three encodings; in EVT2 and EVT2.1, 0 is OFF and 1 is ON
_ADDRESS_Y, _ADDRESS_X, _VECTOR_BASE, _VECTOR_12, _VECTOR_8, _TIME_LOW = 0, 2, 3, 4, 5, 6


def read_prophesee(reader: ByteReader, dat: bool | None) -> Source:
    """If `dat` is None, the header decides which kind this is."""
    header = _header(reader)
    sensor = _sensor(header)
    encoding = header.get("format") or "evt" + header.get("evt", "").replace(".0", "").replace(".", "")
    if encoding == "evt" and (dat or (dat is None and "version" in header)):
        return Source("Prophesee DAT", sensor, _dat_chunks(reader, header), reader.fraction_read)
    decoders = {"evt2": _decode_evt2, "evt21": _decode_evt21, "evt3": _decode_evt3}
    if encoding not in decoders:
        if not reader.peek(1):
            return Source("Prophesee RAW", sensor, iter(()))
        named = "names no encoding" if encoding == "evt" else f"names the encoding {encoding.upper()!r}"
        raise ValueError(f"the header {named}, and only EVT2, EVT2.1 and EVT3 can be read")
    cursor = Cursor(variant=header.get("endianness") == "legacy")
    return Source(
        f"Prophesee {encoding.upper()}",
        sensor,
        decode(reader, decoders[encoding], cursor),
        reader.fraction_read,
    )


def read_dat_span(path: Path, start: int, stop: int) -> Events | None:
    """A DAT file's sorted events around a span of time, found by bisection. None if it has no plain clock."""
    with path.open("rb") as file:
        reader = ByteReader(file)
        header = _header(reader)
        count = (path.stat().st_size - reader.offset - 2) // _DAT_EVENT_BYTES
        if count <= 0:
            return None
        t = np.memmap(file, "<u4", "r", reader.offset + 2, (count, 2))[:, 0]
        # A clock that wraps around, every 72 minutes, shows as a fall among evenly spread samples.
        if (np.diff(t[:: max(1, count // 64)].astype(np.int64), append=t[-1]) < -MAX_LATE_US).any():
            return None
        first, end = (
            bisect.bisect_left(t, moment, key=int) for moment in (start - MAX_LATE_US, stop + MAX_LATE_US)
        )
        layout = reader.take(2)
        file.seek(reader.offset + first * _DAT_EVENT_BYTES)
        reader.buffer = layout
        return first_events(in_time_order(_dat_chunks(reader, header)), end - first)


def _header(reader: ByteReader) -> dict[str, str]:
    header = {}
    for line in reader.header_lines(b"% ", last="end"):
        key, _, value = line.lower().partition(" ")
        header[key], *settings = (part.strip() for part in value.split(";"))
        header.update(setting.partition("=")[::2] for setting in settings if "=" in setting)
    return header


def _sensor(header: dict[str, str]) -> Size | None:
    if "geometry" in header:
        return parse_size(header["geometry"])
    if "width" in header and "height" in header:
        return parse_size(f"{header['width']}x{header['height']}")
    return _SENSOR_OF_SYSTEM.get(header.get("system_id", ""))


def _dat_chunks(reader: ByteReader, header: dict[str, str]) -> Iterator[Events]:
    layout = reader.take(2)
    if len(layout) < 2:
        if layout:
            warn(f"the file is cut short in its header, at byte {reader.offset}")
        return
    if not header or header.get("version", "2") != "2":
        raise ValueError("this is not a Prophesee DAT file of version 2: its header should say `% Version 2`")
    if layout[0] not in _DAT_CHANGE_TYPES or layout[1] != _DAT_EVENT_BYTES:
        raise ValueError(f"the DAT file holds type {layout[0]} in {layout[1]} bytes each, not change events")
    first = 0
    for chunk in decode(reader, _decode_dat, Cursor()):
        check_polarity(chunk["p"], first)
        first += len(chunk)
        yield chunk


@kernel
def _decode_dat(data: Bytes, cursor: Cursor, events: Any) -> int:
    count = min(len(data) // 8, CHUNK_EVENTS)
    for index in range(count):
        unwrap(cursor, little32(data, 8 * index), 2**32)
        word = little32(data, 8 * index + 4)
        put(events, index, cursor.base, word & 0x3FFF, word >> 14 & 0x3FFF, word >> 28)
    cursor.events = count
    return 8 * count


# In RAW data, events that come before the first TIME_HIGH word have no known time, and are left out.


@kernel
def _decode_evt2(data: Bytes, cursor: Cursor, events: Any) -> int:
    at = count = 0
    while at + 4 <= len(data) and count < CHUNK_EVENTS:
        count = _evt2_word(cursor, events, count, little32(data, at), 1)
        at += 4
    cursor.events = count
    return at


@kernel
def _decode_evt21(data: Bytes, cursor: Cursor, events: Any) -> int:
    """An EVT2 word, and a mask of the 32 pixels from its x on. The legacy order has the word first."""
    at = count = 0
    while at + 8 <= len(data) and count < CHUNK_EVENTS:
        word, mask = little32(data, at + 4 - 4 * cursor.variant), little32(data, at + 4 * cursor.variant)
        count = _evt2_word(cursor, events, count, word, mask)
        at += 8
    cursor.events = count
    return at


@kernel
def _decode_evt3(data: Bytes, cursor: Cursor, events: Any) -> int:
    at = count = 0
    while at + 2 <= len(data) and count < CHUNK_EVENTS:
        word = little16(data, at)
        at += 2
        kind, value = word >> 12, word & 4095
        if kind == _ADDRESS_X:
            if cursor.timed:
                count = put(events, count, cursor.base + cursor.low, value & 2047, cursor.y, value >> 11)
        elif kind == _ADDRESS_Y:
            cursor.y = value & 2047
        elif kind == _VECTOR_BASE:
            cursor.x, cursor.p = value & 2047, value >> 11
        elif kind == _VECTOR_12 or kind == _VECTOR_8:  # noqa: SIM109
            pixels = 12 if kind == _VECTOR_12 else 8
            mask = value & (1 << pixels) - 1 if cursor.timed else 0
            count = _put_mask(events, count, cursor.base + cursor.low, cursor.x, cursor.y, cursor.p, mask)
            cursor.x = min(cursor.x + pixels, 2**30)
        elif kind == _TIME_LOW:
            cursor.low = value
        elif kind == _TIME_HIGH:
            before = cursor.base
            unwrap(cursor, value << 12, 2**24)
            if cursor.base != before:
                cursor.low = 0
    cursor.events = count
    return at


@inlined
def _evt2_word(cursor: Cursor, events: Any, count: int, word: int, mask: int) -> int:
    kind = word >> 28
    if kind == _TIME_HIGH:
        unwrap(cursor, (word & 0xFFFFFFF) << 6, 2**34)
    elif kind <= 1 and cursor.timed:
        t = cursor.base + (word >> 22 & 63)
        return _put_mask(events, count, t, word >> 11 & 2047, word & 2047, kind, mask)
    return count


@inlined
def _put_mask(events: Any, count: int, t: int, x: int, y: int, p: int, mask: int) -> int:
    while mask:
        count = put(events, count, t, x + trailing_zeros(mask), y, p)
        mask &= mask - 1
    return count
