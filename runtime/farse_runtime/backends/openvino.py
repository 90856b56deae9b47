"""A compiled model of OpenVINO for each graph. It reads the bundle's IR if there is one, else its ONNX."""

from functools import cache
from typing import Any

import numpy as np
import openvino

from farse_runtime.backends.graph_backend import Call, GraphBackend
from farse_runtime.bundle import Bundle
from farse_runtime.compiled.arrays import Matrix
from farse_runtime.graphs import Graph, all_graphs


class _OpenVinoBackend(GraphBackend):
    def __init__(self, bundle: Bundle, device: str, threads: int) -> None:
        settings = {
            "INFERENCE_PRECISION_HINT": "f32",  # the default is bf16 or f16 where the CPU has them
            "PERFORMANCE_HINT": "LATENCY",
            "INFERENCE_NUM_THREADS": threads,
            "ENABLE_CPU_PINNING": False,
        }
        core = openvino.Core()
        self._compiled = {}
        for graph in all_graphs(bundle.network.layers):
            suffixes = ("xml", "bin") if "openvino" in bundle.manifest.formats else ("onnx",)
            content, *weights = (bundle.read(graph.file(suffix)) for suffix in suffixes)
            with bundle.parsing(graph.file(suffixes[0])):
                model = core.read_model(content, *weights)
                ports = model.inputs + model.outputs
                graph.check({port.any_name: [side.max_length for side in port.partial_shape][1:] for port in ports})
                compiled = self._compiled[graph.name] = core.compile_model(model, device, settings)
            self.device = ",".join(compiled.get_property("EXECUTION_DEVICES"))

    def bind(self, graph: Graph, buffers: dict[str, Matrix]) -> Call:
        compiled = self._compiled[graph.name]
        request = compiled.create_infer_request()
        # The public `infer` spends most of a small call on converting arguments and results that we don't have.
        infer = super(openvino.InferRequest, request).infer
        ports = [(port, buffers[port.any_name]) for port in compiled.inputs + compiled.outputs]
        bound = 0

        @cache
        def tensors(rows: int) -> list[tuple[Any, Any]]:
            return [(port, openvino.Tensor(buffer[:rows], shared_memory=True)) for port, buffer in ports]

        def call(rows: int) -> None:
            nonlocal bound
            if rows != bound:
                for port, tensor in tensors(rows):
                    request.set_tensor(port, tensor)
                bound = rows
            infer({}, True, False)

        return call


load = _OpenVinoBackend
