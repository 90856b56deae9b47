"""Reading NumPy's archives, with one kind of error for all the ways in which they break."""

import lzma
import tokenize
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_BROKEN = (
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
    EOFError,
    tokenize.TokenError,
    SyntaxError,
    RuntimeError,
)


@contextmanager
def reading_arrays(path: Path) -> Iterator[None]:
    try:
        yield
    except (*_BROKEN, MemoryError, OverflowError) as error:
        raise ValueError(f"{path.name} is damaged or cut short: {error}") from error
