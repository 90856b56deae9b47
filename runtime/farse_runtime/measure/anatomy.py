"""A network layer by layer: its sizes, its bounds, and what it does with a recording."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from farse_runtime.engine import LayerCount
from farse_runtime.network.network import Network
from farse_runtime.tables import table


@dataclass(frozen=True)
class LayerFacts:
    """FLOPs are for each input event. A figure is None if the family lacks it, or it needs a recording."""

    name: str
    kind: str
    grid: str
    width: int
    parameters: int
    weight_bytes: int
    state_bytes: int  # with every cell active
    worst_flops: int | None = None
    amortized_flops: float | None = None
    events_in: int | None = None
    events_out: int | None = None
    counted_flops: float | None = None
    batch_flops: float | None = None
    in_degree: float | None = None


@dataclass(frozen=True)
class Anatomy:
    heading: str
    layers: list[LayerFacts]
    totals: dict[str, float | None]


def _scaled(divisor: float, digits: int) -> Callable[[Any], str]:
    return lambda value: f"{value / divisor:,.{digits}f}" if value else ""


_COLUMNS: dict[str, tuple[str, Callable[[Any], str]]] = {
    "parameters": ("parameters", _scaled(1, 0)),
    "weight_bytes": ("weights kB", _scaled(1e3, 1)),
    "state_bytes": ("state kB", _scaled(1e3, 1)),
    "worst_flops": ("worst", _scaled(1e3, 2)),
    "amortized_flops": ("amortized", _scaled(1e3, 2)),
    "counted_flops": ("counted", _scaled(1e3, 2)),
    "batch_flops": ("as a batch", _scaled(1e3, 2)),
    "events_in": ("events in", _scaled(1, 0)),
    "events_out": ("events out", _scaled(1, 0)),
    "in_degree": ("in-degree", _scaled(1, 1)),
}
_SUMMED = list(_COLUMNS)[:7]


def examine(network: Network, precision: str, counts: list[LayerCount] | None) -> Anatomy:
    bounds, layers = network.flop_bounds(), []
    for index, layer in enumerate(network.layers):
        more: dict[str, Any] = {}
        if bounds:
            more["worst_flops"], more["amortized_flops"] = bounds[index]
        if counts:
            count, events = counts[index], max(1, counts[0].events_in)
            more |= {
                "events_in": count.events_in,
                "events_out": count.events_out,
                "counted_flops": count.flops / events,
            }
            if any(each.batch_flops for each in counts):
                more |= {"batch_flops": count.batch_flops / events, "in_degree": count.in_degree}
        sizes = layer.parameters, layer.parameters * np.dtype(precision).itemsize, layer.state_bytes
        layers.append(LayerFacts(layer.name, layer.kind, str(layer.grid), layer.width, *sizes, **more))
    columns = {name: [getattr(layer, name) for layer in layers] for name in _SUMMED}
    totals = {name: None if None in column else sum(column) for name, column in columns.items()}
    return Anatomy(network.summary(precision), layers, totals)


def render(anatomy: Anatomy) -> str:
    totals = anatomy.totals
    shown = [name for name in _COLUMNS if any(getattr(layer, name) for layer in anatomy.layers)]
    rows = [
        [
            layer.name,
            layer.kind,
            layer.grid,
            str(layer.width),
            *(_COLUMNS[name][1](getattr(layer, name)) for name in shown),
        ]
        for layer in anatomy.layers
    ]
    rows.append(["total", "", "", "", *(_COLUMNS[name][1](totals.get(name)) for name in shown)])
    header = ["layer", "kind", "grid", "width", *(_COLUMNS[name][0] for name in shown)]
    title = "State is with every cell active" + ". Work is in kFLOP per input event" * (len(shown) > 3)
    lines = [anatomy.heading, "", table(title, header, rows, 2), ""]
    if worst := totals["worst_flops"]:
        amortized = totals["amortized_flops"]
        usual = "none" if amortized is None else f"{amortized / 1e6:.3f}"
        lines.append(f"Bound    {usual} MFLOP/event amortized, and {worst / 1e6:.3f} for the worst event")
        if amortized is None:
            lines.append(
                "         Amortizing does not hold where a regular convolution feeds a Temporal Dropout"
            )
    if (counted := totals["counted_flops"]) is not None:
        lines.append(
            f"Counted  {counted / 1e6:.3f} MFLOP/event, as a stream of {anatomy.layers[0].events_in:,} events"
        )
        if batch := totals["batch_flops"]:
            lines.append(
                f"Batch    {batch / 1e6:.3f} MFLOP/event for these answers: {batch / counted:.1f} times that"
            )
    return "\n".join(lines).rstrip()
