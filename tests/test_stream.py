import gc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest

import farse_deploy as fd
from farse_runtime.backends import BACKENDS
from farse_runtime.events.rules import new_events
from support import (
    CLASSIFIER,
    assert_same,
    conv,
    described,
    export_random,
    joined,
    pool,
    random_events,
    streamed,
    trained_at_random,
)
from test_properties import expected


def retyped(events, dtype):
    copy = np.zeros(len(events), dtype)
    for name in copy.dtype.names:
        if (field := {"on": "p", "ts": "t"}.get(name, name)) in "txyp":
            copy[name] = events[field]
    return copy


def test_the_newest_timestamp_waits_for_a_later_one_or_a_flush(model):
    stream = model.stream()
    assert len(stream.step(10, 1, 1, 1)) == len(stream.step(10, 20, 20, 0)) == 0
    assert stream.step(11, 9, 9, 1).t.tolist() == [10]
    assert stream.flush().t.tolist() == [11]
    assert stream.flush().logits.shape == (0, 2)


def test_after_a_flush_the_same_timestamp_is_a_new_step(model):
    stream = model.stream()
    outputs = [stream.step(10, 1, 1, 1), stream.flush(), stream.step(10, 20, 20, 1), stream.flush()]
    assert joined(outputs)[0].tolist() == [10, 10]


@pytest.mark.parametrize("backend", BACKENDS)
def test_returned_arrays_are_the_callers(classifier, backend, events):
    stream = fd.load(classifier, backend).stream()
    first = stream.push(events[:1000])
    kept = first.t.copy(), first.logits.copy()
    stream.push(events[1000:])
    assert_same(first, kept)


@pytest.mark.parametrize(
    "dtype",
    [
        [("x", "i2"), ("y", "i2"), ("t", "i8"), ("p", "?")],  # tonic
        [("t", "<u8"), ("x", "<u2"), ("y", "<u2"), (("p", "on"), "?")],  # faery and aedat
        [("t", "<u8"), ("x", "<u2"), ("y", "<u2"), ("on", "?")],  # neuromorphic-drivers
        [("p", ">i8"), ("ts", ">u4"), ("note", "O"), ("y", "u1"), ("x", ">i2")],
        np.dtype([("x", "i1"), ("t", "i4"), ("y", "u8"), ("p", "u2")], align=True),
    ],
)
def test_any_integer_types_and_strides_give_the_same_results(model, events, dtype):
    strided = retyped(np.repeat(events[::-1], 2), dtype)[::-2]
    strided.flags.writeable = False
    assert_same(streamed(model.stream(), [strided]), model.predict(events))


def test_step_takes_numpy_scalars(model, events):
    stream = model.stream()
    outputs = [
        stream.step(np.uint64(t), np.int8(x), np.uint16(y), np.bool_(p)) for t, x, y, p in events.tolist()
    ]
    assert_same(joined([*outputs, stream.flush()]), model.predict(events))


@pytest.mark.parametrize("end", [2**32 + 5000, 2**63 - 1, -(2**61)])
def test_only_differences_of_time_matter(model, events, end):
    plain, shift = model.predict(events), end - int(events["t"][-1])
    events["t"] += shift
    assert_same(model.predict(events), (plain.t + shift, plain.logits))


def test_a_gap_wider_than_int64_is_just_a_long_gap(model):
    near, far = ([0, 10**6], [-(2**62), 2**63 - 1])
    logits = [model.predict(new_events([a, b, b], 3, [3, 3, 20], 1)).logits for a, b in (near, far)]
    np.testing.assert_array_equal(*logits)


@pytest.mark.filterwarnings("ignore:dropping events")
@pytest.mark.parametrize(
    ("kind", "value"), [("i8", -1), ("i8", -(2**63)), ("i8", 2**32 + 3), ("u8", 2**64 - 1), ("i2", 32)]
)
def test_wild_coordinates_are_strays(model, events, kind, value):
    wild = retyped(events, [("t", "i8"), ("x", kind), ("y", kind), ("p", "i1")])
    wild["x"][5] = wild["y"][9] = value
    stream = model.stream()
    assert_same(streamed(stream, [wild]), model.predict(np.delete(events, [5, 9])))
    stream.step(10**7, value, 2**80, 1)
    assert stream.dropped == 3


