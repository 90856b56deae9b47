"""Static shapes, half precision, devices and `verify`."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

import farse_deploy as fd
from farse_export.weights import Trained
from farse_export.writer import write_bundle
from farse_runtime.backends import BACKENDS
from farse_runtime.backends.backend import Backend
from farse_runtime.backends.onnxruntime import open_session
from farse_runtime.backends.openvino import RUNTIME, device_settings
from farse_runtime.backends.runtime import Runtime
from farse_runtime.bundle import Bundle
from half_cells import QuickHalfPrecision
from simulated import Accelerator, HalfPrecision, install
from support import (
    CLASSIFIER,
    DETECTOR,
    assert_same,
    cli,
    random_events,
    save_events,
    slide,
    streamed,
    trained_at_random,
)

FAMILIES = pytest.mark.parametrize("description", [CLASSIFIER, slide()], ids=["farsecnn", "slidegcn"])


def export(description, folder, **options):
    return write_bundle(trained_at_random(description), folder / "-".join(["b", *options]), **options).path


@FAMILIES
@pytest.mark.parametrize(
    ("backend", "format", "rows"), [("openvino", "openvino", [2, 16]), ("onnxruntime", "onnx", [1])]
)
def test_static_graphs_give_the_same_answers_whatever_is_in_the_padding(
    description, backend, format, rows, tmp_path, monkeypatch
):
    bundle, events = export(description, tmp_path, format=format, rows=rows), random_events(400)
    graph = onnx.load(bundle / f"graphs/classifier.rows{rows[-1]}.onnx").graph
    assert graph.input[0].type.tensor_type.shape.dim[0].dim_value == rows[-1]
    bind, sizes = Runtime.bind, []

    def poisoning(runtime, graph, static_rows):
        bound = bind(runtime, graph, static_rows)

        def call(count):
            for name in graph.inputs:
                bound.buffers[name][count:] = np.nan
            sizes.append(count)
            bound.call(count)

        return type(bound)(bound.buffers, call)

    monkeypatch.setattr(Runtime, "bind", poisoning)
    assert_same(fd.load(bundle, backend).predict(events), fd.load(bundle).predict(events), atol=1e-5)
    assert max(sizes) == rows[-1]


@FAMILIES
def test_an_accelerator_gets_a_dynamic_bundle_reshaped(description, tmp_path, monkeypatch):
    install(Accelerator, monkeypatch)
    bundle, events = export(description, tmp_path), random_events(3000 if description is CLASSIFIER else 300)
    model = fd.load(bundle, device="sim")
    assert (model.backend, model.device, model.precision) == ("simulated", "SIM", "float32")
    assert_same(model.predict(events), fd.load(bundle).predict(events), atol=1e-5)


def test_openvino_reshapes_a_dynamic_bundle_as_for_an_npu(classifier, model, events, monkeypatch):
    start, compile, seen = RUNTIME.__init__, RUNTIME.compile, set()

    def as_an_npu(runtime, *arguments):
        start(runtime, *arguments)
        runtime.static_rows = 1, 64

    def watching(runtime, *arguments):
        compiled = compile(runtime, *arguments)
        seen.add(compiled.inputs[0].shape[0])
        return compiled

    monkeypatch.setattr(RUNTIME, "__init__", as_an_npu)
    monkeypatch.setattr(RUNTIME, "compile", watching)
    assert_same(fd.load(classifier, "openvino").predict(events), model.predict(events), atol=1e-5)
    assert seen == {1, 64}


@pytest.mark.parametrize("rows", [[0], [1.5], [10**6], list(range(1, 30)), "many"])
def test_bad_row_counts_are_refused(rows, tmp_path):
    with pytest.raises(ValueError, match="rows takes up to"):
        export(CLASSIFIER, tmp_path, rows=rows)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--device", "NPU"], "no device NPU here. This machine has: CPU"),
        (["--device", "gpu.1"], "no device GPU.1 here"),
        (["--device", "AUTO:NPU,CPU"], "This machine has: CPU"),
        (["--device", "CUDA"], "pip uninstall onnxruntime"),
        (["--device", "NPU", "--backend", "native"], "native does not run on NPU, but openvino does"),
    ],
)
def test_a_missing_device_is_an_error(classifier, options, message):
    if {"NPU", "GPU", "CUDA"} & {line[:4].strip(" .") for line in cli("devices").stdout.splitlines()}:
        pytest.skip("this machine has an accelerator")
    assert message in cli("verify", classifier, *options, status=1).stderr


@pytest.mark.skipif(
    "CUDAExecutionProvider" in onnxruntime.get_available_providers(), reason="CUDA is installed"
)
@pytest.mark.filterwarnings("ignore:Specified provider")
def test_a_provider_that_does_not_start_never_moves_to_the_cpu(classifier):
    with pytest.raises(Exception, match=r"CPU"):
        open_session((classifier / "graphs/classifier.onnx").read_bytes(), 1, "CUDA")


def test_each_kind_of_device_has_its_own_settings():
    arithmetic, npu = device_settings("NPU", "float32", 2)
    assert (arithmetic, set(npu)) == ("float16", {"PERFORMANCE_HINT", "CACHE_DIR"})
    for precision, hint in ("float32", "f32"), ("float16", "f16"):
        arithmetic, gpu = device_settings("GPU", precision, 2)
        assert (arithmetic, gpu["INFERENCE_PRECISION_HINT"], gpu["CACHE_DIR"]) == (
            precision,
            hint,
            npu["CACHE_DIR"],
        )
        assert device_settings("CPU", precision, 2)[1]["INFERENCE_PRECISION_HINT"] == "f32"


def test_devices_lists_every_backend():
    rows = [line.split()[:2] for line in cli("devices").stdout.splitlines()]
    assert all(["CPU", backend] in rows for backend in BACKENDS)


def check_half_weights(description):
    events = random_events(500)
    with tempfile.TemporaryDirectory() as folder:
        half, full = export(description, Path(folder), precision="fp16"), export(description, Path(folder))
        expected = fd.load(half).predict(events)
        assert_same(fd.load(half, "onnxruntime").predict(events), expected, atol=1e-5)
        assert 1e-5 < abs(expected.logits - fd.load(full).predict(events).logits).max() < 2e-2


@FAMILIES
def test_every_backend_runs_the_same_half_weights(description, tmp_path, events):
    check_half_weights(description)
    half = export(description, tmp_path, precision="fp16", format="openvino")
    assert_same(fd.load(half, "openvino").predict(events), fd.load(half).predict(events), atol=1e-5)
    summary = cli("run", half, save_events(tmp_path / "in.npz", events)).stdout
    assert "native, CPU, float32 with float16 weights" in summary


def test_native_keeps_half_weights_in_16_bits(tmp_path):
    half, full = (
        Backend(Bundle(export(DETECTOR, tmp_path, **options)), {}).weights["farsecnn.3"].recurrent.nbytes
        for options in ({"precision": "fp16"}, {})
    )
    assert half < 0.55 * full


def test_weights_too_large_for_half_precision_are_refused(tmp_path):
    trained = trained_at_random(CLASSIFIER)
    huge = Trained(trained.network, trained.tensors | {"classifier.bias": np.full(2, 1e5, np.float32)})
    with pytest.raises(ValueError, match=r"classifier has a bias of 1e\+05, which is too large for float16"):
        write_bundle(huge, tmp_path / "bundle", precision="fp16")


@FAMILIES
def test_half_arithmetic_is_named_and_passes_its_own_tolerance(description, tmp_path, events, monkeypatch):
    install(HalfPrecision, monkeypatch)
    bundle = export(description, tmp_path)
    report = json.loads(cli("verify", bundle, "--device", "SIM", "--json", "-").stdout)
    assert 1e-4 < max(layer["error"] for layer in report["layers"]) < report["tolerance"]
    summary = cli("run", bundle, save_events(tmp_path / "in.npz", events[:200]), "--device", "SIM").stdout
    assert "simulated, SIM, float16" in summary


def test_the_benchmarks_emulation_rounds_as_the_graphs_do_operation_by_operation(classifier):
    bundle = Bundle(classifier)
    for graph in bundle.network.graphs:
        results = []
        for runtime in HalfPrecision, QuickHalfPrecision:
            bound, generator = runtime(bundle, "SIM", 1).bind(graph, ()), np.random.default_rng(0)
            for name in graph.inputs:
                bound.buffers[name][:] = generator.standard_normal(bound.buffers[name].shape)
            bound.call(100)
            results.append(np.hstack([bound.buffers[name][:100] for name in graph.outputs]))
        assert np.mean(results[0] == results[1]) > 0.98
        np.testing.assert_allclose(*results, rtol=4e-3, atol=2e-3)


@pytest.mark.parametrize("kind", ["classifier", "detector"])
@pytest.mark.parametrize("backend", BACKENDS)
def test_verify_passes_on_the_cpu(kind, backend, request):
    report = json.loads(
        cli("verify", request.getfixturevalue(kind), "--backend", backend, "--json", "-").stdout
    )
    assert report["passed"]
    assert report["agreeing"] == report["predictions"] > 0


@pytest.mark.parametrize("stale_rows", [1, 1024])
def test_verify_catches_a_device_that_returns_stale_state(stale_rows, tmp_path, monkeypatch):
    class Stale(HalfPrecision):
        """With one of its static sizes, a step gives back the c that it was given."""

        def attach(self, compiled, graph, buffers):
            right = super().attach(compiled, graph, buffers)

            def call(rows):
                right(rows)
                if graph.name == "farsecnn.4.step" and rows == stale_rows:
                    buffers["c_next"][:] = buffers["c"]

            return call

    install(Stale, monkeypatch)
    lines = cli(
        "verify", export(CLASSIFIER, tmp_path, rows=[1, 1024]), "--device", "SIM", status=3
    ).stdout.splitlines()
    assert next(line.split()[0] for line in lines if "FAILED" in line) == "farsecnn.4"
    assert lines[-1].startswith("FAILED")


def test_a_device_that_fails_in_mid_stream_gives_one_line(classifier, events, tmp_path, monkeypatch):
    class Lost(Accelerator):
        def attach(self, compiled, graph, buffers):
            return lambda rows: compiled.run(None, {})

    install(Lost, monkeypatch)
    result = cli("run", classifier, save_events(tmp_path / "in.npz", events), "--device", "SIM", status=1)
    assert "SIM could not run farsecnn.0.project0" in result.stderr


@pytest.mark.parametrize(
    ("command", "word"), [(["verify"], "Passed"), (["eval", "--data", "shapes:2"], "mAP")]
)
def test_a_device_needs_no_torch_to_be_checked(command, word, tmp_path):
    fd.export("farse-shapes", tmp_path)
    program = "import sys; sys.modules['torch'] = None; from farse_deploy.cli import main; main()"
    result = subprocess.run(
        [sys.executable, "-c", program, *command, tmp_path], capture_output=True, text=True
    )
    assert word in result.stdout, result.stderr


def test_a_snapshot_moves_between_static_and_native(tmp_path, events):
    bundle = export(CLASSIFIER, tmp_path, rows=[32])
    static, native = fd.load(bundle, "onnxruntime").stream(), fd.load(bundle).stream()
    static.push(events[:700])
    static.save(tmp_path / "state")
    native.restore(tmp_path / "state")
    assert_same(streamed(native, [events[700:]]), streamed(static, [events[700:]]), atol=1e-5)
