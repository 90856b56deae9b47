"""Each kind of untidy stream has one handling."""

import tracemalloc
import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import encoders
import farse_deploy as fd
from farse_runtime.events.ordering import in_time_order
from farse_runtime.events.rules import concatenate, new_events
from support import (
    CLASSIFIER,
    SENSOR,
    assert_same,
    cli,
    cli_process,
    random_events,
    save_events,
    streamed,
    trained_at_random,
)
from test_properties import expected


def test_polarity_may_be_0_1_or_signed_or_bool_and_nothing_else(model, events, tmp_path):
    columns = {name: events[name] for name in "txy"}
    for p in 2 * events["p"] - 1, events["p"] > 0:
        np.savez(tmp_path / "a.npz", **columns, p=p)
        assert fd.read_events(tmp_path / "a.npz").read().tolist() == events.tolist()
        assert_same(
            model.predict(np.rec.fromarrays([*columns.values(), p], names="t,x,y,p")), model.predict(events)
        )
    np.savez(tmp_path / "a.npz", **columns, p=events["p"].astype(np.uint8) * 255)
    with pytest.raises(ValueError, match="polarity 255"):
        fd.read_events(tmp_path / "a.npz").read()


@given(
    seed=st.integers(0, 99), lateness=st.sampled_from([1, 500, 100_000]), cuts=st.lists(st.integers(0, 3000))
)
def test_a_file_up_to_100_ms_out_of_order_is_sorted_stably(seed, lateness, cuts):
    events, generator = random_events(3000, seed=seed), np.random.default_rng(seed)
    events["t"] = (
        (events["t"] * 5 - generator.integers(0, lateness + 1, 3000) * (generator.random(3000) < 0.1))
        // 1000
        * 1000
    )
    ordered = concatenate(in_time_order(np.split(events, sorted(cuts))))
    np.testing.assert_array_equal(ordered, events[np.argsort(events["t"], kind="stable")])


def test_a_file_further_out_of_order_names_the_event_and_both_times(tmp_path):
    save_events(tmp_path / "a.npz", new_events([5, 200_000, 99_999], 1, 1, 1))
    with pytest.raises(ValueError, match="event 2 is at 99999 µs, after one at 200000 µs"):
        fd.read_events(tmp_path / "a.npz").read()


def test_a_late_event_is_taken_at_the_streams_time_and_counted(model, events):
    late, on_time = events.copy(), events.copy()
    on_time["t"][1500] = events["t"][1499]
    late["t"][1500] = events["t"][1499] - 100_000
    stream = model.stream()
    assert_same(streamed(stream, np.split(late, [1500])), model.predict(on_time))
    assert stream.late == 1


def test_a_live_clock_that_jumps_back_raises_in_push_and_resets_the_command(
    classifier, model, events, tmp_path
):
    twice = concatenate([events, events])
    with pytest.raises(fd.ClockJumpError) as raised:
        model.stream().push(twice)
    assert raised.value.index == len(events)
    once = model.predict(events)
    for more in [], ["--window-ms", 1000]:
        process = cli_process("run", classifier, "-", "-o", tmp_path / "out.npz", *more)
        _, errors = process.communicate(encoders.csv(twice), timeout=120)
        assert (process.returncode, errors.count(b"the clock jumped back")) == (0, 1)
        assert_same(tmp_path / "out.npz", (np.tile(once.t, 2), np.tile(once.logits, (2, 1))))


def test_strays_are_dropped_counted_and_reported_once(classifier, model, events, tmp_path):
    events["x"][[10, 1500]] = 32
    stream = model.stream()
    with pytest.warns(UserWarning, match="outside the 32x24 sensor") as reports:
        results = streamed(stream, np.split(events, 4))
    assert (len(reports), stream.dropped) == (1, 2)
    assert_same(results, model.predict(np.delete(events, [10, 1500])))
    result = cli("run", classifier, save_events(tmp_path / "a.npz", events), "--window-ms", 10)
    assert "2 dropped: outside the sensor" in result.stdout
    assert result.stderr.count("Warning") == 1


def test_a_larger_sensor_names_both_sizes_and_the_fix(classifier, model, events, tmp_path):
    large = random_events(2000, (64, 48))
    for path in (
        save_events(tmp_path / "header.npz", events, width=64, height=48),
        save_events(tmp_path / "bare.npz", large),
    ):
        errors = cli("run", classifier, path, status=1).stderr
        assert all(part in errors for part in ("64x48", "32x24", "--fit crop", "--fit scale"))
    for call in model.predict, model.stream().push:
        with pytest.raises(ValueError, match=r"64x48.*32x24"):
            call(large)


