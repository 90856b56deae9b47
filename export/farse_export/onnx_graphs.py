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

_PROJECT = [make_node("MatMul", ["x", "weight"], ["terms"])]
_LINEAR = [make_node("Gemm", ["x", "weight", "bias"], ["y"])]
_STEP = [
    make_node("Gemm", ["h", "weight", "bias"], ["recurrent"]),
    make_node("Add", ["recurrent", "terms"], ["gates"]),
    make_node("Split", ["gates"], ["gate_i", "gate_f", "gate_g", "gate_o"], axis=1),
    make_node("Sigmoid", ["gate_i"], ["i"]),
    make_node("Sigmoid", ["gate_f"], ["f"]),
    make_node("Tanh", ["gate_g"], ["g"]),
    make_node("Sigmoid", ["gate_o"], ["o"]),
    make_node("Mul", ["f", "c"], ["kept"]),
    make_node("Mul", ["i", "g"], ["added"]),
    make_node("Add", ["kept", "added"], ["c_next"]),
    make_node("Tanh", ["c_next"], ["squashed"]),
    make_node("Mul", ["o", "squashed"], ["h_next"]),
]


def build_graphs(trained: Trained) -> Iterator[tuple[graphs.Graph, onnx.ModelProto]]:
    for layer in trained.network.layers:
        if isinstance(layer, Linear):
            weight, bias = trained.affine(layer)
            yield _model(graphs.linear(layer), _LINEAR, weight.T, bias)
        elif isinstance(layer, Conv):
            cell = trained.cell(layer)
            for group, graph in zip(layer.tap_groups, graphs.projections(layer), strict=True):
                fused = cell.weight_ih if cell.taps is None else cell.weight_ih @ cell.taps[group]
                yield _model(graph, _PROJECT, fused.reshape(-1, layer.in_width).T)
            yield _model(graphs.step(layer), _STEP, cell.weight_hh.T, cell.bias_ih + cell.bias_hh)


def _model(graph: graphs.Graph, nodes: list[onnx.NodeProto], *constants: Doubles) -> tuple[graphs.Graph, onnx.ModelProto]:
    inputs, outputs = (
        [onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["rows", width]) for name, width in side.items()]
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
