"""Compiled models of OpenVINO for each graph. It reads the bundle's IR if there is one, else its ONNX."""

import math
from typing import Any

import openvino
import platformdirs

from farse_runtime.backends.runtime import Call, Runtime
from farse_runtime.bundle import Bundle
from farse_runtime.compiled.arrays import Matrix
from farse_runtime.graphs import Graph


def device_settings(kind: str, precision: str, threads: int) -> tuple[str, dict[str, Any]]:
    """The arithmetic of a kind of device for a bundle's precision, and the properties that ask for it."""
    settings: dict[str, Any] = {"PERFORMANCE_HINT": "LATENCY"}
    if kind == "CPU":  # Its default is bf16 or f16 where the CPU has them.
        return "float32", settings | {
            "INFERENCE_PRECISION_HINT": "f32",
            "INFERENCE_NUM_THREADS": threads,
            "ENABLE_CPU_PINNING": False,
        }
    settings["CACHE_DIR"] = str(platformdirs.user_cache_path("farse-deploy", appauthor=False) / "openvino")
    if kind == "NPU":  # It has no other precision, and refuses the CPU's properties.
        return "float16", settings
    return precision, settings | {"INFERENCE_PRECISION_HINT": "f16" if precision == "float16" else "f32"}


class _OpenVino(Runtime):
    def __init__(self, bundle: Bundle, device: str, threads: int) -> None:
        super().__init__(bundle, device, threads)
        self._core, self._kind = openvino.Core(), device.partition(".")[0]
        self.arithmetic, self._settings = device_settings(self._kind, bundle.manifest.precision, threads)

    @staticmethod
    def devices() -> dict[str, str]:
        core = openvino.Core()
        return {name: core.get_property(name, "FULL_DEVICE_NAME").strip() for name in core.available_devices}

    def compile(self, graph: Graph, rows: int, stored_rows: int) -> Any:
        suffixes = ("xml", "bin") if "openvino" in self.bundle.manifest.formats else ("onnx",)
        names = [graph.file(suffix, stored_rows) for suffix in suffixes]
        contents = list(map(self.bundle.read, names))
        with self.bundle.parsing(names[0]):
            model = self._core.read_model(*contents)
            ports = model.inputs + model.outputs
            graph.check(
                {port.any_name: [side.max_length for side in port.partial_shape][1:] for port in ports}
            )
            if rows != stored_rows:
                model.reshape({name: [rows, width] for name, width in graph.inputs.items()})
        with self.compiling(graph):
            compiled = self._core.compile_model(model, self.device, self._settings)
            used = compiled.get_property("EXECUTION_DEVICES")
            # The NPU's plugin gives one name, and the others a list.
            if {name.partition(".")[0] for name in ([used] if isinstance(used, str) else used)} != {
                self._kind
            }:
                raise ValueError(f"OpenVINO would have run it on {used}")
        return compiled

    def shortcuts(self, graph: Graph) -> list[int]:
        """Each wave has its own row count, and a call that changes shape costs some 25 µs more.

        So thin waves are padded, up to the size at which the padding would cost as much.
        """
        if graph.kind != "step":
            return []
        width = graph.inputs["h"]
        largest = min(512, 2 ** max(0, round(math.log2(1e6 / (width * (width + 100))))))
        return sorted({min(-(-largest * part // 32), graph.most_rows) for part in (1, 4, 8, 16, 24, 32)})

    def attach(self, compiled: Any, graph: Graph, buffers: dict[str, Matrix]) -> Call:
        request = compiled.create_infer_request()
        infer, bound = _plain_infer(request), 0

        def call(rows: int) -> None:
            nonlocal bound
            if rows != bound:
                for name, buffer in buffers.items():
                    request.set_tensor(name, openvino.Tensor(buffer[:rows], shared_memory=True))
                bound = rows
            infer({}, share_outputs=True, decode_strings=False)

        return call


def _plain_infer(request: Any) -> Any:
    """The subclass's `infer` spends most of a small call on converting arguments and results."""
    return super(openvino.InferRequest, request).infer


RUNTIME = _OpenVino
