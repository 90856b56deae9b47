"""The families of networks. Each has a subpackage of its name in the runtime, export and training."""

from importlib import import_module
from types import ModuleType
from typing import Annotated, Any

from pydantic import BeforeValidator, SerializeAsAny

from farse_runtime.network.description import Description
from farse_runtime.network.network import Network

FAMILIES = "farsecnn", "slidegcn"


def family_module(package: str, family: str, name: str) -> ModuleType:
    """Imported on first use, so that a program loads the kernels of its own family only."""
    return import_module(f"{package}.{family}.{name}")


def parse_description(value: Any) -> Description:
    """With no `family` it is a FARSE-CNN, as in that paper's YAML files."""
    if isinstance(value, Description):
        return value
    family = "farsecnn"
    if isinstance(value, dict):
        if not value.keys() & {"family", "feature_mode", "farsecnn_layers"}:
            raise ValueError(f"add `family:` with one of {', '.join(FAMILIES)}")
        if (family := str(value.get("family", family)).lower()) not in FAMILIES:
            raise ValueError(f"family: choose from {', '.join(FAMILIES)}, not {family[:40]!r}")
        value = value | {"family": family}
    return family_module("farse_runtime", family, "network").DESCRIPTION.model_validate(value)


AnyDescription = Annotated[SerializeAsAny[Description], BeforeValidator(parse_description)]


def build_network(description: Description) -> Network:
    if description.sensor is None:
        raise ValueError("the sensor size is unknown: pass --sensor WxH, or add `sensor: WxH` to the YAML")
    if description.classes is None:
        raise ValueError("the classes are unknown: add `classes:` to the YAML, with a count or their names")
    build = family_module("farse_runtime", description.family, "network").build
    task = description.task or "classification"
    return build(description.updated(task=task), description.sensor, description.classes)
