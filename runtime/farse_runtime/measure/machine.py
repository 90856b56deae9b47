"""The machine that a figure was measured on, and its arithmetic peak."""

import os
import platform
import re
import statistics
import time
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import psutil
from llvmlite.binding import get_host_cpu_name
from numba import config

from farse_runtime.backends.onnxruntime import open_session
from farse_runtime.compiled.host import LANES

_LIBRARIES = "farse-deploy", "numpy", "numba", "llvmlite", "onnx", "onnxruntime", "openvino"
_SIDE, _REPEATS = 1024, 9


def describe_machine() -> dict[str, Any]:
    cpuinfo = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    return {
        "cpu": named[1] if named else platform.processor() or platform.machine(),
        "compiled_for": config.CPU_NAME or get_host_cpu_name(),
        "vector_bits": 32 * LANES,
        "logical_cpus": os.cpu_count(),
        "system": platform.platform(),
        "versions": {"python": platform.python_version(), **{name: _version(name) for name in _LIBRARIES}},
    }


def _version(name: str) -> str | None:
    try:
        return version(name)
    except PackageNotFoundError:
        return None


def pin(cpus: tuple[int, ...]) -> None:
    """Keep this thread, and those that it starts, on the given CPUs."""
    process = psutil.Process()
    if not hasattr(process, "cpu_affinity"):
        raise ValueError(f"{platform.system()} cannot pin a process to a CPU")
    if not set(cpus) <= set(allowed := process.cpu_affinity()):
        raise ValueError(f"cannot pin to {list(cpus)}: this process may use the CPUs {allowed}")
    process.cpu_affinity(list(cpus))


def resident_mb() -> float:
    return psutil.Process().memory_info().rss / 1e6


def timer_cost_ns() -> float:
    """What a timing loop adds to each call: one reading of the clock, and keeping it."""
    readings: list[int] = []
    clock, keep = time.perf_counter_ns, readings.append
    for _ in range(20_000):
        keep(clock())
    return float(np.median(np.diff(readings)))


class Peak:
    """A 1024³ float32 MatMul in ONNX Runtime on one thread. Constant weights are the faster way."""

    def __init__(self) -> None:
        self._matrix = np.random.default_rng(0).standard_normal((_SIDE, _SIDE), np.float32)
        a, c = (
            onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [_SIDE, _SIDE]) for name in "ac"
        )
        product = onnx.helper.make_node("MatMul", ["a", "b"], ["c"])
        graph = onnx.helper.make_graph(
            [product], "peak", [a], [c], [onnx.numpy_helper.from_array(self._matrix, "b")]
        )
        model = onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", 17)], ir_version=8)
        self._session = open_session(model.SerializeToString(), threads=1)

    def flops_per_second(self) -> float:
        """From the median of a few products."""
        seconds = []
        for _ in range(_REPEATS):
            start = time.perf_counter()
            self._session.run(None, {"a": self._matrix})
            seconds.append(time.perf_counter() - start)
        return 2 * _SIDE**3 / statistics.median(seconds)
