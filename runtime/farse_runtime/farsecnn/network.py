"""From a FARSE-CNN's description to a flat list of layers, with the checks that need the sizes."""

from dataclasses import dataclass, replace
from typing import NamedTuple

from farse_runtime.farsecnn.bounds import flop_bounds
from farse_runtime.farsecnn.description import (
    AdaptivePoolSpec,
    BranchSpec,
    ConvSpec,
    DropoutRule,
    DropoutSpec,
    FarseDescription,
    LayerSpec,
    PoolSpec,
)
from farse_runtime.farsecnn.layers import Axis, Conv, Dropout, Input, Merge, Pool
from farse_runtime.network.description import MAX_WIDTH
from farse_runtime.network.layers import Layer, Linear
from farse_runtime.network.network import BOX_VALUES, BOXES_PER_CELL, HEAD, FlopBound, Network
from farse_runtime.size import Size

DESCRIPTION = FarseDescription
MAX_LAYERS = 512
MAX_KERNEL = 32


@dataclass(frozen=True)
class FarseNetwork(Network):
    description: FarseDescription
    dropout_rule: DropoutRule

    @property
    def probed(self) -> "FarseNetwork":
        """The rule `first` lets a short stream reach the head."""
        return replace(self, dropout_rule="first")

    def rule(self, whole_sample: bool) -> DropoutRule:
        """No stream can follow `whole-sample`, which must know how many events are still to come."""
        return "first" if self.dropout_rule == "whole-sample" and not whole_sample else self.dropout_rule

    def flop_bounds(self) -> list[FlopBound]:
        return flop_bounds(self.layers)

    def behaviour(self, whole_sample: bool) -> tuple[str, str]:
        rule = self.rule(whole_sample)
        note = f" (trained with {self.dropout_rule}, which --window-ms follows)"
        return "Dropout", f"rule {rule}" + note * (rule != self.dropout_rule)


def build(description: FarseDescription, sensor: Size, classes: tuple[str, ...]) -> FarseNetwork:
    rule = description.dropout_rule or "first"
    description = description.updated(dropout_rule=rule)
    builder = _Builder(Input("input", 0, sensor, len(description.feature_mode), description.feature_mode))
    last = builder.chain("farsecnn", description.farsecnn_layers, _End(0, ()))
    if builder.layers[last.index].grid != (1, 1) or not last.routing:
        last = builder.add(
            "global_pool", AdaptivePoolSpec(name="SparseAdaptiveAvgPool", output_size=Size(1, 1)), last
        )

    box_grid, outputs = None, len(classes)
    if description.task == "detection":
        convs = [layer for layer in builder.layers if isinstance(layer, Conv)]
        if not convs:
            raise ValueError("a detector needs a convolution, whose input grid its boxes lie on")
        box_grid = builder.layers[convs[-1].source].grid
        outputs = box_grid.area * (BOXES_PER_CELL * BOX_VALUES + len(classes))
    builder.linear(HEAD, last, outputs)
    return FarseNetwork(description, sensor, classes, box_grid, tuple(builder.layers), rule)


class _End(NamedTuple):
    """A layer's index, and all that has changed which events exist on the way to it."""

    index: int  # type: ignore[assignment]
    routing: tuple[object, ...]


_UNITES = "one event for each position and time"


class _Builder:
    def __init__(self, first: Input) -> None:
        self.layers: list[Layer] = [first]

    def chain(self, prefix: str, specs: tuple[LayerSpec, ...] | None, end: _End) -> _End:
        for position, spec in enumerate(specs or ()):
            end = self.add(f"{prefix}.{position}", spec, end)
        return end

    def add(self, name: str, spec: LayerSpec, end: _End) -> _End:
        source = self.layers[end.index]
        if isinstance(spec, BranchSpec):
            return self._branch(name, spec, end)
        if isinstance(spec, DropoutSpec):
            dropout = Dropout(name, end.index, source.grid, source.width, spec.window_size)
            return self._append(dropout, end.routing + (spec.window_size,) * (spec.window_size > 1))
        x, y = _axes(spec, source.grid)
        grid = Size(x.cells, y.cells)
        routing = end.routing if _UNITES in end.routing else (*end.routing, _UNITES)
        if (x, y) != (Axis(x.size, 1, 1), Axis(y.size, 1, 1)) and not getattr(spec, "submanifold", False):
            routing += ((x, y),)
        if not isinstance(spec, ConvSpec):
            return self._append(Pool(name, end.index, grid, source.width, x, y, "Avg" in spec.name), routing)
        if max(x.kernel, y.kernel) > MAX_KERNEL:
            raise ValueError(f"{name}: the kernel is {x.kernel}x{y.kernel}, but {MAX_KERNEL} is the limit")
        conv = Conv(name, end.index, grid, spec.hidden_size, x, y, source.width, spec.submanifold)
        return self._append(conv, routing)

    def linear(self, name: str, end: _End, width: int) -> _End:
        source = self.layers[end.index]
        return self._append(Linear(name, end.index, source.grid, width, source.width), end.routing)

    def _branch(self, name: str, spec: BranchSpec, start: _End) -> _End:
        one = self.chain(f"{name}.branch_1", spec.branch_1, start)
        two = self.chain(f"{name}.branch_2", spec.branch_2, start)
        if one.routing != two.routing:
            raise ValueError(
                f"{name}: its branches could give events at different positions or times. Both need the same "
                "pooling, Temporal Dropout and regular convolutions, in the same order. On raw events, where "
                "a pixel can fire twice at once, either both or neither must hold a convolution"
            )
        widths = self.layers[one.index].width, self.layers[two.index].width
        concatenate = spec.merge_func == "cat"
        if not concatenate and widths[0] < widths[1]:
            one = self.linear(f"{name}.proj_layer", one, widths[1])
        elif not concatenate and widths[1] < widths[0]:
            two = self.linear(f"{name}.proj_layer", two, widths[0])
        width = sum(widths) if concatenate else max(widths)
        if width > MAX_WIDTH:
            raise ValueError(f"{name}: its output is {width} wide, but {MAX_WIDTH} is the limit")
        merge = Merge(name, one.index, self.layers[one.index].grid, width, two.index, concatenate)
        return self._append(merge, one.routing)

    def _append(self, layer: Layer, routing: tuple[object, ...]) -> _End:
        if len(self.layers) == MAX_LAYERS:
            raise ValueError(f"the network has more than {MAX_LAYERS} layers, which is the limit")
        self.layers.append(layer)
        return _End(len(self.layers) - 1, routing)


def _axes(spec: ConvSpec | PoolSpec | AdaptivePoolSpec, grid: Size) -> list[Axis]:
    if isinstance(spec, ConvSpec):
        sides = zip(grid, spec.kernel_size, spec.stride, strict=True)
        return [Axis(size, min(kernel, size), stride) for size, kernel, stride in sides]
    if isinstance(spec, PoolSpec):
        kernels = list(spec.kernel_size)
    else:
        kernels = [-(-size // cells) for size, cells in zip(grid, spec.output_size, strict=True)]
    return [Axis(size, kernel, kernel) for size, kernel in zip(grid, kernels, strict=True)]
