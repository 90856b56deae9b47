"""The paper's equations, event by event, in float64 with unfused weights, and with no router."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import groupby, product
from typing import NamedTuple

import numpy as np

from farse_export.farsecnn.weights import Cell, read_cell
from farse_export.weights import Doubles, Trained
from farse_runtime.events.rules import Events
from farse_runtime.farsecnn.description import DropoutRule
from farse_runtime.farsecnn.layers import Axis, Conv, Dropout, Input, Merge, Pool, Sliding
from farse_runtime.network.layers import Linear


class Event(NamedTuple):
    t: int
    x: int
    y: int
    features: Doubles


def run_reference(trained: Trained, events: Events, rule: DropoutRule) -> list[list[Event]]:
    """Every layer's output for a sample whose events are in order and on the sensor."""
    outputs: list[list[Event]] = []
    for layer in trained.network.layers:
        source = outputs[layer.source] if outputs else []
        match layer:
            case Input():
                outputs.append(list(_describe(events, layer.mode)))
            case Conv():
                outputs.append(list(_convolve(layer, read_cell(trained, layer), source)))
            case Pool():
                outputs.append(list(_pool(layer, source)))
            case Dropout():
                outputs.append(list(_drop(layer.window, rule, source)))
            case Linear():
                weight, bias = trained.read(layer, "weight", "bias")
                outputs.append([event._replace(features=weight @ event.features + bias) for event in source])
            case Merge():
                outputs.append(list(_merge(layer, source, outputs[layer.other])))
    return outputs


def _describe(events: Events, mode: str) -> Iterator[Event]:
    last: dict[tuple[int, int], int] = {}
    for t, x, y, p in zip(*(events[name].tolist() for name in "txyp"), strict=True):
        features = {"d": min(1.0, (t - last.get((x, y), -np.inf)) / 100_000), "p": 1.0 if p > 0 else -1.0}
        last[x, y] = t
        yield Event(t, x, y, np.array([features[name] for name in mode]))


def _reached(axis: Axis) -> list[list[tuple[int, int]]]:
    """For each position, the cells whose receptive field holds it, and the tap at which it lies."""
    reached: list[list[tuple[int, int]]] = [[] for _ in range(axis.size)]
    for cell, tap in product(range(axis.cells), range(axis.kernel)):
        position = cell * axis.stride + tap - axis.padding
        if 0 <= position < axis.size:
            reached[position].append((cell, tap))
    return reached


def _arrivals(layer: Sliding, events: list[Event]) -> Iterator[tuple[int, int, int, list[tuple[int, Event]]]]:
    """For each timestamp and each cell that it reaches: t, x, y, and the inputs with their taps."""
    across, down = _reached(layer.x), _reached(layer.y)
    for t, simultaneous in groupby(events, key=lambda event: event.t):
        inputs = defaultdict(list)
        for event in simultaneous:
            for (y, row), (x, column) in product(down[event.y], across[event.x]):
                inputs[x, y].append((row * layer.x.kernel + column, event))
        for x, y in sorted(inputs):
            yield t, x, y, inputs[x, y]


def _sigmoid(x: Doubles) -> Doubles:
    return 0.5 + 0.5 * np.tanh(x / 2)


def _convolve(layer: Conv, cell: Cell, events: list[Event]) -> Iterator[Event]:
    zeros = np.zeros(layer.width)
    state: dict[tuple[int, int], tuple[Doubles, Doubles]] = {}
    for t, x, y, inputs in _arrivals(layer, events):
        v = sum(
            event.features if cell.taps is None else cell.taps[tap] @ event.features for tap, event in inputs
        )
        h, c = state.get((x, y), (zeros, zeros))
        i, f, g, o = (cell.weight_ih @ v + cell.bias_ih + cell.weight_hh @ h + cell.bias_hh).reshape(4, -1)
        c = _sigmoid(f) * c + _sigmoid(i) * np.tanh(g)
        h = _sigmoid(o) * np.tanh(c)
        state[x, y] = h, c
        if not layer.submanifold or any((event.x, event.y) == (x, y) for _, event in inputs):
            yield Event(t, x, y, h)


def _pool(layer: Pool, events: list[Event]) -> Iterator[Event]:
    for t, x, y, inputs in _arrivals(layer, events):
        features = np.array([event.features for _, event in inputs])
        yield Event(t, x, y, features.mean(axis=0) if layer.mean else features.max(axis=0))


def _drop(window: int, rule: DropoutRule, events: list[Event]) -> Iterator[Event]:
    totals = Counter((event.x, event.y) for event in events)
    seen: Counter[tuple[int, int]] = Counter()
    for event in events:
        position = event.x, event.y
        seen[position] += 1
        passing = {"first": 1, "last": window, "whole-sample": totals[position]}[rule]
        if (seen[position] - passing) % window == 0:
            yield event


def _merge(layer: Merge, one: list[Event], two: list[Event]) -> Iterator[Event]:
    for a, b in zip(*(sorted(branch, key=lambda event: event[:3]) for branch in (one, two)), strict=True):
        yield a._replace(
            features=np.concatenate([a.features, b.features])
            if layer.concatenate
            else a.features + b.features
        )
