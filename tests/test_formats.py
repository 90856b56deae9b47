import json
import struct
import sys
import tracemalloc
import warnings
from contextlib import ExitStack

import h5py
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import encoders
import farse_deploy as fd
from farse_runtime.events.formats import binary
from farse_runtime.events.opening import open_source
from farse_runtime.events.rules import concatenate
from farse_runtime.events.source import TableOptions
from support import SENSOR, SHARED, needs_shared, random_events, save_events

KNOWN = json.loads((SHARED / "formats/expected.json").read_text()) if SHARED.is_dir() else {}
REFUSED = {"made_ecf.h5": "ECF", "tonic_header.aedat": "AEDAT 2.0"}


def read(path, content=None, **options):
    if content is not None:
        path.write_bytes(content)
    return fd.read_events(path, **options).read().tolist()


@needs_shared
@pytest.mark.parametrize("name", sorted(KNOWN.keys() - REFUSED))
def test_each_sample_file_gives_its_known_values(name):
    path, known = SHARED / "formats" / name, KNOWN[name]
    with ExitStack() as closing:
        source = open_source(path, TableOptions(), closing)
        stored = concatenate(source.chunks)
    assert (len(stored), list(stored[0].tolist()), list(stored[-1].tolist())) == (
        known["count"],
        known["first"],
        known["last"],
    )
    assert [sum(stored[field].tolist()) for field in "txyp"] == [known[f"sum_{field}"] for field in "txyp"]
    if not name.endswith((".bin", ".npz", ".txt", "dsec.h5", "ncars.dat", ".csv")):  # these store no size
        assert source.sensor == (known["width"], known["height"])
    if known["y_origin"] == "bottom":
        stored["y"] = known["height"] - 1 - stored["y"]
    np.testing.assert_array_equal(fd.read_events(path).read(), stored[np.argsort(stored["t"], kind="stable")])


@needs_shared
@pytest.mark.parametrize("name", REFUSED)
def test_two_formats_are_refused_by_name(name):
    with pytest.raises(ValueError, match=REFUSED[name]):
        fd.read_events(SHARED / "formats" / name)


@needs_shared
def test_a_cut_aedat4_file_gives_its_whole_packets(tmp_path):
    content = (SHARED / "formats/aestream_davis.aedat4").read_bytes()
    with pytest.warns(UserWarning, match="cut short"):
        cut = read(tmp_path / "cut.aedat4", content[: len(content) // 2])
    assert len(cut) > 1000
    assert cut == read(tmp_path / "whole.aedat4", content)[: len(cut)]


@pytest.mark.parametrize("name", encoders.BINARY)
@pytest.mark.parametrize("chunk_bytes", [1, 7, 4096])
def test_a_binary_file_reads_the_same_in_chunks_of_any_size(tmp_path, monkeypatch, name, chunk_bytes):
    monkeypatch.setattr(binary, "_CHUNK_BYTES", chunk_bytes)
    events = random_events(700)
    assert read(tmp_path / name.upper(), encoders.BINARY[name](events, SENSOR)) == events.tolist()


@pytest.mark.parametrize(
    ("name", "period"),
    [("events.dat", 32), ("evt2.raw", 34), ("evt21.raw", 34), ("evt3.raw", 24), ("events.aedat", 31)],
)
def test_time_goes_on_past_a_wrap_even_with_disorder_there(tmp_path, events, name, period):
    events["t"] += 2**period - events["t"][1000] - 1
    later = int(np.argmax(events["t"] >= 2**period))
    disordered = np.insert(np.delete(events, later - 30), later + 5, events[later - 30])
    assert sorted(read(tmp_path / name, encoders.BINARY[name](disordered, SENSOR))) == sorted(events.tolist())


@pytest.mark.parametrize("name", [*encoders.BINARY, "events.npy", "events.npz"])
def test_memory_does_not_grow_with_the_file(tmp_path, name):
    def peak(count):
        events, path = random_events(count), tmp_path / name
        events["t"] //= 25
        if name in encoders.BINARY:
            path.write_bytes(encoders.BINARY[name](events, SENSOR))
        else:
            (np.save if name.endswith("y") else save_events)(path, events)
        tracemalloc.start()
        assert sum(map(len, fd.read_events(path))) == count
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    peak(10)  # loads the decoder
    assert peak(2_000_000) < 1.5 * peak(300_000)


def test_evt3_vectors_and_a_first_data_byte_that_looks_like_a_header(tmp_path):
    words = [0x2025, 0x8001, 0x6002, 0x0003, 0x3800 | 100, 0x4801, 0x5F81, 0xA001, 0x4001]
    content = b"% evt 3.0\n% end\n" + struct.pack(f"<{len(words)}H", *words)
    assert read(tmp_path / "a.raw", content) == [(4098, x, 3, 1) for x in (100, 111, 112, 119, 120)]


def test_an_atis_event_stream_gives_only_its_change_events(tmp_path):
    body = bytes([5 << 2 | 2, 1, 0, 0, 0, 0xFE, 0xFC, 7 << 2 | 1, 2, 0, 0, 0, 1 << 2, 3, 0, 1, 0])
    content = b"Event Stream\x02\x00\x00\x02" + struct.pack("<2H", 4, 4) + body
    assert read(tmp_path / "a.es", content) == [(5, 1, 3, 1), (5 + 126 + 7 + 1, 3, 2, 0)]


def test_an_n_mnist_overflow_row_moves_the_clock(tmp_path):
    assert read(tmp_path / "a.bs2", bytes([0, 240, 0, 0, 0, 1, 2, 128, 0, 9])) == [(8192 + 9, 1, 2, 1)]


def table(events, order="txyp"):
    return np.stack([events[name] for name in order], axis=1)


def in_seconds(events):
    return table(events) * [1e-6, 1, 1, 1]


def structured(events):
    dtype = [("on", "?"), ("Y", ">u2"), ("x", "f4"), ("timestamp", "u8")]
    return np.array([event[::-1] for event in events.tolist()], dtype)


@pytest.mark.parametrize(
    "arrange", [table, in_seconds, structured, lambda events: np.asfortranarray(table(events))]
)
def test_one_numpy_array_in_any_common_shape(tmp_path, arrange):
    events = random_events(70_000)
    np.save(tmp_path / "a.npy", arrange(events))
    np.savez_compressed(tmp_path / "a.npz", arrange(events), width=32, height=24)
    assert read(tmp_path / "a.npy") == read(tmp_path / "a.npz") == events.tolist()
    assert fd.read_events(tmp_path / "a.npz").sensor == SENSOR


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"t": [1, 2], "x": [1], "y": [1], "p": [1]}, "one length"),
        ({"t": [1], "x": [1.5], "y": [1], "p": [1]}, "1.5 as its x"),
        ({"t": [1], "x": ["a"], "y": [1], "p": [1]}, "x must hold numbers"),
        ({"t": np.array([2**63], "u8"), "x": [1], "y": [1], "p": [1]}, "too large"),
        ({"t": np.array([{}]), "x": [1], "y": [1], "p": [1]}, "could run code"),
        ({"image": np.zeros((2, 2, 2))}, "expected arrays t, x, y and p"),
        ({"events": np.zeros((4, 9))}, r"shape \(4, 9\)"),
    ],
)
def test_arrays_that_are_no_events_are_refused(tmp_path, arrays, message):
    np.savez(tmp_path / "a.npz", **arrays)
    with pytest.raises(ValueError, match=message):
        read(tmp_path / "a.npz")


