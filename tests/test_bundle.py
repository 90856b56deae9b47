import hashlib
import json
import shutil

import numpy as np
import pytest

import farse_deploy as fd
from farse_runtime.backends import BACKENDS
from farse_runtime.bundle import Bundle, write_manifest
from support import ROOT, assert_same, streamed

STEP = "graphs/farsecnn.4.step.onnx"


@pytest.fixture
def bundle(classifier, tmp_path):
    return shutil.copytree(classifier, tmp_path / "bundle")


def edit_manifest(bundle, change):
    manifest = json.loads((bundle / "manifest.json").read_text())
    change(manifest)
    (bundle / "manifest.json").write_text(json.dumps(manifest))


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_changed_or_missing_graph_is_named(bundle, backend):
    content = bytearray((bundle / STEP).read_bytes())
    content[len(content) // 2] ^= 1
    (bundle / STEP).write_bytes(content)
    with pytest.raises(ValueError, match=f"{STEP} does not match its checksum"):
        fd.load(bundle, backend)
    (bundle / STEP).unlink()
    with pytest.raises(ValueError, match=f"{STEP} is missing"):
        fd.load(bundle, backend)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("content", ["another layer", "no graph"])
def test_graphs_of_the_wrong_size_are_refused_even_with_right_checksums(bundle, backend, content):
    network = Bundle(bundle).network
    other = (bundle / "graphs/farsecnn.0.step.onnx").read_bytes()
    (bundle / STEP).write_bytes(other if content == "another layer" else hashlib.sha512().digest())
    (bundle / "manifest.json").unlink()
    write_manifest(bundle, network, formats=("onnx",), precision="float32", random_weights=True)
    with pytest.raises(ValueError, match=f"is damaged: {STEP}"):
        fd.load(bundle, backend)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            lambda manifest: manifest.update(format_version=99, network=None),
            "format 99.*upgrade farse-deploy",
        ),
        (lambda manifest: manifest.pop("files"), "damaged: manifest.json: files"),
        (lambda manifest: manifest["network"].update(sensor="64x64"), "changed after the export"),
        (lambda manifest: manifest["network"].update(sensor="99999x9"), "between 1 and 4096"),
        (lambda manifest: manifest["network"].update(classes=["one"]), "changed after the export"),
        (lambda manifest: manifest["network"]["farsecnn_layers"][3].update(window_size=2), "changed after"),
    ],
)
def test_a_changed_manifest_is_refused(bundle, change, message):
    edit_manifest(bundle, change)
    with pytest.raises(ValueError, match=message):
        fd.load(bundle)


@pytest.mark.parametrize("content", ["", "{", "[]", "[" * 100_000], ids=["empty", "cut", "list", "deep"])
def test_a_manifest_that_is_no_manifest_is_refused(bundle, content):
    (bundle / "manifest.json").write_text(content)
    with pytest.raises(ValueError, match=r"damaged: manifest\.json"):
        fd.load(bundle)


def test_class_names_may_be_edited(bundle):
    edit_manifest(bundle, lambda manifest: manifest["network"].update(classes=["chat", "chien"]))
    assert fd.load(bundle).classes == ("chat", "chien")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"backend": "cuda"}, "native, onnxruntime"),
        ({"device": "TPU"}, "no device TPU here"),
        ({"threads": 0}, "from 1 to"),
        ({"path": "nowhere"}, "not a bundle"),
    ],
)
def test_load_refuses_what_it_cannot_do(classifier, options, message):
    with pytest.raises(ValueError, match=message):
        fd.load(**{"path": classifier} | options)


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("backend", BACKENDS)
def test_a_bundle_and_a_snapshot_of_each_format_still_open(backend, version):
    """These files are never written again: they stand for those that users keep."""
    folder = ROOT / "tests" / f"format-{version}"
    kept = np.load(folder / "continuation.npz")
    stream = fd.load(folder / "bundle", backend).stream()
    stream.restore(folder / "snapshot.npz")
    assert_same(streamed(stream, [kept["events"]]), folder / "continuation.npz", atol=1e-5)


def test_a_placement_of_the_first_format_still_opens():
    model = fd.load(ROOT / "tests/format-2/bundle", placement=ROOT / "tests/format-2/placement.yaml")
    assert model.backend == "onnxruntime + native"
