"""Writes events in each binary format, from the formats' descriptions."""

import struct

import numpy as np


def _columns(events):
    return (events[name].astype(np.int64) for name in "txyp")


def _interleave(*columns):
    """Each column is (words, which of them to write)."""
    words, kept = (np.stack(part, axis=1) for part in zip(*columns, strict=True))
    return words[kept]


def _changes(values):
    return np.diff(values, prepend=-1) != 0


def _raw_header(name, sensor):
    return f"% format {name};height={sensor[1]};width={sensor[0]}\n% end\n".encode()


def dat(events, sensor=None):
    t, x, y, p = _columns(events)
    size = f"% Height {sensor[1]}\n% Width {sensor[0]}\n" if sensor else ""
    words = np.stack([t % 2**32, x | y << 14 | p << 28], axis=1)
    return f"% Version 2\n{size}".encode() + b"\x00\x08" + words.astype("<u4").tobytes()


def _evt2_words(events):
    t, x, y, p = _columns(events)
    return _interleave(
        (8 << 28 | (t >> 6) % 2**28, _changes(t >> 6)), (p << 28 | t % 64 << 22 | x << 11 | y, t >= 0)
    )


def evt2(events, sensor):
    return _raw_header("EVT2", sensor) + _evt2_words(events).astype("<u4").tobytes()


def evt21(events, sensor):
    words = _evt2_words(events)
    is_event = words >> 28 <= 1
    offset = (words >> 11) % 32 * is_event
    pairs = np.stack([is_event << offset, words - (offset << 11)], axis=1)
    return _raw_header("EVT21", sensor) + pairs.astype("<u4").tobytes()


def evt3(events, sensor):
    t, x, y, p = _columns(events)
    words = _interleave(
        (8 << 12 | (t >> 12) % 4096, _changes(t >> 12)),
        (6 << 12 | t % 4096, _changes(t)),
        (y, _changes(y)),
        (2 << 12 | p << 11 | x, t >= 0),
    )
    return _raw_header("EVT3", sensor) + words.astype("<u2").tobytes()


def aedat31(events, sensor=None):
    """Each packet of events follows a packet of another type, which a reader must skip."""
    parts = [b"#!AER-DAT3.1\r\n#Format: RAW\r\n#!END-HEADER\r\n"]
    cuts = np.union1d(np.arange(0, len(events), 500), np.flatnonzero(_changes(events["t"] >> 31)))
    for packet in filter(len, np.split(events, cuts)):
        t, x, y, p = _columns(packet)
        parts.append(struct.pack("<2h6i", 3, 1, 36, 4, 0, 2, 1, 1) + bytes(range(72)))
        parts.append(struct.pack("<2h6i", 1, 1, 8, 4, t[0] >> 31, *[len(t)] * 3))
        parts.append(np.stack([x << 17 | y << 2 | p << 1 | 1, t % 2**31], axis=1).astype("<u4").tobytes())
    return b"".join(parts)


def five_bytes(events, sensor=None):
    t, x, y, p = _columns(events)
    return np.stack([x, y, p << 7 | t >> 16, t >> 8, t], axis=1).astype(np.uint8).tobytes()


def event_stream(events, sensor):
    t, x, y, p = _columns(events)
    overflows, delay = np.divmod(np.diff(t, prepend=0), 127)
    y = sensor[1] - 1 - y
    body = np.full(5 * len(t) + overflows.sum(), 255, np.uint8)
    starts = 5 * np.arange(len(t)) + np.cumsum(overflows)
    body[starts[:, None] + np.arange(5)] = np.stack([delay << 1 | p, x, x >> 8, y, y >> 8], axis=1).astype(
        np.uint8
    )
    return b"Event Stream\x02\x00\x00\x01" + struct.pack("<2H", *sensor) + body.tobytes()


def csv(events, sensor=None):
    return "".join(f"{t},{x},{y},{p}\n" for t, x, y, p in events.tolist()).encode()


BINARY = {
    "events.dat": dat,
    "evt2.raw": evt2,
    "evt21.raw": evt21,
    "evt3.raw": evt3,
    "events.aedat": aedat31,
    "events.bin": five_bytes,
    "events.es": event_stream,
}
