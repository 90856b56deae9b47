"""The places where a network's arithmetic can run."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from farse_runtime.bundle import Bundle
    from farse_runtime.engine.executor import Backend

# Each is a module here with a function `load(bundle, device, threads)`, imported only when it is chosen.
BACKENDS = ("native", "onnxruntime", "openvino")


def load_backend(name: str, bundle: "Bundle", device: str, threads: int) -> "Backend":
    if name not in BACKENDS:
        raise ValueError(f"there is no backend {name!r}; choose from {', '.join(BACKENDS)}")
    if device.upper() != "CPU":
        raise ValueError(f"the device {device!r} is not supported; every backend runs on the CPU only")
    backend: Backend = import_module(f"{__name__}.{name}").load(bundle, device.upper(), threads)
    return backend