def test_fit_crops_the_middle_or_scales_the_whole():
    events = new_events([1, 2, 3, 4, 5], [0, 16, 47, 63, 64], [0, 12, 35, 47, 0], 1)
    crop, scale = (
        fd.fit_events(events, "64x48", SENSOR, fit)[["t", "x", "y"]].tolist() for fit in ("crop", "scale")
    )
    assert crop[:2] == [(2, 0, 0), (3, 31, 23)]
    assert scale[:4] == [(1, 0, 0), (2, 8, 6), (3, 23, 17), (4, 31, 23)]
    assert crop[2][:2] == scale[4][:2] == (5, -1)  # the stray stays one


@pytest.mark.parametrize("fit", ["crop", "scale"])
@pytest.mark.parametrize("size", ["header", "option", "events"])
def test_the_command_fits_a_larger_sensor(classifier, model, tmp_path, fit, size):
    large = random_events(2000, (64, 48))
    path = save_events(tmp_path / "a.npz", large, **{"width": 64, "height": 48} if size == "header" else {})
    result = cli(
        "run",
        classifier,
        path,
        "--fit",
        fit,
        "-o",
        tmp_path / "out.npz",
        *["--input-sensor", "64x48"] * (size == "option"),
    )
    assert_same(tmp_path / "out.npz", model.predict(fd.fit_events(large, (64, 48), SENSOR, fit)))
    assert ("fitting from 64x48" in result.stderr) == (size == "events")


@pytest.mark.parametrize("name", [*encoders.BINARY, "events.csv", "events.npy"])
def test_a_cut_file_gives_every_whole_event_and_says_where(tmp_path, events, name):
    path = tmp_path / name
    if name == "events.npy":
        np.save(path, events)
    else:
        path.write_bytes(encoders.BINARY.get(name, encoders.csv)(events, SENSOR))
    path.write_bytes(path.read_bytes()[: -3 if name == "events.csv" else -1])
    with pytest.warns(UserWarning, match=r"cut short (at byte|in line|after event) \d+"):
        assert fd.read_events(path).read().tolist() == events[:-1].tolist()


@pytest.mark.parametrize(
    ("name", "content"),
    [("a.dat", b"% Version 2\n\0\x08"), ("a.raw", b"% evt 3.0\n"), ("a.csv", b"t,x,y,p\n"), ("a.es", b"")],
)
def test_no_events_give_an_empty_result(classifier, model, tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with warnings.catch_warnings(action="error"):
        nothing = model.predict(fd.read_events(tmp_path / name).read())
    assert (nothing.logits.shape, nothing.prediction) == ((0, 2), None)
    assert "no events" in cli("run", classifier, tmp_path / name, "-o", tmp_path / "out.npz").stdout
    assert_same(tmp_path / "out.npz", nothing)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (lambda t, x, y, p: f"{x} {y} {t} {p}", "--columns"),
        (lambda t, x, y, p: f"{1633953690975950000 + t} {x} {y} {p}", "--time-unit"),
        (lambda t, x, y, p: f"{t}.5 {x} {y} {p}", "--time-unit"),
    ],
    ids=["x first", "nanoseconds", "fractions of microseconds"],
)
def test_text_with_a_doubtful_time_column_names_the_option(tmp_path, events, line, message):
    (tmp_path / "a.txt").write_text("".join(line(*event) + "\n" for event in events.tolist()))
    with pytest.raises(ValueError, match=message):
        fd.read_events(tmp_path / "a.txt").read()


def crowded(kind, count):
    events = random_events(count, shared=1.0 if kind == "one timestamp" else 0.0)
    if kind == "hot pixel":
        events["x"] = events["y"] = 7
    return events


@pytest.mark.parametrize("kind", ["hot pixel", "one timestamp"])
@pytest.mark.parametrize("backend", ["native", "onnxruntime"])
def test_a_hot_pixel_or_one_timestamp_is_right_and_linear(classifier, kind, backend):
    model = fd.load(classifier, backend)
    events = crowded(kind, 20_000 if kind == "one timestamp" else 1500)
    reference = expected(trained_at_random(CLASSIFIER), events, "first")
    assert_same(streamed(model.stream(), np.array_split(events, 9)), reference, atol=1e-4)

    def cost(count):
        stream, packets = model.stream(), np.array_split(crowded(kind, count), count // 500)
        tracemalloc.start()
        streamed(stream, packets)
        memory = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return np.array([memory, stream.flops, sum(layer.waves for layer in stream.layers)])

    small = 20_000 if kind == "one timestamp" else 1000
    assert (cost(10 * small) <= 12 * cost(small)).all()
