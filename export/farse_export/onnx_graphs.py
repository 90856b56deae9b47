"""Fuses the factorized weights, and builds each layer's single-step ONNX graphs."""

from collections.abc import Iterator

import numpy as np
import onnx
from onnx.helper import make_node

from farse_export.weights import Doubles, Trained
from farse_runtime import graphs
from farse_runtime.network.layers import Conv, Linear

# The newest that both runtimes load. The onnx package's own defaults are too new.
OPSET, IR_VERSION = 17, 8
# Smaller weights are stored as zero: their products would be denormal numbers, which are slow.
_NEGLIGIBLE = 1e-20


def _to_tanh(sigmoid: str, tanh: str) -> list[onnx.NodeProto]:
    return [
        make_node("Mul", [sigmoid, "two"], [f"{tanh}_plus_one"]),
        make_node("Sub", [f"{tanh}_plus_one", "one"], [tanh]),
    ]


_PROJECT = [make_node("MatMul", ["x", "weight"], ["terms"])]
_LINEAR = [make_node("Gemm", ["x", "weight", "bias"], ["y"])]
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


def build_graphs(trained: Trained) -> Iterator[tuple[graphs.Graph, onnx.ModelProto]]:
    for layer in trained.network.layers:
        if isinstance(layer, Linear):
            weight, bias = trained.affine(layer)
            yield _model(graphs.linear(layer), _LINEAR, weight.T, bias)
        elif isinstance(layer, Conv):
            cell = trained.cell(layer)
            scale = np.repeat([1, 1, 2, 1], layer.width)
            weight_ih, weight_hh = scale[:, None] * cell.weight_ih, scale[:, None] * cell.weight_hh
            for group, graph in zip(layer.tap_groups, graphs.projections(layer), strict=True):
                fused = weight_ih if cell.taps is None else weight_ih @ cell.taps[group]
                yield _model(graph, _PROJECT, fused.reshape(-1, layer.in_width).T)
            yield _model(graphs.step(layer), _STEP, weight_hh.T, scale * (cell.bias_ih + cell.bias_hh))


def _model(
    graph: graphs.Graph, nodes: list[onnx.NodeProto], *constants: Doubles
) -> tuple[graphs.Graph, onnx.ModelProto]:
    inputs, outputs = (
        [
            onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["rows", width])
            for name, width in side.items()
        ]
        for side in (graph.inputs, graph.outputs)
    )
    initializers = [
        onnx.numpy_helper.from_array(np.where(abs(value) < _NEGLIGIBLE, 0, value).astype(np.float32), name)
        for name, value in zip(graph.constants, constants, strict=True)
    ]
    return graph, onnx.helper.make_model(
        onnx.helper.make_graph(nodes, graph.name, inputs, outputs, initializers),
        opset_imports=[onnx.helper.make_opsetid("", OPSET)],
        ir_version=IR_VERSION,
        producer_name="farse-deploy",
    )
