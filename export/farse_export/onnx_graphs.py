"""The arithmetic of each kind of graph, in ONNX."""

import numpy as np
import onnx
from onnx.helper import make_node

from farse_export.weights import Doubles
from farse_runtime.graphs import Graph

# The newest that both runtimes load. The onnx package's own defaults are too new.
OPSET, IR_VERSION = 17, 8
# Smaller weights are stored as zero: their products would be denormal numbers, which are slow.
_NEGLIGIBLE = 1e-20


def _to_tanh(sigmoid: str, tanh: str) -> list[onnx.NodeProto]:
    return [
        make_node("Mul", [sigmoid, "two"], [f"{tanh}_plus_one"]),
        make_node("Sub", [f"{tanh}_plus_one", "one"], [tanh]),
    ]


# tanh(x) is written as 2·sigmoid(2x) - 1, since OpenVINO's Tanh takes four times as long as its Sigmoid.
# The weights of gate g are stored doubled, so one Sigmoid serves all four gates.
_STEP = [
    make_node("Constant", [], ["one"], value=onnx.numpy_helper.from_array(np.array(1, np.float32))),
    make_node("Constant", [], ["two"], value=onnx.numpy_helper.from_array(np.array(2, np.float32))),
    make_node("Gemm", ["h", "weight", "bias"], ["recurrent"]),
    make_node("Add", ["recurrent", "terms"], ["sums"]),
    make_node("Sigmoid", ["sums"], ["gates"]),
    make_node("Split", ["gates"], ["i", "f", "g_sigmoid", "o"], axis=1),
    *_to_tanh("g_sigmoid", "g"),
    make_node("Mul", ["f", "c"], ["kept"]),
    make_node("Mul", ["i", "g"], ["added"]),
    make_node("Add", ["kept", "added"], ["c_next"]),
    make_node("Mul", ["c_next", "two"], ["c_doubled"]),
    make_node("Sigmoid", ["c_doubled"], ["c_sigmoid"]),
    *_to_tanh("c_sigmoid", "c_tanh"),
    make_node("Mul", ["o", "c_tanh"], ["h_next"]),
]
_ACTIVATE = [
    make_node("Elu", ["sums"], ["active"]),
    make_node("Mul", ["active", "scale"], ["scaled"]),
    make_node("Add", ["scaled", "shift"], ["y"]),
]
_NODES = {
    "project": [make_node("MatMul", ["x", "weight"], ["terms"])],
    "linear": [make_node("Gemm", ["x", "weight", "bias"], ["y"])],
    "step": _STEP,
    "dense": [make_node("Gemm", ["x", "weight", "bias"], ["sums"]), *_ACTIVATE],
    "update": [make_node("Add", ["terms", "bias"], ["sums"]), *_ACTIVATE],
}


def build_graph(graph: Graph, constants: list[Doubles], precision: str, rows: int) -> onnx.ModelProto:
    """Float16 weights are widened inside the graph, so that each device may choose its arithmetic."""
    inputs, outputs = (
        [
            onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [rows or "rows", width])
            for name, width in side.items()
        ]
        for side in (graph.inputs, graph.outputs)
    )
    initializers = []
    for name, value in zip(graph.constants, constants, strict=True):
        if (largest := abs(value).max()) > np.finfo(precision).max:
            raise ValueError(
                f"{graph.name} has a {name} of {largest:.3g}, which is too large for {precision}"
            )
        stored = np.where(abs(value) < _NEGLIGIBLE, 0, value).astype(precision)
        initializers.append(onnx.numpy_helper.from_array(stored, name))
    wide = {name: f"{name}_float32" for name in graph.constants if precision != "float32"}
    casts = [make_node("Cast", [name], [wide[name]], to=onnx.TensorProto.FLOAT) for name in wide]
    body = onnx.helper.make_graph(casts + _NODES[graph.kind], graph.name, inputs, outputs, initializers)
    for node in body.node[len(casts) :]:
        node.input[:] = [wide.get(name, name) for name in node.input]
    return onnx.helper.make_model(
        body,
        opset_imports=[onnx.helper.make_opsetid("", OPSET)],
        ir_version=IR_VERSION,
        producer_name="farse-deploy",
    )
