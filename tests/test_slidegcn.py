"""Sliding gives what a batch model gives for the live window."""

import csv
import json

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import farse_deploy as fd
from farse_export.slidegcn.reference import node_features
from farse_export.writer import write_bundle
from farse_runtime.backends import BACKENDS
from farse_runtime.events.rules import new_events
from farse_runtime.network.families import build_network, parse_description
from farse_runtime.output import join
from farse_runtime.slidegcn import state
from farse_training.module import new_module
from support import (
    assert_same,
    cli,
    export_random,
    random_events,
    save_events,
    slide,
    streamed,
    trained_at_random,
    uneven_events,
)


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    return export_random(slide(), tmp_path_factory.mktemp("slide"))


@st.composite
def networks(draw):
    voxels = sorted(draw(st.lists(st.integers(2, 13), min_size=1, max_size=4)))
    return slide(
        features=draw(st.sampled_from(["nvs", "evs"])),
        sensor=draw(st.sampled_from([(5, 4), (17, 9), (32, 24)])),
        radius=draw(st.sampled_from([1.5, 3.5, 5])),
        max_degree=draw(st.sampled_from([1, 3, 30])),
        us_per_pixel=draw(st.sampled_from([100, 600, 5000])),
        tick_us=draw(st.sampled_from([0, 500, 10_000])),
        voxels=voxels,
        channels=[draw(st.sampled_from([3, 8, 33])) for _ in voxels],
        knots=draw(st.integers(2, 4)),
        readout=draw(st.integers(1, 2)),
    )


@pytest.mark.parametrize(("backend", "examples"), [("native", 25), ("onnxruntime", 5), ("openvino", 3)])
def test_sliding_equals_the_batch_model_on_the_live_window(backend, examples, tmp_path):
    @settings(max_examples=examples)
    @given(
        networks(),
        st.integers(0, 1000),
        st.sampled_from([0.0, 0.5, 0.9]),
        st.lists(st.integers(0, 200), max_size=6),
    )
    def check(description, seed, shared, cuts):
        trained = trained_at_random(description, seed)
        network, stream = (
            trained.network,
            fd.load(write_bundle(trained, tmp_path / "b").path, backend).stream(),
        )
        events = uneven_events(200, network.sensor, seed, shared)
        out = join([*map(stream.push, np.split(events, sorted(cuts))), stream.flush()], network)

        ticks = events["t"] // max(1, description["tick_us"])
        np.testing.assert_array_equal(out.t, events["t"][np.append(np.diff(ticks) > 0, True)])
        features = node_features(network.description, events).astype(np.float32)
        windows = [(events["t"] > t - network.description.window_us) & (events["t"] <= t) for t in out.t]
        with torch.no_grad():
            batch = new_module(trained).eval()(
                [events[live] for live in windows], [features[live] for live in windows]
            )
        np.testing.assert_allclose(out.logits, batch.logits, rtol=0, atol=1e-4)
        np.testing.assert_allclose(out.stability, batch.stability.sigmoid(), rtol=0, atol=1e-4)

    check()


def test_flops_follow_table_7(tmp_path):
    """Two neighbours in two voxels, and then a third event that is alone, with an answer after each."""
    description = slide(features="nvs", channels=[8, 16], voxels=[4, 32], tick_us=0, stability_size=None)
    stream = fd.load(export_random(description, tmp_path)).stream()
    streamed(stream, [new_events(*np.array([[0, 1, 2], [3, 4, 30], [0, 0, 20], [1, 1, 1]]))])
    counts = {layer.name: (layer.flops, layer.batch_flops) for layer in stream.layers}
    assert counts["blocks.0"] == (8 * (1 * 1 + 3 * 3), 8 * (2 * 1 + 6 * 3))
    assert counts["blocks.0.pool"] == (8 * 3, 8 * 6)
    assert counts["blocks.1.messages"] == (16 * 15 * 1, 16 * 15 * 2)
    assert counts["blocks.1"] == (16 * 10 * 3, 16 * 10 * 6)
    assert counts["classifier"] == (3 * 2 * 9 * 2,) * 2


@given(cuts=st.lists(st.integers(0, 6000), max_size=10), shared=st.sampled_from([0.3, 0.995]))
@settings(max_examples=10)
def test_cuts_change_no_bit_even_as_the_window_grows(bundle, cuts, shared):
    events, model = random_events(6000, shared=shared), fd.load(bundle)
    assert_same(streamed(model.stream(), np.split(events, sorted(cuts))), model.predict(events))


def test_a_window_that_grew_matches_the_batch_model(tmp_path):
    trained, events = trained_at_random(slide(window_ms=400, tick_us=90_000)), random_events(9000)
    out = fd.load(write_bundle(trained, tmp_path / "b").path).predict(events)
    assert_same(out[-1], new_module(trained).eval().answer(events), atol=1e-4)


def test_step_and_flush(bundle, events):
    model, few = fd.load(bundle), events[:300]
    stream = model.stream()
    assert_same(
        join([*(stream.step(*event) for event in few.tolist()), stream.flush()], model.network),
        model.predict(few),
    )
    assert not len(stream.flush())
    assert fd.load(bundle, threads=2).threads == 1
    stream.step(few["t"][-1], 1, 1, 1)
    assert stream.flush().t.tolist() == [few["t"][-1]]


