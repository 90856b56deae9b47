"""What `bench` reports, checked on a simulated clock. No test here depends on real speed."""

import json
from types import SimpleNamespace

import numpy as np
import psutil
import pytest

from farse_runtime.events.rules import new_events
from farse_runtime.measure import latency, paced
from farse_runtime.measure.feeds import make_feed
from support import cli, random_events, save_events, streamed


class SimulatedDevice:
    """A stream that takes `call_ns` a call and `event_ns` an event, on a clock that only it moves."""

    flops, work = 0, ()

    def __init__(self, monkeypatch, call_ns, event_ns):
        self.now, self.call_ns, self.event_ns = 0, call_ns, event_ns
        for module in latency, paced:
            monkeypatch.setattr(module, "time", SimpleNamespace(perf_counter_ns=self.read, sleep=self.sleep))

    def read(self):
        self.now += 100
        return self.now

    def sleep(self, seconds):
        self.now += round(seconds * 1e9)

    def push(self, events):
        self.now += self.call_ns + self.event_ns * len(events)

    def step(self, *event):
        self.push([event])

    def flush(self):
        pass

    def reset(self):
        self.now += 10**9  # must never be counted


def steady(count, gap_us):
    return new_events(np.arange(count) * gap_us, 0, 0, 1)


def test_percentiles_are_latencies_that_occurred():
    assert latency.Latency.of(np.arange(1, 1001) * 1000) == latency.Latency(
        1000, 500.5, 500, 900, 990, pytest.approx(999, abs=1), 1000
    )


def test_calls_are_timed_without_the_resets_between_passes(monkeypatch):
    timing = latency.time_calls(
        SimulatedDevice(monkeypatch, 5000, 1000), make_feed("100", steady(1000, 1)), 0.01
    )
    assert timing.latency_us.p50 == pytest.approx(105.1)
    assert timing.latency_us.max < 106
    assert timing.events == 100 * timing.latency_us.count > 1000


def test_paced_latency_is_the_service_time_when_the_device_keeps_up(monkeypatch):
    replay = paced.replay(SimulatedDevice(monkeypatch, 0, 4000), steady(500, 10), 1.0)
    assert replay.keeps_up
    assert replay.latency_us.p99 == pytest.approx(4, abs=0.5)
    assert replay.events_per_second == pytest.approx(100_000, rel=0.01)


def test_a_backlog_counts_as_latency(monkeypatch):
    replay = paced.replay(SimulatedDevice(monkeypatch, 0, 4000), steady(5000, 10), 1.0, rate=500_000)
    assert not replay.keeps_up
    assert replay.final_backlog_us == pytest.approx(5000 * (4 - 2), rel=0.01)


def test_the_search_finds_the_rate_at_which_the_deadline_binds(monkeypatch):
    """A packet takes s = 100 + 2·s·rate µs, and an event waits for up to two of them: 500 µs at 0.3 a µs."""
    device = SimulatedDevice(monkeypatch, 100_000, 2000)
    best = paced.highest_rate(device, steady(20_000, 1), 500, ceiling=600_000, seconds=0.05)
    assert best.events_per_second == pytest.approx(300_000, rel=0.05)
    assert paced.highest_rate(device, steady(300, 1), 50, ceiling=600_000, seconds=0.001) is None


@pytest.mark.parametrize(
    ("name", "sizes"),
    [("step", [1] * 5), ("2", [2, 2, 1]), ("1.2 MS", [3, 2]), ("sample", [5]), ("sample:1000us", [2, 2, 1])],
)
def test_packet_sizes(name, sizes):
    assert make_feed(name, steady(5, 500)).sizes == sizes


def test_the_command_reports_every_setup(classifier, model, tmp_path):
    events = random_events(600)
    result = cli(
        *(
            "bench",
            classifier,
            save_events(tmp_path / "a.npz", events),
            "--seconds",
            0.05,
            "--json",
            tmp_path / "b.json",
        ),
        *("--backend", "native", "--backend", "onnxruntime", "--threads", 1, "--threads", 2),
        *("--packet", "sample", "--packet", 300, "--paced", "--deadline-us", 1e6),
    )
    assert all(
        part in result.stdout
        for part in ("share of peak", "p99.9", "keeps up", "routing", "Timer", "CPU float32")
    )
    report = json.loads((tmp_path / "b.json").read_text())
    assert [(setup["backend"], setup["threads"]) for setup in report["setups"]] == [
        ("native", 1),
        ("native", 2),
        ("onnxruntime", 1),
        ("onnxruntime", 2),
    ]
    assert report["machine"]["versions"]["numpy"] == np.__version__
    stream = model.stream()
    streamed(stream, [events])
    for setup in report["setups"]:
        case = setup["cases"][0]
        assert case["mflop_per_event"] == pytest.approx(stream.flops / 600 / 1e6)
        assert case["share_of_peak"] == pytest.approx(case["gflops"] / case["peak_gflops"])
        assert [layer["steps"] for layer in case["layers"]] == [layer.steps for layer in stream.layers]


@pytest.mark.parametrize(
    ("limit", "status"), [(["--max-p99-us", 1e-3], 3), (["--max-p99-us", 1e9], 0), (["--min-rate", 1e12], 3)]
)
def test_a_limit_sets_the_exit_status(classifier, limit, status):
    result = cli(
        "bench",
        classifier,
        "--events",
        500,
        "--seconds",
        0.01,
        "--packet",
        "step",
        "--json",
        "-",
        *limit,
        status=status,
    )
    assert len(json.loads(result.stdout)["failures"]) == result.stderr.count("Limit missed") == (status > 0)


@pytest.mark.skipif(not hasattr(psutil.Process, "cpu_affinity"), reason="this system cannot pin")
def test_pinning(classifier):
    process = psutil.Process()
    allowed = process.cpu_affinity()
    assert "cannot pin" in cli("bench", classifier, "--events", 500, "--pin", 9999, status=1).stderr
    try:
        cli("bench", classifier, "--events", 500, "--seconds", 0.01, "--packet", 100, "--pin", allowed[-1])
        assert process.cpu_affinity() == allowed[-1:]
    finally:
        process.cpu_affinity(allowed)
