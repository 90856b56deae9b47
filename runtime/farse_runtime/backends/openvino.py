"""Compiled models of OpenVINO for each graph. It reads the bundle's IR if there is one, else its ONNX."""

import math
from functools import cache
from typing import Any

import openvino

from farse_runtime.backends.graph_backend import Call, GraphBackend
from farse_runtime.bundle import Bundle
from farse_runtime.compiled.arrays import Matrix
from farse_runtime.graphs import Graph, all_graphs

_ANY_ROWS = 0


def _static_rows(graph: Graph) -> list[int]:
    """Row counts that a step graph gets a static copy for.

    Each wave has its own row count, and a call that changes shape costs some 25 µs more than a static one.
    So thin waves are padded, up to the size at which the padding would cost as much.
    """
    if graph.most_rows is None:
        return []
    width = graph.inputs["h"]
    largest = min(512, 2 ** round(math.log2(1e6 / (width * (width + 100)))))
    return sorted({min(-(-largest * part // 32), graph.most_rows) for part in (1, 4, 8, 16, 24, 32)})


class _OpenVinoBackend(GraphBackend):
    def __init__(self, bundle: Bundle, device: str, threads: int) -> None:
        settings = {
            "INFERENCE_PRECISION_HINT": "f32",  # the default is bf16 or f16 where the CPU has them
            "PERFORMANCE_HINT": "LATENCY",
            "INFERENCE_NUM_THREADS": threads,
            "ENABLE_CPU_PINNING": False,
        }
        core = openvino.Core()
        self._compiled: dict[str, dict[int, Any]] = {}
        for graph in all_graphs(bundle.network.layers):
            suffixes = ("xml", "bin") if "openvino" in bundle.manifest.formats else ("onnx",)
            content, *weights = (bundle.read(graph.file(suffix)) for suffix in suffixes)
            with bundle.parsing(graph.file(suffixes[0])):
                model = core.read_model(content, *weights)
                ports = model.inputs + model.outputs
                graph.check(
                    {port.any_name: [side.max_length for side in port.partial_shape][1:] for port in ports}
                )
                copies = self._compiled[graph.name] = {_ANY_ROWS: core.compile_model(model, device, settings)}
                for rows in _static_rows(graph):
                    static = model.clone()
                    static.reshape({name: [rows, width] for name, width in graph.inputs.items()})
                    copies[rows] = core.compile_model(static, device, settings)
            self.device = ",".join(copies[_ANY_ROWS].get_property("EXECUTION_DEVICES"))

    def bind(self, graph: Graph, buffers: dict[str, Matrix]) -> Call:
        """Rows are independent, so whatever lies in the padding rows changes no result."""
        capacity = min(map(len, buffers.values()))
        copies = {
            rows: _bind(compiled, buffers)
            for rows, compiled in self._compiled[graph.name].items()
            if rows <= capacity
        }

        @cache
        def choose(rows: int) -> tuple[Call, int]:
            size = min((size for size in copies if size >= rows), default=_ANY_ROWS)
            return copies[size], size or rows

        def call(rows: int) -> None:
            copy, size = choose(rows)
            copy(size)

        return call


def _bind(compiled: Any, buffers: dict[str, Matrix]) -> Call:
    request = compiled.create_infer_request()
    # The subclass's `infer` spends most of a small call on converting arguments and results.
    infer = super(openvino.InferRequest, request).infer
    bound = 0

    def call(rows: int) -> None:
        nonlocal bound
        if rows != bound:
            for name, buffer in buffers.items():
                request.set_tensor(name, openvino.Tensor(buffer[:rows], shared_memory=True))
            bound = rows
        infer({}, share_outputs=True, decode_strings=False)

    return call


load = _OpenVinoBackend
