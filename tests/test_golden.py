"""The authors' checkpoints give the authors' logits."""

import numpy as np
import pytest

import farse_deploy as fd
from farse_runtime.backends import BACKENDS
from support import SHARED, assert_same, cli, needs_shared, streamed

pytestmark = needs_shared
CASES = "detector", "ncars-small", "odd-shapes", "recognizer"


def export(case, path, **options):
    folder = SHARED / "golden" / case
    fd.export(folder / "model.ckpt", path, config=folder / "config.yaml", **options)
    return fd.read_events(folder / "events.npz").read(), np.load(folder / "expected.npz")


@pytest.mark.parametrize("rule", ["first", "last", "whole-sample"])
@pytest.mark.parametrize("case", CASES)
def test_every_backend_gives_the_authors_logits(case, rule, tmp_path):
    events, expected = export(
        case, tmp_path, dropout_rule=rule, format="openvino" if rule == "last" else "onnx"
    )
    for backend in BACKENDS:
        model = fd.load(tmp_path, backend)
        key = rule.replace("-", "_")
        assert_same(model.predict(events), (expected[f"t_{key}"], expected[f"logits_{key}"]), atol=1e-4)
        key = "last" if rule == "last" else "first"
        results = streamed(model.stream(), np.array_split(events, 7))
        assert_same(results, (expected[f"t_{key}"], expected[f"logits_{key}"]), atol=1e-4)


@pytest.mark.parametrize("case", CASES)
def test_static_graphs_give_the_authors_logits(case, tmp_path):
    events, expected = export(case, tmp_path, rows=[4, 64])
    results = streamed(fd.load(tmp_path, "openvino").stream(), np.array_split(events, 3))
    assert_same(results, (expected["t_first"], expected["logits_first"]), atol=1e-4)


@pytest.mark.parametrize("case", CASES)
def test_each_layer_passes_on_as_many_events_as_the_authors(case, tmp_path):
    events, expected = export(case, tmp_path)
    stream = fd.load(tmp_path).stream()
    streamed(stream, [events])
    top_level = [layer for layer in stream.layers[1:-1] if layer.name.count(".") <= 1]
    assert [layer.events_out for layer in top_level] == expected["layer_events"].tolist()


def test_the_commands_classify_a_car(tmp_path):
    folder = SHARED / "golden" / "ncars-small"
    bundle, recording = tmp_path / "cars", SHARED / "formats" / "tonic_ncars.dat"
    exported = cli(
        "export",
        folder / "model.ckpt",
        "--config",
        folder / "config.yaml",
        "--classes",
        "background,cars",
        "-o",
        bundle,
    )
    assert "Largest error" in exported.stdout
    assert "looks ahead" in exported.stdout
    assert "rule first" in cli("run", bundle, recording).stdout
    whole = cli("run", bundle, recording, "--window-ms", 100, "-o", tmp_path / "out.npz")
    assert "Prediction cars" in whole.stdout
    assert "rule whole-sample" in whole.stdout
    expected = np.load(folder / "expected.npz")
    assert_same(
        tmp_path / "out.npz", (expected["t_whole_sample"], expected["logits_whole_sample"]), atol=1e-4
    )


@pytest.mark.parametrize(
    ("name", "stream", "mflop"), [("farse-yolo", "304x240", 0.157), ("farse-a", "128x128", 1.98)]
)
def test_the_papers_networks_count_the_known_flops(name, stream, mflop, tmp_path):
    fd.export(name, tmp_path, random_weights=True)
    running = fd.load(tmp_path).stream()
    streamed(running, fd.read_events(SHARED / "streams" / f"atis-{stream}.npz"))
    assert running.flops / running.events / 1e6 == pytest.approx(mflop, rel=0.004)
