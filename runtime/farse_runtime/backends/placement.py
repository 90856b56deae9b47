"""Which backend and device each layer runs on, and the file that says so."""

import re
from pathlib import Path
from typing import Any, Literal, TypeAlias

import pydantic
import yaml

from farse_runtime.atomic import atomic_file
from farse_runtime.backends import BACKENDS, NATIVE
from farse_runtime.backends.devices import missing_device
from farse_runtime.network.description import Spec, explain
from farse_runtime.network.network import Network
from farse_runtime.network.yaml_file import read_yaml
from farse_runtime.versions import check_version

FORMAT_VERSION = 1


class Place(Spec):
    backend: str
    device: str = "CPU"
    min_rows: pydantic.PositiveInt = 1  # a call with fewer rows stays on the native backend

    @pydantic.model_validator(mode="before")
    @classmethod
    def _settle(cls, given: Any) -> Any:
        """Spell the device as its runtime does, and let it choose the backend if none is named."""
        if not isinstance(given, dict):
            return given
        backend, device = given.get("backend"), str(given.get("device", "CPU")).upper().replace(":", ".")
        backend = backend and str(backend).lower()
        if backend is not None and backend not in BACKENDS:
            raise ValueError(f"there is no backend {backend!r}; choose from {', '.join(BACKENDS)}")
        kind = device if device.startswith("CPU") else re.sub(r"\.\d{1,4}$", "", device)
        able = [name for name, kinds in BACKENDS.items() if kind in kinds]
        if not able:
            raise missing_device(device)
        if backend and backend not in able:
            raise ValueError(f"the backend {backend} does not run on {kind}, but {able[0]} does")
        return given | {"backend": backend or able[0], "device": device}


# By layer name. A layer that is left out runs on the native backend.
Placement: TypeAlias = dict[str, Place]


class _Header(pydantic.BaseModel):
    format: Literal["farse-deploy-placement"]
    format_version: pydantic.PositiveInt


class _File(_Header, Spec):
    layers: dict[str, Place] | None


def new_place(backend: str | None, device: str) -> Place:
    try:
        return Place.model_validate({"backend": backend, "device": device})
    except pydantic.ValidationError as error:
        raise ValueError(explain(error)) from None


def everywhere(network: Network, place: Place) -> Placement:
    return {layer.name: place for layer in network.layers if layer.graphs and place.backend != NATIVE}


def choose_placement(
    network: Network, backend: str | None, device: str, path: str | Path | None
) -> Placement:
    """From the options that users give."""
    if path is None:
        return everywhere(network, new_place(backend, device))
    if backend or device.upper() != "CPU":
        raise ValueError("a placement names its own backends and devices, so give no other")
    check_version(
        Path(path), "placement", read_yaml(Path(path), _Header.model_validate).format_version, FORMAT_VERSION
    )
    layers = read_yaml(Path(path), _File.model_validate).layers or {}
    for name in sorted(layers.keys() - {layer.name for layer in network.layers if layer.graphs}):
        raise ValueError(f"{path} places {name}, but this network has no such layer with weights")
    return {name: place for name, place in layers.items() if place.backend != NATIVE}


def write_placement(path: Path, network: Network, placement: Placement) -> None:
    """Every layer with weights gets a line, so that the file is easy to edit."""
    native = Place(backend=NATIVE)
    layers = {layer.name: placement.get(layer.name, native) for layer in network.layers if layer.graphs}
    content = _File(format="farse-deploy-placement", format_version=FORMAT_VERSION, layers=layers)
    text = yaml.safe_dump(content.model_dump(), sort_keys=False, default_flow_style=None, width=200)
    with atomic_file(path) as target:
        target.file.write(text.encode())
