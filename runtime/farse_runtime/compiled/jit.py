"""The decorators that compile Python functions, and the cache that keeps the result."""

import hashlib
import logging
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast, get_type_hints

import numba
from numba.core import event

from farse_runtime.compiled import host
from farse_runtime.compiled.records import numba_type

Function = TypeVar("Function", bound=Callable[..., Any])

# Kernels never allocate, so they can do without reference counts, which are atomic and slow.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


def helper(function: Function) -> Function:
    """Compile a function that only compiled code calls."""
    return cast(Function, numba.njit(function, no_cpython_wrapper=True, **_OPTIONS))


def inlined(function: Function) -> Function:
    """Compile a small helper into each of its callers."""
    return cast(Function, numba.njit(function, no_cpython_wrapper=True, forceinline=True, **_OPTIONS))


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It releases the GIL, and is cached on disk."""
    function.__qualname__ += f"_{_build_id(function.__module__.partition('.')[0])}"
    dispatcher = numba.njit(function, nogil=True, **_OPTIONS)
    try:
        dispatcher.enable_caching()
    except RuntimeError:
        _say_once("No folder can hold the compiled kernels: set NUMBA_CACHE_DIR to keep them between runs.")
    return cast(Function, dispatcher)


@cache
def direct(function: Function) -> Function:
    """A kernel compiled now for its annotated types, to be called without Numba's type dispatch."""
    dispatcher: Any = function
    hints = get_type_hints(dispatcher.py_func, include_extras=True)
    del hints["return"]
    return cast(Function, dispatcher.compile(tuple(map(numba_type, hints.values()))))


@cache
def _build_id(package: str) -> str:
    """Names all that compiled code depends on. Numba itself only watches a kernel's own file."""
    digest = hashlib.sha256(repr((host.LANES, host.TILE_ROWS, numba.config.BOUNDSCHECK)).encode())
    folders = {Path(sys.modules[name].__path__[0]) for name in ("farse_runtime", package)}
    for path in sorted(path for folder in folders for path in folder.rglob("*.py")):
        source = path.read_bytes()
        if b"farse_runtime.compiled" in source or path.parent.name == "compiled":
            digest.update(source)
    return digest.hexdigest()[:12]


@cache
def _say_once(message: str) -> None:
    logging.getLogger(__name__).warning(message)


class _Announcer(event.Listener):  # type: ignore[misc]
    def on_start(self, started: Any) -> None:
        if started.data["dispatcher"].py_func.__module__.startswith("farse_"):
            _say_once("Compiling kernels for this CPU. It takes some seconds, and happens only once.")

    def on_end(self, ended: Any) -> None:
        """Numba requires both methods."""


event.register("numba:compile", _Announcer())
