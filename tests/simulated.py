"""Devices that this machine lacks, built on ONNX Runtime's CPU."""

import sys
from types import SimpleNamespace

import onnx
import onnxruntime
from onnx.helper import make_node

from farse_runtime.backends import BACKENDS
from farse_runtime.backends.onnxruntime import RUNTIME


class Accelerator(RUNTIME):
    """It takes the path of every accelerator, and refuses a call that is not of a static size."""

    def __init__(self, bundle, device, threads):
        super(RUNTIME, self).__init__(bundle, device, threads)
        self.cpu = RUNTIME(bundle, "CPU", threads)

    @staticmethod
    def devices():
        return {"SIM": "a simulated device"}

    def compile(self, graph, rows, stored_rows):
        assert rows
        return self.cpu.compile(graph, rows, stored_rows)


class HalfPrecision(Accelerator):
    """Rounds each input, weight and result of an operation to float16, and so the state too.

    A matrix product's own sums stay in float32.
    """

    arithmetic = "float16"

    def __init__(self, bundle, device, threads):
        """Padding changes no result, and here it would only take time."""
        super().__init__(bundle, device, threads)
        self.static_rows = bundle.manifest.rows

    def compile(self, graph, rows, stored_rows):
        model = onnx.load_from_string(self.bundle.read(graph.file("onnx")))
        nodes = [
            node for name in (*graph.inputs, *graph.constants) for node in self._rounding(name, f"{name}.in")
        ]
        for node in model.graph.node:
            node.input[:] = [
                f"{name}.in" if name in graph.inputs | graph.constants else name for name in node.input
            ]
            results, node.output[:] = list(node.output), [f"{name}.exact" for name in node.output]
            nodes += [node, *(each for name in results for each in self._rounding(f"{name}.exact", name))]
        rounded = onnx.helper.make_graph(
            nodes, "half", model.graph.input, model.graph.output, model.graph.initializer
        )
        model.graph.CopyFrom(rounded)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        return onnxruntime.InferenceSession(model.SerializeToString(), options)

    @staticmethod
    def _rounding(source, target):
        yield make_node("Cast", [source], [f"{target}.half"], to=onnx.TensorProto.FLOAT16)
        yield make_node("Cast", [f"{target}.half"], [target], to=onnx.TensorProto.FLOAT)


def install(runtime, monkeypatch):
    """Makes it the backend `simulated`, with the device SIM."""
    monkeypatch.setitem(BACKENDS, "simulated", ("SIM",))
    monkeypatch.setitem(sys.modules, "farse_runtime.backends.simulated", SimpleNamespace(RUNTIME=runtime))
