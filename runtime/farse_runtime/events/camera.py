"""A live camera, through neuromorphic-drivers."""

from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any

from farse_runtime.events.rules import Events, concatenate, integer_columns, new_events
from farse_runtime.events.source import Source, warn
from farse_runtime.extras import needing
from farse_runtime.size import Size

_WAIT_S = 0.1


def open_camera(closing: ExitStack) -> Source:
    """The first camera that the drivers find, with its default settings."""
    with needing("camera", "reading a camera"):
        import neuromorphic_drivers

    try:
        device = closing.enter_context(neuromorphic_drivers.open(iterator_timeout=_WAIT_S))
    except RuntimeError as error:
        raise ValueError(f"no camera could be opened: {error}") from None
    properties = device.properties()
    return Source("camera", Size(properties.width, properties.height), _chunks(device))


def _chunks(device: Any) -> Iterator[Events]:
    """A wait with no data gives an empty packet, so that the reading thread can stop."""
    overflows = 0
    try:
        for _status, packet in device:
            if packet is None or packet.polarity_events is None:
                yield concatenate([])
            else:
                yield new_events(*integer_columns(packet.polarity_events))
            if packet is not None and packet.polarity_events_overflow_indices is not None:
                overflows += len(packet.polarity_events_overflow_indices)
                warn(f"the camera's driver has lost data {overflows} time(s), and cannot count those events")
    except RuntimeError as error:
        raise ValueError(f"the camera stopped: {error}") from None
