"""Export event-camera networks, and run them event by event."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from farse_deploy.models import create_module, export
    from farse_runtime.events.fitting import fit_events
    from farse_runtime.events.reading import read_events
    from farse_runtime.events.rules import ClockJumpError
    from farse_runtime.model import Model, load
    from farse_runtime.output import Output
    from farse_runtime.stream import Stream

__all__ = [
    "ClockJumpError",
    "Model",
    "Output",
    "Stream",
    "create_module",
    "export",
    "fit_events",
    "load",
    "read_events",
]

# Imported on first use, so that `farse-deploy --help` does not wait for NumPy and Numba.
_HOMES = {
    "ClockJumpError": "farse_runtime.events.rules",
    "Model": "farse_runtime.model",
    "Output": "farse_runtime.output",
    "Stream": "farse_runtime.stream",
    "create_module": "farse_deploy.models",
    "export": "farse_deploy.models",
    "fit_events": "farse_runtime.events.fitting",
    "load": "farse_runtime.model",
    "read_events": "farse_runtime.events.reading",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
