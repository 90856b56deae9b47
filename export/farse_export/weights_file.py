"""Trained weights with their network, as one safetensors file."""

import json
from pathlib import Path

import pydantic
import safetensors
import safetensors.numpy

from farse_export.weights import Trained
from farse_runtime.atomic import atomic_file
from farse_runtime.network.description import Description, explain
from farse_runtime.network.families import build_network, parse_description
from farse_runtime.versions import check_version

# Format 2 only adds families to format 1.
FORMAT_VERSION = 2
RUN_WEIGHTS = "model.safetensors"


def describe(trained: Trained) -> dict[str, str]:
    """What is stored beside the tensors, here and in training checkpoints."""
    network = trained.network.description.model_dump_json(exclude_defaults=True)
    return {"farse_deploy_version": str(FORMAT_VERSION), "network": network}


def read_described(path: Path, metadata: dict[str, str]) -> Description:
    if not str(metadata.get("farse_deploy_version")).isdecimal():
        raise ValueError(f"{path} was not written by farse-deploy, so its network is unknown")
    check_version(path, "weights", int(metadata["farse_deploy_version"]), FORMAT_VERSION)
    try:
        return parse_description(json.loads(metadata.get("network", "")))
    except pydantic.ValidationError as error:
        raise ValueError(f"{path} is damaged: {explain(error)}") from None
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path} is damaged: {error}") from None


def save_weights(trained: Trained, path: Path) -> None:
    with atomic_file(path) as target:
        target.file.write(safetensors.numpy.save(trained.tensors, describe(trained)))


def load_weights(path: Path) -> Trained:
    try:
        with safetensors.safe_open(path, "numpy") as file:
            description = read_described(path, file.metadata() or {})
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except safetensors.SafetensorError as error:
        raise ValueError(f"{path} is damaged or cut short: {error}") from None
    return Trained(build_network(description), tensors)
