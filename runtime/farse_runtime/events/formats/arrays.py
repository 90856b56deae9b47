"""NumPy's .npy and .npz files, read a chunk at a time."""

import math
import zipfile
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from farse_runtime.events.formats.columns import Column, read_columns
from farse_runtime.events.source import Source, TableOptions
from farse_runtime.npz import reading_arrays

_HEADERS = {
    (1, 0): np.lib.format.read_array_header_1_0,
    (2, 0): np.lib.format.read_array_header_2_0,
    (3, 0): np.lib.format.read_array_header_2_0,
}
_MAX_ROW_BYTES = 1024


class _StoredArray:
    """An array in the .npy format. Slices must be taken in order."""

    def __init__(self, reopen: Callable[[], IO[bytes]]) -> None:
        self._reopen, self._files = reopen, [reopen()]
        version = np.lib.format.read_magic(self._files[0])
        if version not in _HEADERS:
            raise ValueError(f"it has version {version} of NumPy's format, which is unknown")
        self.shape, self._by_columns, self.dtype = _HEADERS[version](self._files[0])
        self._start = self._files[0].tell()

    def __getitem__(self, rows: slice | tuple[()]) -> NDArray[Any]:
        count = rows.stop - rows.start if isinstance(rows, slice) else math.prod(self.shape[:1])
        width = math.prod(self.shape[1:])
        if self.dtype.hasobject:
            raise ValueError("it holds pickled Python objects, and loading those could run code")
        if not 0 < width * self.dtype.itemsize <= _MAX_ROW_BYTES or min(self.shape, default=0) < 0:
            raise ValueError(f"an array of {self.dtype} with shape {self.shape} cannot hold events")
        if not self._by_columns or len(self.shape) < 2:
            values = self._read(self._files[0], count * width)
            return values[: len(values) // width * width].reshape(-1, *self.shape[1:])
        while len(self._files) < width:
            self._files.append(self._reopen())
            self._files[-1].seek(self._start + (len(self._files) - 1) * self.shape[0] * self.dtype.itemsize)
        columns = [self._read(file, count) for file in self._files]
        return np.stack([column[: len(columns[-1])] for column in columns], axis=1)

    def _read(self, file: IO[bytes], count: int) -> NDArray[Any]:
        content = file.read(count * self.dtype.itemsize)
        return np.frombuffer(content, self.dtype, len(content) // self.dtype.itemsize)


def read_numpy(path: Path, options: TableOptions, closing: ExitStack) -> Source:
    with reading_arrays(path):
        if path.suffix.lower() == ".npy":
            arrays: dict[str, Column] = {
                "events": _StoredArray(lambda: closing.enter_context(path.open("rb")))
            }
        else:
            archive = closing.enter_context(zipfile.ZipFile(path))
            names = [name for name in archive.namelist() if name.endswith(".npy")]
            arrays = {name.removesuffix(".npy"): _member(archive, name, closing) for name in names}
        return read_columns("NumPy", arrays, options).within(reading_arrays(path))


def _member(archive: zipfile.ZipFile, name: str, closing: ExitStack) -> _StoredArray:
    return _StoredArray(lambda: closing.enter_context(archive.open(name)))
