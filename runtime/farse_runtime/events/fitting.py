"""Puts events from one sensor on another."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from farse_runtime.events.rules import Events, integer_columns
from farse_runtime.events.source import events_from_columns
from farse_runtime.size import parse_size

FITS = "crop", "scale"


def check_fit(fit: str) -> None:
    if fit not in FITS:
        raise ValueError(f"fit must be 'crop' or 'scale', not {fit!r}")


def fit_events(
    events: NDArray[Any], source: str | tuple[int, int], target: str | tuple[int, int], fit: str
) -> Events:
    """Events of a `source` sensor, moved onto a `target` sensor.

    "crop" keeps the middle of the source at its own scale. "scale" stretches all of it over the target, axis
    by axis. Either way, an event that lay outside the source lies outside the target.
    """
    check_fit(fit)
    t, x, y, p = integer_columns(events)
    fitted = events_from_columns(t, x, y, p, 0)
    kept, stray = np.ones(len(fitted), np.bool_), np.zeros(len(fitted), np.bool_)
    for axis, old, new in zip("xy", parse_size(source), parse_size(target), strict=True):
        position = fitted[axis].astype(np.int64)
        stray |= (position < 0) | (position >= old)
        position = position * new // old if fit == "scale" else position - max(0, old - new) // 2
        kept &= (position >= 0) & (position < new)
        fitted[axis] = position
    fitted["x"][stray] = -1
    return fitted if kept.all() else fitted.compress(kept | stray)