def spoiled(events, name, value, kind="i8"):
    bad = retyped(events, [(field, kind if field == name else "i8") for field in "txyp"])
    bad[name][-1] = value
    return bad


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda stream, rest: stream.push(spoiled(rest, "p", 2)), "event 999 has the polarity 2"),
        (
            lambda stream, rest: stream.push(spoiled(rest, "p", 2**64 - 1, "u8")),
            "polarity 18446744073709551615",
        ),
        (lambda stream, rest: stream.push(spoiled(rest, "t", 2**63, "u8")), "timestamp 9223372036854775808"),
        (lambda stream, rest: stream.push(spoiled(rest, "t", -(2**63))), "not between"),
        (lambda stream, rest: stream.push(spoiled(rest, "t", 5)), "at most 100 ms"),
        (lambda stream, rest: stream.push(spoiled(rest, "t", 0.5, "f8")), "t must hold integers"),
        (lambda stream, rest: stream.push(rest[["t", "x", "y"]]), "the fields are 't', 'x', 'y'"),
        (lambda stream, rest: stream.push(rest.tolist()), "not list"),
        (lambda stream, rest: stream.push(rest.reshape(2, -1)), "1-D"),
        (lambda stream, rest: stream.step(1e6, 1, 1, 1), "integers"),
        (lambda stream, rest: stream.step(2**70, 1, 1, 1), "64-bit"),
        (lambda stream, rest: stream.step(10**6, 1, 1, 255), "polarity 255"),
    ],
)
def test_bad_input_raises_and_changes_nothing(model, events, call, message):
    stream = model.stream()
    first = stream.push(events[:1000])
    with pytest.raises(ValueError, match=message):
        call(stream, events[1000:])
    assert_same(joined([first, stream.push(events[1000:]), stream.flush()]), model.predict(events))
    assert stream.events == len(events)


@pytest.mark.parametrize("backend", BACKENDS)
def test_streams_on_threads_share_a_model_but_no_state(classifier, backend):
    model = fd.load(classifier, backend)
    samples = [random_events(3000, seed=seed) for seed in range(4)]
    alone = [model.predict(sample) for sample in samples]
    with ThreadPoolExecutor(4) as threads:
        together = threads.map(lambda sample: streamed(model.stream(), np.array_split(sample, 30)), samples)
    for pair in zip(together, alone, strict=True):
        assert_same(*pair, atol=1e-5)


def test_an_interrupted_stream_refuses_to_go_on_until_it_is_reset(classifier, events):
    model = fd.load(classifier, "onnxruntime")
    stream = model.stream()
    executor = stream._engine._runner.executors[0]

    def interrupt():
        executor.workspace.ops[1].plan.gates[:] = 1
        raise KeyboardInterrupt

    executor._layers[1] = interrupt
    with pytest.raises(KeyboardInterrupt):
        stream.push(events)
    with pytest.raises(RuntimeError, match="reset"):
        stream.step(10**7, 1, 1, 1)
    stream.reset()
    assert_same(streamed(stream, [events]), model.predict(events), atol=1e-5)


def test_flops_count_links_and_steps(tmp_path):
    stream = fd.load(export_random(described([conv(3, 4)]), tmp_path)).stream()
    streamed(stream, [new_events([1, 1, 2], [5, 6, 0], [5, 5, 0], 1)])
    links, steps = 9 + 9 + 4, 12 + 4
    assert stream.flops == links * 8 * 4 * 2 + steps * (8 * 4 * 4 + 4 * 4)


def test_memory_follows_the_touched_cells(tmp_path):
    model = fd.load(
        export_random(described([conv(3, 64), conv(3, 64), pool(16)], sensor="1280x720"), tmp_path)
    )
    streamed(model.stream(), [random_events(10)])
    gc.collect()
    before = psutil.Process().memory_info().rss
    stream = model.stream()
    streamed(stream, [random_events(300, (1280, 720))])
    assert stream.state_bytes < 3e6
    assert psutil.Process().memory_info().rss - before < 60e6  # every cell's state would take 940 MB


def test_saturated_gates_match_the_reference(tmp_path):
    """Thousands of events on one pixel at one time push the gates far past where exp overflows."""
    events = new_events(np.repeat([1, 2, 3], 4000), 5, 5, np.repeat([1, 0, 1], 4000))
    reference = expected(trained_at_random(CLASSIFIER), events, "first")
    for backend in BACKENDS:
        assert_same(
            fd.load(export_random(CLASSIFIER, tmp_path), backend).predict(events), reference, atol=1e-4
        )
