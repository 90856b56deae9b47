"""Reads Lightning checkpoints, ours and the FARSE-CNN authors', without running any code in them."""

import pickle
import zipfile
from contextlib import suppress
from pathlib import Path
from typing import Any

from farse_export.weights import Trained
from farse_export.weights_file import read_described
from farse_runtime.extras import needing
from farse_runtime.network.description import Description
from farse_runtime.network.families import build_network
from farse_training.farsecnn.authors import from_authors

with needing("train", "reading a checkpoint"):
    import torch


def read_checkpoint(path: Path, description: Description | None, overrides: dict[str, Any]) -> Trained:
    """Ours know their network. The authors' need a description."""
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
    return from_authors(path, tensors, description, overrides)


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
