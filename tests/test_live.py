import json
import sys
import threading
from types import SimpleNamespace

import numpy as np
import pytest

import encoders
import farse_deploy as fd
from farse_runtime.events import live
from farse_runtime.events.rules import concatenate, new_events
from support import SENSOR, assert_same, cli, cli_process, random_events


@pytest.mark.parametrize("encode", [encoders.csv, encoders.evt2, encoders.evt3])
def test_a_pipe_is_answered_as_data_arrives(classifier, encode):
    events = new_events([100, 200, 300], [1, 15, 30], [1, 12, 22], 1)
    with cli_process("run", classifier, "-") as process:
        sent = 0
        for count in 1, 2, 3:
            content = encode(events[:count], SENSOR)
            process.stdin.write(content[sent:])
            process.stdin.flush()
            sent = len(content)
            assert json.loads(process.stdout.readline())["t"] == 100 * count
        process.stdin.close()
        assert (process.wait(60), process.stdout.read()) == (0, b"")
        assert b"3 over" in process.stderr.read()


def test_a_fast_pipe_waits_for_the_model_and_loses_nothing(classifier, model, tmp_path):
    events = random_events(2 * live.QUEUE_EVENTS, shared=0)
    process = cli_process("run", classifier, "-", "-o", tmp_path / "out.npz")
    summary, _ = process.communicate(encoders.evt2(events, SENSOR), timeout=300)
    assert b"dropped" not in summary
    assert_same(tmp_path / "out.npz", model.predict(events))


class StandInCamera:
    """Acts as a device of neuromorphic-drivers 0.18 that was opened with `iterator_timeout`."""

    DTYPE = np.dtype([("t", "<u8"), ("x", "<u2"), ("y", "<u2"), ("on", "?")])

    def __init__(self, monkeypatch, chunks, overflows=None, failure=None):
        self.chunks, self.overflows, self.failure = chunks, overflows, failure
        self.closed = threading.Event()
        monkeypatch.setitem(
            sys.modules, "neuromorphic_drivers", SimpleNamespace(open=lambda iterator_timeout: self)
        )

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.closed.set()

    def properties(self):
        return SimpleNamespace(width=32, height=24)

    def __iter__(self):
        yield SimpleNamespace(ring=None), None
        yield None, SimpleNamespace(polarity_events=None, polarity_events_overflow_indices=self.overflows)
        for chunk in self.chunks:
            yield (
                None,
                SimpleNamespace(
                    polarity_events=chunk.astype(self.DTYPE), polarity_events_overflow_indices=None
                ),
            )
        if self.failure:
            raise RuntimeError(self.failure)


def test_a_camera_runs_through_the_model(classifier, model, tmp_path, monkeypatch):
    events = random_events(2000, shared=0)
    camera = StandInCamera(monkeypatch, np.split(events, 4), overflows=np.array([0]))
    result = cli("run", classifier, "camera", "-o", tmp_path / "out.npz")
    assert_same(tmp_path / "out.npz", model.predict(events))
    assert "driver has lost data" in result.stderr
    assert camera.closed.is_set()


def test_an_unplugged_camera_is_an_error_that_keeps_the_results(classifier, events, tmp_path, monkeypatch):
    StandInCamera(monkeypatch, [events], failure="USB device disconnected")
    assert (
        "the camera stopped: USB"
        in cli("run", classifier, "camera", "-o", tmp_path / "out.csv", status=1).stderr
    )
    assert len((tmp_path / "out.incomplete.csv").read_text().splitlines()) > 100


def test_a_camera_that_outruns_the_model_loses_its_oldest_events_and_counts_them(monkeypatch):
    events = random_events(4 * live.QUEUE_EVENTS)
    camera = StandInCamera(monkeypatch, np.array_split(events, 300))
    recording = fd.read_events("camera")
    first = next(recording)
    assert camera.closed.wait(60)
    rest = recording.read()
    assert len(rest) <= live.QUEUE_EVENTS + len(events) // 300
    assert len(first) + len(rest) + recording.dropped == len(events)
    np.testing.assert_array_equal(rest, events[-len(rest) :])


def test_closing_the_reader_closes_the_camera(monkeypatch):
    camera = StandInCamera(monkeypatch, (concatenate([]) for _ in iter(int, 1)))
    with fd.read_events("camera") as recording:
        assert len(next(recording)) == 0
    assert camera.closed.wait(60)


def test_without_the_drivers_the_error_names_the_extra(classifier, monkeypatch):
    monkeypatch.setitem(sys.modules, "neuromorphic_drivers", None)
    assert '"farse-deploy[camera]"' in cli("run", classifier, "camera", status=1).stderr
