"""Reads Lightning checkpoints, ours and the FARSE-CNN authors', without running any code in them."""

import pickle
import zipfile
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch

from farse_export.weights import Tensors, Trained
from farse_export.weights_file import read_described
from farse_runtime.network.description import ConvSpec, Description, DropoutSpec
from farse_runtime.network.network import BOX_VALUES, BOXES_PER_CELL, build_network
from farse_runtime.size import Size

_NOT_WEIGHTS = "rf_outcoord", "rf2pixel_lut", "max_events_per_rf", "cell_size", "coord_offset"


def read_checkpoint(path: Path, description: Description | None, overrides: dict[str, Any]) -> Trained:
    """Ours know their network. For the authors', the tensors settle what the description leaves open."""
    content = load_checkpoint(path)
    state = content.get("state_dict", content)
    if not isinstance(state, dict):
        raise ValueError(f"{path} holds no state_dict")
    tensors = {str(name): _array(value) for name, value in state.items() if isinstance(value, torch.Tensor)}
    if "farse_deploy_version" in content:
        shipping = {
            name.removeprefix("model."): value for name, value in tensors.items() if name.startswith("model.")
        }
        return Trained(build_network(read_described(path, content).updated(**overrides)), shipping)
    if description is None:
        raise ValueError(
            f"the authors' checkpoints do not record their layers: pass the YAML of {path} as --config"
        )
    return _from_authors(path, tensors, description.updated(**overrides))


def _from_authors(path: Path, tensors: Tensors, description: Description) -> Trained:
    if "classifier.weight" not in tensors or tensors["classifier.weight"].ndim != 2:
        raise ValueError(f"{path} has no matrix classifier.weight, so it is not a FARSE-CNN checkpoint")
    description = description.updated(
        sensor=description.sensor or _sensor(tensors, description),
        task=description.task or ("detection" if "cell_size" in tensors else "classification"),
        dropout_rule=description.dropout_rule or "whole-sample",
    )
    description = description.updated(classes=description.classes or _class_count(tensors, description))
    network = build_network(description)
    weights = {name: tensor for name, tensor in tensors.items() if not name.endswith(_NOT_WEIGHTS)}
    try:
        return Trained(network, weights)
    except ValueError as error:
        raise ValueError(f"{path} does not fit its YAML on a {network.sensor} sensor: {error}") from None


def load_checkpoint(path: Path) -> dict[str, Any]:
    with path.open("rb") as file:
        try:
            content = torch.load(file, map_location="cpu", weights_only=True)
        except Exception as error:  # torch raises whatever its parsers do
            raise ValueError(f"{path} {_why_unreadable(path, error)}") from error
    if not isinstance(content, dict):
        raise ValueError(f"{path} holds no state_dict")
    return content


def _array(tensor: torch.Tensor) -> Any:
    return (tensor.double() if tensor.is_floating_point() else tensor).numpy(force=True)


def _why_unreadable(path: Path, error: Exception) -> str:
    if isinstance(error, pickle.UnpicklingError) and zipfile.is_zipfile(path):
        with suppress(Exception):
            if names := torch.serialization.get_unsafe_globals_in_checkpoint(path):
                return (
                    f"holds Python objects ({', '.join(sorted(names))}), and loading them could run code. "
                    "Where you trust the file, save its state_dict alone, and export that"
                )
    return "is not a PyTorch checkpoint, or is damaged or cut short"


def _sensor(tensors: Tensors, description: Description) -> Size | None:
    """The first layer's cells are the sensor's pixels, if its stride is 1."""
    cells = tensors.get("farsecnn.0.rf_outcoord")
    if cells is None or cells.shape[1:] != (2,) or not len(cells) or not description.farsecnn_layers:
        return None
    first = description.farsecnn_layers[0]
    keeps_grid = isinstance(first, DropoutSpec) or (isinstance(first, ConvSpec) and first.stride == (1, 1))
    return Size(*(int(side) + 1 for side in cells.max(axis=0))) if keeps_grid else None


def _class_count(tensors: Tensors, description: Description) -> int:
    outputs = len(tensors["classifier.weight"])
    grid = build_network(description.updated(classes=1)).box_grid
    return outputs if grid is None else max(1, outputs // grid.area - BOXES_PER_CELL * BOX_VALUES)
