"""A session of ONNX Runtime for each graph."""

from functools import cache
from typing import Any

import numpy as np
import onnxruntime

from farse_runtime.backends.graph_backend import Call, GraphBackend
from farse_runtime.bundle import Bundle
from farse_runtime.compiled.arrays import Matrix
from farse_runtime.graphs import Graph, all_graphs


def open_session(model: bytes, threads: int) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.inter_op_num_threads = 1
    # Each session has its own threads, and those that spin would starve the session that has work.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    # A pattern is kept for each row count, and there are hundreds of those.
    options.enable_mem_pattern = False
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


class _OnnxRuntimeBackend(GraphBackend):
    def __init__(self, bundle: Bundle, device: str, threads: int) -> None:
        self.device = device
        self._sessions = {}
        for graph in all_graphs(bundle.network.layers):
            content = bundle.read(graph.file("onnx"))
            with bundle.parsing(graph.file("onnx")):
                session = self._sessions[graph.name] = open_session(content, threads)
                tensors = session.get_inputs() + session.get_outputs()
                graph.check({tensor.name: tensor.shape[1:] for tensor in tensors})

    def bind(self, graph: Graph, buffers: dict[str, Matrix]) -> Call:
        session = self._sessions[graph.name]

        @cache
        def binding(rows: int) -> Any:
            bound = session.io_binding()
            for name, buffer in buffers.items():
                attach = bound.bind_input if name in graph.inputs else bound.bind_output
                attach(name, "cpu", 0, np.float32, (rows, buffer.shape[1]), buffer.ctypes.data)
            return bound

        return lambda rows: session.run_with_iobinding(binding(rows))


load = _OnnxRuntimeBackend
