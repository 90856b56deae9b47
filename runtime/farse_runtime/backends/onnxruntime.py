"""A session of ONNX Runtime for each graph, on the CPU or on CUDA."""

import sys
from contextlib import redirect_stdout
from functools import cache
from typing import Any

import numpy as np
import onnxruntime

from farse_runtime.backends.devices import missing_device
from farse_runtime.backends.runtime import Call, Runtime
from farse_runtime.bundle import Bundle
from farse_runtime.compiled.arrays import Matrix
from farse_runtime.graphs import ANY_ROWS, Graph

_CUDA = "CUDAExecutionProvider"


def open_session(model: bytes, threads: int, device: str = "CPU", rows: int = ANY_ROWS) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.inter_op_num_threads = 1
    # Each session has its own threads, and those that spin would starve the session that has work.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    # A pattern is kept for each row count, and there are hundreds of those.
    options.enable_mem_pattern = False
    if rows:
        options.add_free_dimension_override_by_name("rows", rows)
    provider, settings = "CPUExecutionProvider", {}
    if device != "CPU":
        # TF32 is on by default, and keeps only ten bits of each factor.
        provider, settings = _CUDA, {"device_id": device.partition(".")[2] or "0", "use_tf32": "0"}
        options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    session = onnxruntime.InferenceSession(model, options, [(provider, settings)], enable_fallback=0)
    if session.get_providers()[0] != provider:
        raise ValueError(f"{provider} did not start, and ONNX Runtime would have used the CPU")
    return session


class _OnnxRuntime(Runtime):
    def __init__(self, bundle: Bundle, device: str, threads: int) -> None:
        super().__init__(bundle, device, threads)
        if device == "CPU":
            return
        with redirect_stdout(sys.stderr):
            onnxruntime.preload_dlls()  # finds the CUDA libraries that pip installed
        content = bundle.read(bundle.network.graphs[-1].file("onnx"))
        try:
            open_session(content, threads, device)
        except Exception as error:  # It has logged the cause, and raises only that it may not use the CPU.
            raise missing_device(device, installed=True) from error

    @staticmethod
    def devices() -> dict[str, str]:
        found = {"CPU": f"ONNX Runtime {onnxruntime.__version__}"}
        if _CUDA in onnxruntime.get_available_providers():
            found["CUDA"] = "the provider is installed; `verify --device CUDA` shows whether it starts"
        return found

    def has(self, device: str) -> bool:
        """It cannot count the cards, so a wrong number shows only when a session starts."""
        return super().has(device.partition(".")[0])

    def compile(self, graph: Graph, rows: int, stored_rows: int) -> Any:
        name = graph.file("onnx", stored_rows)
        content = self.bundle.read(name)
        with self.bundle.parsing(name) if self.device == "CPU" else self.compiling(graph):
            session = open_session(content, self.threads, self.device, rows)
            tensors = session.get_inputs() + session.get_outputs()
            graph.check({tensor.name: tensor.shape[1:] for tensor in tensors})
        return session

    def attach(self, compiled: Any, graph: Graph, buffers: dict[str, Matrix]) -> Call:
        def copying(rows: int) -> None:
            """An input that is bound for another device is copied there once, and would then go stale."""
            results = compiled.run(list(graph.outputs), {name: buffers[name][:rows] for name in graph.inputs})
            for name, result in zip(graph.outputs, results, strict=True):
                buffers[name][:rows] = result

        @cache
        def binding(rows: int) -> Any:
            bound = compiled.io_binding()
            for name, buffer in buffers.items():
                attach = bound.bind_input if name in graph.inputs else bound.bind_output
                attach(name, "cpu", 0, np.float32, (rows, buffer.shape[1]), buffer.ctypes.data)
            return bound

        return copying if self.device != "CPU" else lambda rows: compiled.run_with_iobinding(binding(rows))


RUNTIME = _OnnxRuntime
