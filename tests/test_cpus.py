"""The kernels are right for other CPUs' vector widths and tiles, and bounds checks reach them."""

import os
import platform
import subprocess
import sys

import pytest

from farse_runtime.compiled.host import LANES, choose_shape
from support import ROOT

pytestmark = pytest.mark.slow

CHECK = """
from farse_runtime.compiled import host
{setup}
from support import branch, conv, described, dropout, pool, slide
from test_devices import check_half_weights
from test_properties import check_against_reference
from test_slide_reference import check_against_slide_reference
layers = [conv(1, 5), branch([conv(3, 33)], [conv(2, 16)], "cat"), pool(2, "Avg"), dropout(2)]
layers.append(conv(3, 19, stride=2))
for backend in "native", "onnxruntime":
    check_against_reference(described(layers), 0, 0.6, [50, 51], backend)
check_half_weights(described(layers))
check_against_slide_reference(slide(readout=2))
print(host.LANES, host.TILE_ROWS)
"""


def python(program, tmp_path, **variables):
    environment = (
        os.environ | {"PYTHONPATH": str(ROOT / "tests"), "NUMBA_CACHE_DIR": str(tmp_path)} | variables
    )
    return subprocess.run([sys.executable, "-c", program], env=environment, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("features", "machine", "shape"),
    [
        ("+avx,+avx2,+fma,+avx512f", "x86_64", (16, 6)),
        ("+avx,+avx2,+fma,-avx512f", "AMD64", (8, 3)),
        ("+neon", "aarch64", (4, 5)),
        ("", "x86_64", (4, 2)),
    ],
)
def test_the_shape_follows_the_features(features, machine, shape):
    assert choose_shape(features, machine) == shape


def test_a_generic_cpu(tmp_path):
    result = python(CHECK.format(setup=""), tmp_path, NUMBA_CPU_NAME="generic")
    assert result.stdout.startswith("4 "), result.stderr
    assert result.stderr.count("Compiling kernels") == 1


@pytest.mark.skipif(platform.machine() != "x86_64" or LANES < 8, reason="needs a CPU that can run AVX2")
def test_avx2(tmp_path):
    result = python(
        CHECK.format(setup=""), tmp_path, NUMBA_CPU_NAME="haswell", NUMBA_CPU_FEATURES="+avx,+avx2,+fma"
    )
    assert result.stdout == "8 3\n", result.stderr


@pytest.mark.parametrize(("lanes", "rows"), [(16, 6), (4, 5)], ids=["avx512", "neon"])
def test_the_shapes_of_other_cpus_on_this_one(tmp_path, lanes, rows):
    """LLVM builds any vector width from the registers that it has."""
    setup = f"host.LANES, host.TILE_ROWS, host.PANEL = {lanes}, {rows}, {4 * lanes}"
    result = python(CHECK.format(setup=setup), tmp_path)
    assert result.stdout == f"{lanes} {rows}\n", result.stderr


def test_bounds_checks_cover_vectors_and_records(tmp_path):
    program = """
import numba, numpy as np, pytest
from farse_runtime.compiled.host import LANES
from farse_runtime.compiled.simd import load, store
from farse_runtime.farsecnn.records import Batch

@numba.njit
def touch(batch, row, column):
    store(batch.features, 0, 0, load(batch.features, 0, column))
    batch.t[row] = 1

batch = Batch(t=np.zeros(2, np.int64), features=np.zeros((2, LANES), np.float32))
touch(batch, 1, 0)
for row, column in (2, 0), (0, 1):
    with pytest.raises(IndexError):
        touch(batch, row, column)
"""
    result = python(program, tmp_path, NUMBA_BOUNDSCHECK="1")
    assert result.returncode == 0, result.stderr
