"""HDF5 files, as DSEC and RVT write them."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from farse_runtime.events.formats.columns import read_columns
from farse_runtime.events.source import Source, TableOptions
from farse_runtime.extras import needing

_ECF_FILTER = 36559
_GROUPS = "/", "events", "CD"
_CACHE_BYTES = 32 * 2**20  # holds a whole compressed chunk, or each of our reads would unpack it again


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except (OSError, KeyError, RuntimeError) as error:
        raise ValueError(f"it is not HDF5, or is damaged or cut short: {error}") from None


def read_hdf5(path: Path, options: TableOptions, closing: ExitStack) -> Source:
    with needing("hdf5", "reading HDF5"):
        import h5py
        import hdf5plugin  # noqa: F401  (registers the Blosc filter that DSEC uses)

    with _reading():
        file = closing.enter_context(h5py.File(path, rdcc_nbytes=_CACHE_BYTES))
        groups = [group for group in map(file.get, _GROUPS) if isinstance(group, h5py.Group)]
        arrays = {
            name: item
            for group in groups
            for name, item in group.items()
            if isinstance(item, h5py.Dataset) and item.shape is not None
        }
        if any(_ECF_FILTER in _filters(array) for array in arrays.values()):
            raise ValueError(
                "Prophesee's ECF-compressed HDF5 cannot be read: use the RAW file, or convert it to DAT"
            )
        return read_columns("HDF5", arrays, options).within(_reading())


def _filters(dataset: Any) -> list[int]:
    settings = dataset.id.get_create_plist()
    return [settings.get_filter(index)[0] for index in range(settings.get_nfilters())]
