"""Each layer on its own backend, and `tune`, which chooses them."""

import json
from types import SimpleNamespace

import numpy as np
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

import farse_deploy as fd
from farse_runtime.backends.backend import Backend
from farse_runtime.backends.placement import Place
from farse_runtime.bundle import Bundle
from farse_runtime.farsecnn.state import State
from farse_runtime.measure import latency, layers
from farse_runtime.stream import Stream
from simulated import Accelerator, HalfPrecision, install
from support import CLASSIFIER, assert_same, cli, export_random, random_events, save_events, slide, streamed

HEADER = "format: farse-deploy-placement\nformat_version: 1\nlayers:\n"


@pytest.mark.parametrize("description", [CLASSIFIER, slide()], ids=["farsecnn", "slidegcn"])
def test_any_placement_gives_the_same_answers_and_accounts_for_all_work(description, tmp_path):
    bundle, events = Bundle(export_random(description, tmp_path)), random_events(600, shared=0.7)
    native = Backend(bundle, {})
    expected = Stream(native).run_sample(events)
    weighted = [layer.name for layer in bundle.network.layers if layer.graphs]
    places = st.builds(
        Place, backend=st.sampled_from(["onnxruntime", "openvino"]), min_rows=st.sampled_from([1, 3, 40])
    )

    @settings(max_examples=20)
    @given(
        st.dictionaries(st.sampled_from(weighted), places, min_size=1),
        st.lists(st.integers(0, 600), max_size=8),
    )
    def check(placement, cuts):
        stream = Stream(Backend(bundle, placement, like=native))
        assert_same(streamed(stream, np.split(events, sorted(cuts))), expected, atol=1e-5)
        assert stream.work.total() == sum(each.flops for each in stream.layers if each.name in weighted)

    check()


@pytest.fixture
def placement(tmp_path):
    (tmp_path / "p.yaml").write_text(HEADER + "  farsecnn.4: {backend: onnxruntime, min_rows: 20}\n")
    return tmp_path / "p.yaml"


def test_thin_calls_stay_on_native(classifier, placement):
    stream, events = fd.load(classifier, placement=placement).stream(), random_events(2000, shared=0)
    streamed(stream, np.array_split(events[:500], 500))
    assert stream.work["onnxruntime, CPU, float32"] == 0
    streamed(stream, [events[500:]])
    assert 0 < stream.work["onnxruntime, CPU, float32"] < stream.layers[7].flops


def test_run_and_bench_show_where_the_work_ran(classifier, placement, events, tmp_path):
    source = save_events(tmp_path / "in.npz", events)
    ran = cli("run", classifier, source, "--placement", placement).stdout
    timed = cli(
        "bench", classifier, source, "--placement", placement, "--packet", 500, "--seconds", 0.02
    ).stdout
    for text in ran, timed:
        sites = [line for line in text.splitlines() if "% of the FLOPs" in line]
        assert ["onnxruntime, CPU" in sites[0], "native, CPU" in sites[1]] == [True, True]
    report = json.loads(cli("verify", classifier, "--placement", placement, "--json", "-").stdout)
    assert [layer["layer"] for layer in report["layers"] if layer["backend"] != "native"] == ["farsecnn.4"]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (HEADER + "  farsecnn.2: {backend: openvino}", {}, "no such layer with weights"),
        (HEADER + "  classifier: {backend: tpu}", {}, "layers.classifier: there is no backend 'tpu'"),
        (HEADER + "  classifier: {device: NPU, min_rows: 0}", {}, "min_rows"),
        (HEADER.replace("1", "2") + "  new: 3", {}, "upgrade farse-deploy"),
        ("epochs: 3", {}, "format"),
        (HEADER, {"backend": "openvino"}, "give no other"),
    ],
)
def test_a_bad_placement_is_refused(classifier, placement, text, options, message):
    placement.write_text(text)
    with pytest.raises(ValueError, match=message):
        fd.load(classifier, placement=placement, **options)


def tune(bundle, folder, *options):
    source = save_events(folder / "in.npz", random_events(4000))
    result = cli("tune", bundle, source, "-o", folder / "tuned.yaml", *options)
    places = yaml.safe_load((folder / "tuned.yaml").read_text())["layers"]
    return result, {name: place for name, place in places.items() if place["backend"] != "native"}


@pytest.mark.parametrize(
    ("packet", "call_us", "min_rows"), [(2000, 60, 64), (2000, 10**5, None), (2, 60, None)]
)
def test_tune_gives_a_slow_device_only_the_calls_that_pay(
    classifier, tmp_path, monkeypatch, packet, call_us, min_rows
):
    """On a made-up clock, a call of the device takes `call_us`, and each native step or link takes 1 µs."""
    device_ns, streams = [0], []

    class Slow(Accelerator):
        def attach(self, compiled, graph, buffers):
            quick = super().attach(compiled, graph, buffers)

            def call(rows):
                quick(rows)
                device_ns[0] += 1000 * call_us

            return call

    def clock():
        memories = [each for state in streams[-1:] for each in state.memories if each.steps]
        return device_ns[0] + 1000 * sum(
            m.links + m.steps - m.placed_links - m.placed_steps for m in memories
        )

    start = State.__init__
    monkeypatch.setattr(
        State, "__init__", lambda state, layers: streams.append(state) or start(state, layers)
    )
    for module in latency, layers:
        monkeypatch.setattr(module, "time", SimpleNamespace(perf_counter_ns=clock))
    install(Slow, monkeypatch)
    result, placed = tune(classifier, tmp_path, "--device", "SIM", "--packet", packet, "--seconds", 0.05)
    if min_rows:
        assert placed["farsecnn.1.branch_1.0"] == {
            "backend": "simulated",
            "device": "SIM",
            "min_rows": min_rows,
        }
        assert "classifier" not in placed
        assert "simulated, SIM, float32" in result.stdout
    else:
        assert not placed
        assert "Nothing here beats native" in result.stdout


def test_tune_across_the_real_backends_writes_a_placement_that_runs(
    classifier, model, events, tmp_path, monkeypatch
):
    install(HalfPrecision, monkeypatch)
    result, _ = tune(classifier, tmp_path, "--seconds", 0.005)
    assert all(f"{backend} on CPU: timing" in result.stderr for backend in ("onnxruntime", "openvino"))
    assert "simulated on SIM is left out, as it computes in float16" in result.stderr
    tuned = fd.load(classifier, placement=tmp_path / "tuned.yaml")
    assert_same(tuned.predict(events), model.predict(events), atol=1e-5)


def test_tune_leaves_out_a_device_that_is_wrong(classifier, tmp_path, monkeypatch):
    class Idle(Accelerator):
        def attach(self, compiled, graph, buffers):
            return lambda rows: None

    install(Idle, monkeypatch)
    result, placed = tune(classifier, tmp_path, "--device", "SIM", "--seconds", 0.005)
    assert "fails `farse-deploy verify`" in result.stderr
    assert not placed
