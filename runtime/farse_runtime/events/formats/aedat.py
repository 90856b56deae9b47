"""iniVation's AEDAT 3.1 and AEDAT 4."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from farse_runtime.compiled.jit import kernel
from farse_runtime.events.formats.binary import ByteReader, Bytes, Cursor, decode, little16, little32, put
from farse_runtime.events.rules import Events, integer_columns, new_events
from farse_runtime.events.source import CHUNK_EVENTS, Source, warn
from farse_runtime.size import Size, parse_size

_MAGIC = b"#!AER-DAT"
_SENSORS = {
    "dvs128": Size(128, 128),
    "davis128": Size(128, 128),
    "davis240": Size(240, 180),
    "davis346": Size(346, 260),
    "davis640": Size(640, 480),
}
_PACKET_HEADER_BYTES, _POLARITY_TYPE, _POLARITY_BYTES = 28, 1, 8


def read_aedat(reader: ByteReader, path: Path) -> Source:
    start = reader.peek(len(_MAGIC) + 3)
    if not start.startswith(_MAGIC):
        raise ValueError(
            "it does not start with #!AER-DAT, so it is AEDAT 1.0, which cannot be read, or no AEDAT"
        )
    version = start[len(_MAGIC) :].decode("ascii", "replace")
    if version == "4.0":
        return _read_version_4(path)
    if version != "3.1":
        raise ValueError(
            f"AEDAT {version!r} cannot be read, only AEDAT 3.1 and 4: convert it to one of those".replace(
                "'", ""
            )
        )
    sensor = None
    for line in reader.header_lines(b"#", last="!end-header"):
        key, _, value = (part.strip() for part in line.lower().partition(":"))
        if key == "format" and value != "raw":
            raise ValueError(f"AEDAT 3.1 can be read only in its RAW format, not {value!r}")
        if key.startswith("source"):
            sensor = next((size for name, size in _SENSORS.items() if name in value), sensor)
    return Source("AEDAT 3.1", sensor, decode(reader, _decode_version_3, Cursor()), reader.fraction_read)


@kernel
def _decode_version_3(data: Bytes, cursor: Cursor, events: Any) -> int:
    at = count = 0
    while count < CHUNK_EVENTS:
        if cursor.events_left:
            whole = min(cursor.events_left, (len(data) - at) // _POLARITY_BYTES, CHUNK_EVENTS - count)
            if not whole:
                break
            for _ in range(whole):
                word, t = little32(data, at), cursor.base + little32(data, at + 4)
                at += _POLARITY_BYTES
                if word & 1:  # the valid mark
                    count = put(events, count, t, word >> 17, word >> 2 & 0x7FFF, word >> 1 & 1)
            cursor.events_left -= whole
            continue
        skipped = min(cursor.bytes_to_skip, len(data) - at)
        at += skipped
        cursor.bytes_to_skip -= skipped
        if at + _PACKET_HEADER_BYTES > len(data):
            break
        polarity, size, overflows = (
            little16(data, at) == _POLARITY_TYPE,
            little32(data, at + 4),
            little32(data, at + 12),
        )
        capacity, number = little32(data, at + 16), little32(data, at + 20)
        if (
            max(size, overflows, capacity) >= 2**31
            or number > capacity
            or (polarity and size != _POLARITY_BYTES)
        ):
            cursor.broken = 1
            break
        at += _PACKET_HEADER_BYTES
        cursor.base, cursor.events_left = overflows << 31, number if polarity else 0
        cursor.bytes_to_skip = (capacity - cursor.events_left) * size
    cursor.events = count
    return at


def _read_version_4(path: Path) -> Source:
    import aedat

    try:
        decoder = aedat.Decoder(path)
    except RuntimeError as error:
        raise ValueError(f"its AEDAT 4 header is damaged or cut short: {error}") from None
    cameras = {key: stream for key, stream in decoder.id_to_stream().items() if stream["type"] == "events"}
    if not cameras:
        return Source("AEDAT 4", None, iter(()))
    first = min(cameras)
    if len(cameras) > 1:
        warn(f"the file has {len(cameras)} event streams; only the first, number {first}, is read")
    sensor = parse_size((cameras[first]["width"], cameras[first]["height"]))
    return Source("AEDAT 4", sensor, _version_4_chunks(decoder, first))


def _version_4_chunks(decoder: Iterator[dict[str, Any]], stream: int) -> Iterator[Events]:
    count = 0
    try:
        for packet in decoder:
            if packet["stream_id"] == stream:
                count += len(packet["events"])
                yield new_events(*integer_columns(packet["events"]))
    except RuntimeError as error:
        warn(f"the file is cut short or damaged after event {count} ({error}); the packets before were read")
