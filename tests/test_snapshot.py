import subprocess
import sys

import numpy as np
import pytest

import farse_deploy as fd
from farse_runtime.backends import BACKENDS
from support import CLASSIFIER, assert_same, export_random, joined, streamed


@pytest.fixture
def saved(model, events, tmp_path):
    """A snapshot taken inside a timestamp, and the events that follow it."""
    cut = 1000 + int(np.flatnonzero(np.diff(events["t"][999:]) == 0)[0])
    stream = model.stream()
    stream.push(events[:cut])
    stream.save(tmp_path / "state")
    return tmp_path / "state", events[cut:], streamed(stream, [events[cut:]])


@pytest.mark.parametrize("backend", BACKENDS)
def test_any_backend_goes_on_from_a_snapshot(classifier, saved, backend, events):
    path, rest, expected = saved
    stream = fd.load(classifier, backend).stream()
    stream.push(events[:300])
    stream.restore(path)
    assert_same(streamed(stream, [rest]), expected, atol=0 if backend == "native" else 1e-5)
    assert stream.events == len(events)


def test_another_process_goes_on_from_a_snapshot(classifier, saved, tmp_path):
    path, rest, expected = saved
    np.save(tmp_path / "rest.npy", rest)
    program = f"""
import numpy as np, farse_deploy as fd
stream = fd.load({str(classifier)!r}).stream()
stream.restore({str(path)!r})
a, b = stream.push(np.load("rest.npy")), stream.flush()
np.savez("out.npz", t=np.concatenate([a.t, b.t]), logits=np.concatenate([a.logits, b.logits]))
"""
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)
    assert_same(tmp_path / "out.npz", expected)


@pytest.mark.parametrize("other", [{"seed": 1}, {"description": CLASSIFIER | {"dropout_rule": "last"}}])
def test_a_snapshot_of_another_model_is_refused(saved, tmp_path, other):
    stream = fd.load(export_random(folder=tmp_path, **{"description": CLASSIFIER} | other)).stream()
    with pytest.raises(ValueError, match="another model"):
        stream.restore(saved[0])


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("snapshot_version", lambda old: old + 1, "upgrade farse-deploy"),
        ("farsecnn.4.cells", lambda old: old + 1000, "farsecnn.4.cells has values"),
        ("farsecnn.4.cells", np.zeros_like, "repeats a cell"),
        ("farsecnn.4.values", lambda old: old[:, :, 1:], "should be float32"),
        ("farsecnn.4.values", lambda old: old * np.nan, "has values"),
        ("farsecnn.3.values", lambda old: old + 3, "between 0 and 2"),
        ("input.values", lambda old: old[1:], "should be int64"),
        ("held", lambda old: old + np.array([[0], [99], [0], [0]]), "held has values"),
        ("newest", lambda old: np.array("soon"), "should be int64"),
    ],
)
def test_a_damaged_snapshot_is_refused_and_changes_nothing(
    model, events, saved, tmp_path, name, change, message
):
    arrays = dict(np.load(saved[0]))
    np.savez(tmp_path / "bad.npz", **arrays | {name: change(arrays[name])})
    stream = model.stream()
    first = stream.push(events[:500])
    with pytest.raises(ValueError, match=message):
        stream.restore(tmp_path / "bad.npz")
    assert_same(joined([first, stream.push(events[500:]), stream.flush()]), model.predict(events))


@pytest.mark.parametrize("kept", [0, 100, -100])
def test_a_cut_snapshot_is_refused(model, saved, kept):
    saved[0].write_bytes(saved[0].read_bytes()[:kept])
    with pytest.raises(ValueError, match="cut short"):
        model.stream().restore(saved[0])
