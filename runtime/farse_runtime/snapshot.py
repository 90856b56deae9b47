"""A stream's state as a file. It holds nothing of the backend or CPU, so any of them can restore it."""

import zipfile
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from farse_runtime import intake
from farse_runtime.atomic import atomic_file
from farse_runtime.engine import Arrays, Engine
from farse_runtime.events.rules import EARLIEST_US
from farse_runtime.intake import P, Queue, T, X, Y
from farse_runtime.npz import reading_arrays
from farse_runtime.versions import check_version

FORMAT_VERSION = 1
_COUNTERS = "received", "dropped", "late"


def save(path: Path, fingerprint: str, engine: Engine, queue: Queue) -> None:
    arrays: dict[str, Any] = {
        "snapshot_version": np.int64(FORMAT_VERSION),
        "fingerprint": fingerprint,
        "held": queue.events[:, queue.ready : queue.count],
        **{name: np.int64(getattr(queue, name)) for name in ("newest", *_COUNTERS)},
        **engine.arrays(),
    }
    with atomic_file(path) as target:
        np.savez(target.file, **arrays)


def restore(path: Path, fingerprint: str, engine: Engine, queue: Queue, interrupted: bool) -> None:
    """Nothing changes until the whole file has been checked."""
    arrays = _load(path, fingerprint)
    try:
        newest = int(take(arrays, "newest", np.int64, (), EARLIEST_US, 2**63 - 1))
        counters = {name: int(take(arrays, name, np.int64, (), 0, 2**62)) for name in _COUNTERS}
        held = take(arrays, "held", np.int64, (4, None), -(2**63), 2**63 - 1)
        for row, low, high in (
            (T, newest, newest),
            (X, 0, queue.width - 1),
            (Y, 0, queue.height - 1),
            (P, -1, 1),
        ):
            check_range("held", held[row], low, high)
        engine.check_arrays(arrays, newest)
    except ValueError as error:
        raise ValueError(f"the snapshot {path} is damaged: {error}") from None

    engine.reset(interrupted)
    engine.load_arrays(arrays)
    intake.clear(queue)
    intake.make_room(queue, held.shape[1])
    queue.events[:, : held.shape[1]] = held
    queue.count, queue.newest = held.shape[1], newest
    for name, value in counters.items():
        setattr(queue, name, value)


def _load(path: Path, fingerprint: str) -> Arrays:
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


def take(
    arrays: Arrays, name: str, dtype: type, shape: tuple[int | None, ...], low: int, high: int
) -> NDArray[Any]:
    """One of a snapshot's arrays, checked. None in `shape` stands for any length."""
    if name not in arrays:
        raise ValueError(f"{name} is missing")
    array = arrays[name]
    fits = array.ndim == len(shape) and all(
        side in (None, found) for side, found in zip(shape, array.shape, strict=True)
    )
    if array.dtype != dtype or not fits:
        raise ValueError(f"{name} is {array.dtype} {array.shape}, but should be {np.dtype(dtype)} {shape}")
    check_range(name, array, low, high)
    return array


def check_range(name: str, array: NDArray[Any], low: int, high: int) -> None:
    if not np.all((array >= low) & (array <= high)):
        raise ValueError(f"{name} has values that are not between {low} and {high}")
