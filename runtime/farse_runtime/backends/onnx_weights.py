"""Reads the weights out of an ONNX graph."""

import importlib.util
import runpy
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from farse_runtime.bundle import Bundle
from farse_runtime.compiled.arrays import Matrix
from farse_runtime.graphs import Graph


@cache
def _messages() -> dict[str, Any]:
    """The onnx package's protobuf classes alone. Importing all of it would double a run's start-up time."""
    package = importlib.util.find_spec("onnx")
    if package is None or package.origin is None:
        raise ModuleNotFoundError("No module named 'onnx'", name="onnx")
    return runpy.run_path(str(Path(package.origin).with_name("onnx_ml_pb2.py")))


def read_constants(bundle: Bundle, graph: Graph) -> list[Matrix]:
    """A graph's weights as matrices of the bundle's precision, in the order of `graph.constants`."""
    content, matrices = bundle.read(graph.file("onnx")), []
    precision = bundle.manifest.precision
    code, dtype = ("FLOAT16", "<f2") if precision == "float16" else ("FLOAT", "<f4")
    with bundle.parsing(graph.file("onnx")):
        tensors = _messages()["ModelProto"].FromString(content).graph.initializer
        stored = {
            (tensor.name, tuple(tensor.dims)): tensor
            for tensor in tensors
            if tensor.data_type == getattr(tensor, code)
        }
        for name, shape in graph.constants.items():
            if (name, shape) not in stored:
                raise ValueError(f"it has no {precision} tensor {name!r} of shape {shape}")
            matrices.append(np.atleast_2d(np.frombuffer(stored[name, shape].raw_data, dtype).reshape(shape)))
    return matrices
