"""Two small formats from the ATIS camera's users: N-MNIST's five bytes an event, and Event Stream."""

import struct
from typing import Any

from farse_runtime.compiled.jit import kernel
from farse_runtime.events.formats.binary import ByteReader, Bytes, Cursor, decode, little16, put
from farse_runtime.events.source import CHUNK_EVENTS, Source
from farse_runtime.size import parse_size

_OVERFLOW_ROW, _OVERFLOW_US = 240, 2**13
_STREAM_HEADER = struct.Struct("<12sB2xBHH")
_DVS, _ATIS = 1, 2


def read_five_bytes(reader: ByteReader) -> Source:
    return Source("N-MNIST binary", None, decode(reader, _decode_five_bytes, Cursor()), reader.fraction_read)


@kernel
def _decode_five_bytes(data: Bytes, cursor: Cursor, events: Any) -> int:
    at = count = 0
    while at + 5 <= len(data) and count < CHUNK_EVENTS:
        x, y = data[at], data[at + 1]
        word = data[at + 2] * 65536 + data[at + 3] * 256 + data[at + 4]
        at += 5
        if y == _OVERFLOW_ROW:
            cursor.base += _OVERFLOW_US
        else:
            count = put(events, count, cursor.base + (word & 0x7FFFFF), x, y, word >> 23)
    cursor.events = count
    return at


def read_event_stream(reader: ByteReader) -> Source:
    header = reader.take(_STREAM_HEADER.size)
    if len(header) < _STREAM_HEADER.size or not header.startswith(b"Event Stream"):
        raise ValueError("it does not start with a whole Event Stream header")
    _, version, kind, width, height = _STREAM_HEADER.unpack(header)
    if version != 2 or kind not in (_DVS, _ATIS):
        raise ValueError(
            f"Event Stream {version} of type {kind} cannot be read, only version 2 from a DVS or ATIS"
        )
    chunks = decode(reader, _decode_event_stream, Cursor(variant=kind))
    return Source(
        "Event Stream", parse_size((width, height)), chunks, reader.fraction_read, y_from_bottom=True
    )


@kernel
def _decode_event_stream(data: Bytes, cursor: Cursor, events: Any) -> int:
    """An event's first byte has its delay above one flag bit, or two for an ATIS.

    With every delay bit set the byte stands alone, and its flags count overflows.
    """
    flag_bits = 2 if cursor.variant == _ATIS else 1
    longest = 255 >> flag_bits
    at = count = 0
    while at < len(data) and count < CHUNK_EVENTS:
        delay, flags = data[at] >> flag_bits, data[at] & (1 << flag_bits) - 1
        if delay == longest:
            cursor.base += flags * longest
            at += 1
        elif at + 5 > len(data):
            break
        else:
            cursor.base += delay
            if cursor.variant == _DVS or not flags & 1:  # An ATIS marks its exposure measurements.
                x, y = little16(data, at + 1), little16(data, at + 3)
                count = put(events, count, cursor.base, x, y, flags >> flag_bits - 1)
            at += 5
    cursor.events = count
    return at