def test_nothing_is_left_of_a_long_past(bundle):
    model, events = fd.load(bundle), random_events(100_000)
    stream = model.stream()
    streamed(stream, [events[:10_000]])
    early = stream.state_bytes
    _, logits = streamed(stream, [events[10_000:]])
    np.testing.assert_array_equal(logits[-1], model.predict(events[-500:]).logits[-1])
    assert stream.state_bytes < 2 * early


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_snapshot_goes_on_from_the_middle_of_a_tick(bundle, backend, events, tmp_path):
    first = fd.load(bundle).stream()
    first.push(events[:1003])
    first.save(tmp_path / "state")
    second = fd.load(bundle, backend).stream()
    second.push(events[1500:1600])
    second.restore(tmp_path / "state")
    expected = streamed(first, [events[1003:1300]])
    assert_same(streamed(second, [events[1003:1300]]), expected, atol=0 if backend == "native" else 1e-5)


@pytest.mark.parametrize(
    ("name", "place", "value"),
    [("nodes.txy", (0, 1), 32), ("nodes.txy", (1, 0), -5), ("nodes.features", (0, 1), np.nan)],
)
def test_a_damaged_snapshot_changes_nothing(bundle, events, tmp_path, name, place, value):
    stream, twin = (fd.load(bundle).stream() for _ in range(2))
    for each in stream, twin:
        each.push(events[:500])
    stream.save(tmp_path / "state.npz")
    arrays = dict(np.load(tmp_path / "state.npz"))
    arrays[name][place] = value
    np.savez(tmp_path / "state.npz", **arrays)
    with pytest.raises(ValueError, match=f"damaged: {name}"):
        stream.restore(tmp_path / "state.npz")
    assert_same(streamed(stream, [events[500:]]), streamed(twin, [events[500:]]))


def test_too_full_a_window_is_refused(bundle, monkeypatch):
    monkeypatch.setattr(state, "MAX_NODES", 4096)
    with pytest.raises(ValueError, match="more than 4,096 events"):
        fd.load(bundle).predict(random_events(20_000, shared=1))


def test_results_carry_the_stability(bundle, events, tmp_path):
    source, expected = save_events(tmp_path / "in.npz", events), fd.load(bundle).predict(events).stability
    for suffix in "npz", "csv", "jsonl":
        assert "Stability" in cli("run", bundle, source, "-o", tmp_path / f"out.{suffix}").stdout
    rows = csv.DictReader((tmp_path / "out.csv").read_text().splitlines())
    lines = map(json.loads, (tmp_path / "out.jsonl").read_text().splitlines())
    for found in (
        np.load(tmp_path / "out.npz")["stability"],
        *([each["stability"] for each in table] for table in (rows, lines)),
    ):
        np.testing.assert_array_equal(np.array(found, np.float32), expected)


def test_run_stops_at_the_first_stable_answer(bundle, classifier, events, tmp_path):
    source, whole = save_events(tmp_path / "in.npz", events), fd.load(bundle).predict(events)
    best = whole.stability[:100].argmax()
    result = cli(
        "run", bundle, source, "--until-stable", float(whole.stability[best]), "-o", tmp_path / "out.npz"
    )
    assert "so the run ended there" in result.stdout
    assert f"Events     {len(events):,}" not in result.stdout
    assert_same(tmp_path / "out.npz", whole[: best + 1])
    assert "no answer was stable enough" in cli("run", bundle, source, "--until-stable", 1).stdout
    windows = cli("run", bundle, source, "--until-stable", 0, "--window-ms", 50).stdout
    assert "giving 3 results" in windows
    assert "no stability score" in cli("run", classifier, source, "--until-stable", 0.5, status=1).stderr


def test_bench_and_verify(bundle):
    assert "Passed" in cli("verify", bundle, "--backend", "openvino").stdout
    report = json.loads(
        cli("bench", bundle, "--seconds", 0.02, "--events", 2000, "--packet", 500, "--json", "-").stdout
    )
    layers = {layer["name"]: layer for layer in report["setups"][0]["cases"][0]["layers"]}
    assert layers["blocks.1.messages"]["flops"] > 0
    assert layers["nodes"]["events_in"] > 0


@pytest.mark.parametrize("depth", range(2, 7))
def test_the_depths_of_table_1_export(depth, tmp_path):
    description = slide(depth=depth, channels=[8] * depth, voxels=None, sensor="150x100")
    assert (
        fd.load(export_random(description, tmp_path)).network.description.blocks[-1][1]
        == (8, 16, 32, 64, 64)[depth - 2]
    )


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"family": "slidecnn"}, "choose from farsecnn, slidegcn"),
        ({"depth": 2}, "different numbers of blocks"),
        ({"voxels": [8, 4, 16]}, "may not shrink"),
        ({"channels": [4], "voxels": None}, "give both"),
        ({"radius": 30}, "span 10 voxels"),
        ({"radius": float("nan")}, "radius"),
        ({"task": "detection"}, "task"),
        ({"dropout_rule": "first"}, "dropout_rule"),
    ],
)
def test_a_bad_description_is_refused(fields, message):
    with pytest.raises(ValueError, match=message):
        build_network(parse_description(slide(**fields)))


def test_names_may_be_spelt_as_in_the_paper_and_a_missing_family_is_named():
    assert parse_description(slide(family="SlideGCN", features="EvS")) == parse_description(slide())
    with pytest.raises(ValueError, match="add `family:`"):
        parse_description({name: value for name, value in slide().items() if name != "family"})
