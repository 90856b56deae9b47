"""The documented bundle is enough to run a network with ONNX Runtime and NumPy alone."""

import subprocess
import sys

import numpy as np
import pytest

import farse_deploy as fd
from support import (
    CLASSIFIER,
    ROOT,
    assert_same,
    branch,
    conv,
    described,
    dropout,
    export_random,
    pool,
    random_events,
    save_events,
)

ODD = described(
    [conv("3x2", 5, stride="2x3"), branch([conv(2, 4)], [conv(3, 3)], "cat"), pool(3, "Avg"), dropout(2)],
    dropout_rule="last",
)
ALONE = """
import runpy, sys
sys.modules["farse_runtime"] = None
runpy.run_path(sys.argv.pop(1), run_name="__main__")
"""


@pytest.mark.parametrize("description", [CLASSIFIER, ODD], ids=["classifier", "odd"])
def test_the_example_gives_the_runtimes_answers(description, tmp_path):
    bundle, events = export_random(description, tmp_path), random_events(300)
    arguments = ROOT / "examples/onnxruntime_only.py", bundle, save_events(tmp_path / "in.npz", events)
    result = subprocess.run([sys.executable, "-c", ALONE, *arguments], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    rows = np.loadtxt(result.stdout.splitlines())
    assert_same((rows[:, 0], rows[:, 1:]), fd.load(bundle).predict(events), atol=1e-5)
