"""Small networks, random streams and helpers that many tests share."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from farse_deploy.cli import main
from farse_export.weights import random_weights
from farse_export.writer import write_bundle
from farse_runtime.events.rules import new_events
from farse_runtime.network.families import build_network, parse_description

ROOT = Path(__file__).parents[1]
SHARED = ROOT.parent / "shared"
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="../shared is absent")
COMMAND = [sys.executable, "-m", "farse_deploy"]
SENSOR = 32, 24


def conv(kernel, width, stride=None):
    if stride is None:
        return {"name": "SubmanifoldFARSEConv", "kernel_size": kernel, "hidden_size": width}
    return {"name": "FARSEConv", "kernel_size": kernel, "hidden_size": width, "stride": stride}


def pool(kernel, kind="Max"):
    return {"name": f"Sparse{kind}Pool", "kernel_size": kernel}


def dropout(window):
    return {"name": "TemporalDropout", "window_size": window}


def branch(one, two=None, merge="add"):
    return {"name": "BranchBlock", "merge_func": merge, "branch_1": one, "branch_2": two}


def described(layers, **fields):
    return {
        "feature_mode": "dp",
        "sensor": SENSOR,
        "classes": ["cat", "dog"],
        "farsecnn_layers": layers,
    } | fields


CLASSIFIER = described(
    [conv(1, 6), branch([conv(3, 10)]), pool(4), dropout(3), conv(3, 20), conv(2, 9, stride=2)]
)
DETECTOR = described([conv(3, 8), pool(8), dropout(4), conv(4, 16, stride=4)], task="detection")


def trained_at_random(description, seed=0):
    return random_weights(build_network(parse_description(description)), seed)


def export_random(description, folder, seed=0):
    return write_bundle(trained_at_random(description, seed), folder / "bundle").path


def random_events(count, sensor=SENSOR, seed=0, shared=0.3):
    """About the share `shared` of the events have the timestamp of the one before."""
    generator = np.random.default_rng(seed)
    t = 1000 + np.cumsum(generator.integers(1, 200, count) * (generator.random(count) >= shared))
    x, y = generator.integers(0, sensor, (count, 2)).T
    return new_events(t, x, y, generator.integers(0, 2, count))


def streamed(stream, packets):
    """The timestamps and logits of some packets and a flush."""
    return joined([*map(stream.push, packets), stream.flush()])


def joined(outputs):
    return np.concatenate([out.t for out in outputs]), np.concatenate([out.logits for out in outputs])


def assert_same(actual, expected, atol=0.0):
    """Each side is an output, a loaded .npz, or a pair of timestamps and logits."""
    (t, logits), (expected_t, expected_logits) = map(_pair, (actual, expected))
    np.testing.assert_array_equal(t, expected_t)
    np.testing.assert_allclose(logits, expected_logits, rtol=0, atol=atol)


def _pair(results):
    if isinstance(results, Path):
        with np.load(results) as arrays:
            return arrays["t"], arrays["logits"]
    return results if isinstance(results, tuple) else (results.t, results.logits)


def save_events(path, events, **more):
    np.savez(path, **{name: events[name] for name in "txyp"}, **more)
    return path


def cli(*arguments, status=0):
    """Runs the command in this process. A traceback fails the test."""
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def cli_process(*arguments, **options):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen([*COMMAND, *map(str, arguments)], **(pipes | options))


def slide(**fields):
    """A small SlideGCN. With `random_events`, its window holds some 40 nodes of several edges each."""
    return {
        "family": "slidegcn",
        "features": "evs",
        "sensor": SENSOR,
        "classes": ["cat", "dog"],
        "us_per_pixel": 600,
        "window_ms": 3,
        "tick_us": 500,
        "channels": [7, 33, 20],
        "voxels": [3, 8, 12],
        "head_size": 9,
        "stability_size": 5,
    } | fields


def uneven_events(count, sensor, seed, shared):
    """With gaps longer than the window, and stretches in one corner, which empty the voxels elsewhere."""
    events, generator = random_events(count, sensor, seed, shared), np.random.default_rng(seed)
    events["t"] += np.cumsum(generator.random(count) < 0.015) * 5000 - 4000
    cornered = np.arange(count) // 50 % 2 == 1
    events["x"][cornered] %= 3
    events["y"][cornered] %= 3
    return events
