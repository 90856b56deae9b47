"""The tensors of a checkpoint in the FARSE-CNN authors' format."""

from pathlib import Path
from typing import Any

from farse_export.weights import Tensors, Trained
from farse_runtime.farsecnn.description import ConvSpec, DropoutSpec, FarseDescription
from farse_runtime.network.description import Description
from farse_runtime.network.families import build_network
from farse_runtime.network.network import BOX_VALUES, BOXES_PER_CELL
from farse_runtime.size import Size

_NOT_WEIGHTS = "rf_outcoord", "rf2pixel_lut", "max_events_per_rf", "cell_size", "coord_offset"


def from_authors(
    path: Path, tensors: Tensors, given: Description | None, overrides: dict[str, Any]
) -> Trained:
    """The tensors settle what the description leaves open."""
    if not isinstance(given, FarseDescription):
        raise ValueError(
            f"the authors' checkpoints do not record their layers: pass the YAML of {path} as --config"
        )
    description = given.updated(**overrides)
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


def _sensor(tensors: Tensors, description: FarseDescription) -> Size | None:
    """The first layer's cells are the sensor's pixels, if its stride is 1."""
    cells = tensors.get("farsecnn.0.rf_outcoord")
    if cells is None or cells.shape[1:] != (2,) or not len(cells) or not description.farsecnn_layers:
        return None
    first = description.farsecnn_layers[0]
    keeps_grid = isinstance(first, DropoutSpec) or (isinstance(first, ConvSpec) and first.stride == (1, 1))
    return Size(*(int(side) + 1 for side in cells.max(axis=0))) if keeps_grid else None


def _class_count(tensors: Tensors, description: FarseDescription) -> int:
    outputs = len(tensors["classifier.weight"])
    grid = build_network(description.updated(classes=1)).box_grid
    return outputs if grid is None else max(1, outputs // grid.area - BOXES_PER_CELL * BOX_VALUES)
