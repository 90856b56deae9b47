"""Chooses the reader for a path. A new format needs one line in FORMATS."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from farse_runtime.events.camera import open_camera
from farse_runtime.events.formats.aedat import read_aedat
from farse_runtime.events.formats.arrays import read_numpy
from farse_runtime.events.formats.atis import read_event_stream, read_five_bytes
from farse_runtime.events.formats.binary import ByteReader
from farse_runtime.events.formats.hdf5 import read_hdf5
from farse_runtime.events.formats.prophesee import read_prophesee
from farse_runtime.events.formats.text import read_text
from farse_runtime.events.source import Source, TableOptions

STDIN, CAMERA = "-", "camera"


@dataclass(frozen=True)
class _File:
    path: Path
    reader: ByteReader
    options: TableOptions
    closing: ExitStack


FORMATS: dict[tuple[str, ...], Callable[[_File], Source]] = {
    (".raw",): lambda file: read_prophesee(file.reader, dat=None),
    (".dat",): lambda file: read_prophesee(file.reader, dat=True),
    (".aedat", ".aedat3", ".aedat4"): lambda file: read_aedat(file.reader, file.path),
    (".bin", ".bs2"): lambda file: read_five_bytes(file.reader),
    (".es",): lambda file: read_event_stream(file.reader),
    (".h5", ".hdf5"): lambda file: read_hdf5(file.path, file.options, file.closing),
    (".npy", ".npz"): lambda file: read_numpy(file.path, file.options, file.closing),
    (".csv", ".tsv", ".txt"): lambda file: read_text(file.reader, file.options),
}
EXTENSIONS = {extension: read for extensions, read in FORMATS.items() for extension in extensions}


def is_live(name: str | Path) -> bool:
    """A Path is always taken as a path, so Path("camera") is a file of that name."""
    path = Path(name)
    return name in (STDIN, CAMERA) or path.is_fifo() or path.is_char_device()


def open_source(name: str | Path, options: TableOptions, closing: ExitStack) -> Source:
    if name == CAMERA:
        return open_camera(closing)
    path = Path(name)
    # A reader of its own, as Python cannot shut down while a thread waits on sys.stdin.
    file = open(0, "rb", closefd=False) if name == STDIN else path.open("rb")  # noqa: SIM115
    reader = ByteReader(closing.enter_context(file))
    if is_live(name):
        return read_prophesee(reader, dat=None) if reader.peek(1) == b"%" else read_text(reader, options)
    read = EXTENSIONS.get(path.suffix.lower())
    if read is None:
        raise ValueError(f"its extension is none of {', '.join(EXTENSIONS)}")
    return read(_File(path, reader, options, closing)) if reader.peek(1) else Source("empty", None, iter(()))
