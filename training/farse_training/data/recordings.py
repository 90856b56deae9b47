"""Finds recordings in folders, and reads parts of long ones."""

import re
from collections import OrderedDict
from pathlib import Path

from farse_runtime.events.formats.prophesee import read_dat_span
from farse_runtime.events.opening import EXTENSIONS
from farse_runtime.events.reading import read_events
from farse_runtime.events.rules import Events
from farse_training.data.sample import between

_CACHE_BYTES = 4 * 2**30
_decoded: OrderedDict[Path, Events] = OrderedDict()


def visible(folder: Path) -> list[Path]:
    """A folder's contents with numbers in order, and without what file managers and archivers leave there."""
    paths = (path for path in folder.iterdir() if not path.name.startswith((".", "__")))
    return sorted(
        paths, key=lambda path: (re.sub(r"\d+", lambda digits: digits[0].zfill(20), path.name), path.name)
    )


def recordings_in(folder: Path) -> list[Path]:
    return [
        path
        for path in visible(folder)
        if path.suffix.lower() in EXTENSIONS and path.stem.lower() != "readme"
    ]


def read_span(path: Path, start: int, stop: int) -> Events:
    """The events from `start` up to `stop`. Formats that cannot seek are decoded whole, and kept a while."""
    if path.suffix.lower() == ".dat" and (events := read_dat_span(path, start, stop)) is not None:
        return between(events, start, stop)
    if path not in _decoded:
        _decoded[path] = read_events(path).read()
        while len(_decoded) > 1 and sum(each.nbytes for each in _decoded.values()) > _CACHE_BYTES:
            _decoded.popitem(last=False)
    _decoded.move_to_end(path)
    return between(_decoded[path], start, stop)
