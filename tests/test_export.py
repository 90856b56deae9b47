import os
import sys

import numpy as np
import pytest
import torch
import yaml

import farse_deploy as fd
from farse_export import onnx_graphs, writer
from farse_runtime.farsecnn import executor
from farse_runtime.farsecnn.records import CONV
from support import (
    CLASSIFIER,
    DETECTOR,
    assert_same,
    cli,
    conv,
    described,
    dropout,
    export_random,
    trained_at_random,
)


def save_checkpoint(folder, description=CLASSIFIER, changes=None, **beside):
    """A checkpoint and YAML in the authors' format."""
    tensors = trained_at_random(description).tensors | {
        "farsecnn.0.rf_outcoord": np.array([[0, 0], [31, 23]])
    }
    state = {
        name: torch.from_numpy(value)
        for name, value in (tensors | (changes or {})).items()
        if value is not None
    }
    torch.save({"state_dict": state, **beside}, folder / "model.ckpt")
    (folder / "net.yaml").write_text(
        yaml.safe_dump({key: description[key] for key in ("feature_mode", "farsecnn_layers")})
    )
    return {"model": folder / "model.ckpt", "config": folder / "net.yaml", "path": folder / "bundle"}


def test_a_checkpoint_supplies_what_its_yaml_leaves_out(tmp_path):
    network = fd.export(**save_checkpoint(tmp_path, DETECTOR, {"cell_size": np.zeros(2)})).network
    assert (network.sensor, network.box_grid, network.classes) == ((32, 24), (4, 3), ("0", "1"))
    assert network.dropout_rule == "whole-sample"


def test_a_checkpoint_in_the_authors_format_needs_its_yaml(tmp_path):
    with pytest.raises(ValueError, match="--config"):
        fd.export(**save_checkpoint(tmp_path) | {"config": None})


def test_the_sensor_can_change_where_the_weights_keep_their_shapes(tmp_path):
    assert fd.export(**save_checkpoint(tmp_path), sensor="64x50").network.sensor == (64, 50)
    with pytest.raises(ValueError, match="does not fit its YAML on a 2x2 sensor"):
        fd.export(**save_checkpoint(tmp_path), sensor="2x2")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (
            {"farsecnn.4.conv_weights": np.zeros((9, 7))},
            r"farsecnn.4.conv_weights has shape \[9, 7\].*\[9, 200\]",
        ),
        (
            {"farsecnn.1.proj_layer.bias": None},
            r"farsecnn.1.proj_layer.bias of shape \[10\], but it is missing",
        ),
        ({"farsecnn.9.conv_weights": np.zeros(3)}, "farsecnn.9.conv_weights.*belongs to no layer"),
        ({"classifier.bias": np.array([0, np.nan])}, "classifier.bias holds NaN"),
        ({"farsecnn.0.rf_outcoord": None}, "--sensor"),
    ],
)
def test_a_checkpoint_that_does_not_fit_is_refused(tmp_path, changes, message):
    with pytest.raises(ValueError, match=message):
        fd.export(**save_checkpoint(tmp_path, changes=changes))
    assert not (tmp_path / "bundle").exists()


def test_a_checkpoint_cannot_run_code(tmp_path):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    with pytest.raises(ValueError, match=r"mkdir.*could run code"):
        fd.export(**save_checkpoint(tmp_path, callback=MakesFolder()))
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("kept", [0, 10, 2000])
def test_a_cut_checkpoint_is_named_as_such(tmp_path, kept):
    files = save_checkpoint(tmp_path)
    files["model"].write_bytes(files["model"].read_bytes()[:kept])
    with pytest.raises(ValueError, match="cut short"):
        fd.export(**files)


def test_without_torch_the_error_names_the_extra(tmp_path, monkeypatch):
    files = save_checkpoint(tmp_path)
    monkeypatch.setitem(sys.modules, "torch", None)
    for name in "farse_training", "farse_training.checkpoint":
        monkeypatch.delitem(sys.modules, name, raising=False)
    with pytest.raises(ValueError, match=r"pip install .*\[train\]"):
        fd.export(**files)


def test_two_swapped_taps_in_the_router_fail_the_export(tmp_path, monkeypatch):
    direct = executor.direct

    def broken_route(op, start):
        stop = direct(executor.route)(op, start)
        if op.kind == CONV and len(op.plan.link_count) == 9:
            for links in op.plan.link_count, op.plan.link_input, op.plan.link_step:
                links[[1, 3]] = links[[3, 1]]
        return stop

    monkeypatch.setattr(
        executor, "direct", lambda kernel: broken_route if kernel is executor.route else direct(kernel)
    )
    with pytest.raises(
        ValueError, match=r"nothing was written: on onnxruntime, farsecnn.1.branch_1.0 differs"
    ):
        export_random(CLASSIFIER, tmp_path)
    assert not list(tmp_path.iterdir())


def test_the_check_covers_the_openvino_files(tmp_path, monkeypatch):
    import openvino

    save = openvino.save_model
    monkeypatch.setattr(openvino, "save_model", lambda model, path, compress_to_fp16: save(model, path, True))
    with pytest.raises(ValueError, match="on openvino"):
        writer.write_bundle(trained_at_random(CLASSIFIER), tmp_path / "bundle", "openvino")


def test_a_failed_export_leaves_the_earlier_bundle(tmp_path, monkeypatch, events):
    before = fd.load(export_random(CLASSIFIER, tmp_path)).predict(events)
    monkeypatch.setattr(onnx_graphs, "_NEGLIGIBLE", 0.01)
    with pytest.raises(ValueError, match="export check failed"):
        export_random(CLASSIFIER, tmp_path, seed=1)
    assert_same(fd.load(tmp_path / "bundle").predict(events), before)
    assert [path.name for path in tmp_path.iterdir()] == ["bundle"]


def test_the_probe_reaches_past_heavy_dropout_and_meets_every_tap(tmp_path):
    layers = [conv(1, 4), dropout(1000), dropout(1000), conv("8x6", 4, stride="8x6")]
    probe = np.load(export_random(described(layers, dropout_rule="last"), tmp_path) / "probe.npz")
    assert len(probe["classifier.txy"]) > 100
    assert len({(x % 8, y % 6) for _, x, y in probe["farsecnn.2.txy"].tolist()}) == 48


def test_an_export_replaces_a_bundle_but_no_other_files(tmp_path):
    export_random(CLASSIFIER, tmp_path)
    bundle = export_random(DETECTOR, tmp_path)
    assert fd.load(bundle).network.box_grid == (4, 3)
    (bundle / "notes.txt").write_text("mine")
    with pytest.raises(ValueError, match=r"notes\.txt"):
        export_random(CLASSIFIER, tmp_path)
    assert (bundle / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["farse-a"], "--random-weights"),
        (["farse-z"], "farse-a, farse-b"),
        ([__file__], "not a PyTorch checkpoint"),
        (["farse-a", "--random-weights", "--sensor", "12"], "WIDTHxHEIGHT"),
    ],
)
def test_the_command_says_what_is_missing(tmp_path, arguments, message):
    assert message in cli("export", *arguments, "-o", tmp_path / "bundle", status=1).stderr
