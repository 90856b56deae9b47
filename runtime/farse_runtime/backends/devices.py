"""What this machine can run on."""

from importlib import import_module
from typing import TYPE_CHECKING, NamedTuple

from farse_runtime.backends import BACKENDS, NATIVE

if TYPE_CHECKING:
    from farse_runtime.backends.runtime import Runtime

_CUDA_SWAP = (
    "CUDA needs onnxruntime-gpu in place of onnxruntime: "
    'pip uninstall onnxruntime, then pip install "onnxruntime-gpu[cuda,cudnn]"'
)


class Device(NamedTuple):
    backend: str
    name: str
    description: str


def runtime_class(backend: str) -> "type[Runtime]":
    return import_module(f"farse_runtime.backends.{backend}").RUNTIME


def list_devices() -> list[Device]:
    return [Device(NATIVE, "CPU", "Numba kernels, compiled for this CPU")] + [
        Device(backend, name, description)
        for backend in BACKENDS
        if backend != NATIVE
        for name, description in runtime_class(backend).devices().items()
    ]


def missing_device(device: str, installed: bool = False) -> ValueError:
    """With `installed`, the device's backend lists it, but could not start it."""
    names = dict.fromkeys(each.name for each in list_devices())
    present = ", ".join(name for name in names if not (installed and device.startswith(name)))
    hint = ""
    if installed:
        hint = ". It did not start, and the lines above say why"
    elif device.startswith("CUDA"):
        hint = f". {_CUDA_SWAP}"
    return ValueError(f"there is no device {device[:40]} here. This machine has: {present}{hint}")
