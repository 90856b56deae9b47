"""Where the time goes, layer by layer."""

import time
from collections import Counter
from dataclasses import dataclass

from farse_runtime.engine import Stage
from farse_runtime.measure.feeds import Feed
from farse_runtime.stream import Stream

_COUNTED = "events_in", "steps", "flops", "placed_rows"


@dataclass(frozen=True)
class LayerTime:
    """Times are in µs for each event that enters the network."""

    name: str
    events_in: int
    steps: int
    calls: int
    flops: int
    placed_rows: int
    routing_us: float
    arithmetic_us: float


def time_layers(stream: Stream, feed: Feed, seconds: float) -> list[LayerTime]:
    """One pass, on one thread, with Python between the layers. That adds about a microsecond to each call."""
    spent: Counter[tuple[int, Stage]] = Counter()
    totals: Counter[tuple[int, str]] = Counter()
    clock, last = time.perf_counter_ns, 0

    def observe(index: int, stage: Stage, calls: int) -> None:
        nonlocal last
        spent[index, stage] += clock() - last
        totals[index, "calls"] += calls
        last = clock()

    def add_counts() -> None:
        for index, layer in enumerate(stream.layers):
            totals.update({(index, name): getattr(layer, name) for name in _COUNTED})

    stream.reset()
    stream.observe(observe)
    call, deadline = feed.method(stream), clock() + seconds * 1e9
    for arguments in feed.calls:
        call(*arguments)
        if feed.whole_samples:
            add_counts()
        if clock() > deadline:
            break
    if not feed.whole_samples:
        stream.flush()
        add_counts()
    stream.observe(None)

    scale = 1000 * max(1, totals[0, "events_in"])
    return [
        LayerTime(
            layer.name,
            **{name: totals[index, name] for name in ("calls", *_COUNTED)},
            routing_us=spent[index, "routed"] / scale,
            arithmetic_us=spent[index, "computed"] / scale,
        )
        for index, layer in enumerate(stream.layers)
    ]
