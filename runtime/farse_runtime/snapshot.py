"""A stream's state as a file. It holds nothing of the backend or CPU, so any of them can restore it."""

import zipfile
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from farse_runtime.atomic import atomic_file
from farse_runtime.engine import intake
from farse_runtime.engine.records import P, Queue, T, X, Y
from farse_runtime.engine.state import State
from farse_runtime.events.rules import EARLIEST_US
from farse_runtime.network.layers import Conv, Dropout, Layer
from farse_runtime.npz import reading_arrays
from farse_runtime.versions import check_version

FORMAT_VERSION = 1
_COUNTERS = "received", "dropped", "late"
_Arrays = dict[str, NDArray[Any]]


def save(path: Path, fingerprint: str, state: State, queue: Queue) -> None:
    arrays: dict[str, Any] = {
        "snapshot_version": np.int64(FORMAT_VERSION),
        "fingerprint": fingerprint,
        "held": queue.events[:, queue.ready : queue.count],
        **{name: np.int64(getattr(queue, name)) for name in ("newest", *_COUNTERS)},
    }
    for index in state.stateful:
        name = state.layers[index].name
        arrays[f"{name}.cells"], arrays[f"{name}.values"] = state.read(index)
    with atomic_file(path) as target:
        np.savez(target.file, **arrays)


def restore(path: Path, fingerprint: str, state: State, queue: Queue) -> None:
    """Nothing changes until the whole file has been checked."""
    arrays = _load(path, fingerprint)
    try:
        newest = int(_take(arrays, "newest", np.int64, (), EARLIEST_US, 2**63 - 1))
        counters = {name: int(_take(arrays, name, np.int64, (), 0, 2**62)) for name in _COUNTERS}
        held = _take(arrays, "held", np.int64, (4, None), -(2**63), 2**63 - 1)
        for row, low, high in (
            (T, newest, newest),
            (X, 0, queue.width - 1),
            (Y, 0, queue.height - 1),
            (P, -1, 1),
        ):
            _check_range("held", held[row], low, high)
        layers = {index: _take_layer(arrays, state.layers[index], newest) for index in state.stateful}
    except ValueError as error:
        raise ValueError(f"the snapshot {path} is damaged: {error}") from None

    state.reset()
    for index, (cells, values) in layers.items():
        state.write(index, cells, values)
    intake.clear(queue)
    intake.make_room(queue, held.shape[1])
    queue.events[:, : held.shape[1]] = held
    queue.count, queue.newest = held.shape[1], newest
    for name, value in counters.items():
        setattr(queue, name, value)


def _load(path: Path, fingerprint: str) -> _Arrays:
    with reading_arrays(path), zipfile.ZipFile(path) as archive:
        arrays = {}
        for member in archive.infolist():
            if member.compress_type != zipfile.ZIP_STORED:
                raise ValueError(f"{path} is not a snapshot that `Stream.save` wrote")
            with archive.open(member) as file:
                arrays[member.filename.removesuffix(".npy")] = np.lib.format.read_array(file)
    version = arrays.get("snapshot_version", np.zeros(0))
    if version.shape or version.dtype.kind != "i":
        raise ValueError(f"{path} is not a snapshot that `Stream.save` wrote")
    check_version(path, "snapshot", int(version), FORMAT_VERSION)
    if str(arrays.get("fingerprint")) != fingerprint:
        raise ValueError(f"{path} was saved from another model, with other layers, weights or settings")
    return arrays


def _take_layer(arrays: _Arrays, layer: Layer, newest: int) -> tuple[NDArray[Any], NDArray[Any]]:
    cells = _take(arrays, f"{layer.name}.cells", np.uint32, (None,), 0, layer.grid.area - 1)
    if len(np.unique(cells)) < len(cells):
        raise ValueError(f"{layer.name}.cells repeats a cell")
    name = f"{layer.name}.values"
    if isinstance(layer, Conv):
        # |c| grows by at most 1 a step, and float32 stops counting at 2**24.
        return cells, _take(arrays, name, np.float32, (len(cells), 2, layer.width), -(2**25), 2**25)
    low, high = (0, layer.window - 1) if isinstance(layer, Dropout) else (EARLIEST_US, newest)
    return cells, _take(arrays, name, np.int64, (len(cells),), low, high)


def _take(
    arrays: _Arrays, name: str, dtype: type, shape: tuple[int | None, ...], low: int, high: int
) -> NDArray[Any]:
    if name not in arrays:
        raise ValueError(f"{name} is missing")
    array = arrays[name]
    fits = array.ndim == len(shape) and all(
        side in (None, found) for side, found in zip(shape, array.shape, strict=True)
    )
    if array.dtype != dtype or not fits:
        raise ValueError(f"{name} is {array.dtype} {array.shape}, but should be {np.dtype(dtype)} {shape}")
    _check_range(name, array, low, high)
    return array


def _check_range(name: str, array: NDArray[Any], low: int, high: int) -> None:
    if not np.all((array >= low) & (array <= high)):
        raise ValueError(f"{name} has values that are not between {low} and {high}")