def test_hdf5_adds_its_offset_and_names_its_extra(tmp_path, events, monkeypatch):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.update({f"events/{name}": events[name].astype("u4") for name in "txyp"} | {"t_offset": 2**40})
    events["t"] += 2**40
    assert read(tmp_path / "a.h5") == events.tolist()
    monkeypatch.setitem(sys.modules, "hdf5plugin", None)
    with pytest.raises(ValueError, match=r"pip install .*\[hdf5\]"):
        read(tmp_path / "a.h5")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.mp4", b"x", "extension is none of .raw"),
        ("a.raw", b"% evt 4.0\n1234", "EVT4"),
        ("a.raw", b"\x01\x02", "names no encoding"),
        ("a.dat", b"1,2,3,4\n", "not a Prophesee DAT"),
        ("a.dat", b"% Version 2\n\x0e\x08", "type 14"),
        ("a.es", b"Event Stream\x01\0\0\x01\1\0\1\0", "only version 2"),
        ("a.aedat4", b"#!AER-DAT4.0\r\n", "damaged or cut short"),
        ("a.h5", b"text", "not HDF5"),
        ("a.npz", b"text", "damaged or cut short"),
    ],
)
def test_a_file_of_another_kind_is_refused(tmp_path, name, content, message):
    with pytest.raises(ValueError, match=f"{name}.*{message}"):
        read(tmp_path / name, content)


def numpy_bytes(events, folder, name):
    (np.save if name.endswith("y") else save_events)(folder / name, events)
    return (folder / name).read_bytes()


@pytest.mark.parametrize("name", [*encoders.BINARY, "events.csv", "events.npy", "events.npz"])
def test_a_mangled_file_gives_events_or_an_error(tmp_path, name):
    events = random_events(40)
    encode = encoders.BINARY.get(name, encoders.csv)
    whole = numpy_bytes(events, tmp_path, name) if ".np" in name else encode(events, SENSOR)
    places = st.integers(0, len(whole))
    patches = st.binary(max_size=12) | st.sampled_from(
        [b"\xff\xff\xff\x7f", b"\xff" * 40, b"9" * 30, b'"', b"\n", b"-"]
    )

    @given(edits=st.lists(st.tuples(places, patches, st.booleans()), max_size=4), end=st.none() | places)
    @settings(max_examples=250)
    def check(edits, end):
        content = bytearray(whole)
        for place, patch, overwrite in edits:
            content[place : place + len(patch) * overwrite] = patch
        tracemalloc.reset_peak()
        try:
            found = read(tmp_path / name, bytes(content[:end]))
        except ValueError:
            found = []
        assert tracemalloc.get_traced_memory()[1] < 20e6
        assert len(found) <= 8 * len(content)
        assert [event[0] for event in found] == sorted(event[0] for event in found)
        assert {event[3] for event in found} <= {0, 1}

    read(tmp_path / name, whole)
    tracemalloc.start()
    try:
        with warnings.catch_warnings(action="ignore"):
            check()
    finally:
        tracemalloc.stop()
