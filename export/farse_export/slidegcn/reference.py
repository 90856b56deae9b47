"""SlideGCN from its definition, in float64: every answer from scratch, with no queues or stored state."""

from collections import defaultdict
from collections.abc import Iterator
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from farse_export.slidegcn.weights import NORM, NORM_EPSILON
from farse_export.weights import Doubles, Trained
from farse_runtime.events.rules import Events
from farse_runtime.network.layers import Layer, Linear
from farse_runtime.slidegcn.description import SlideDescription
from farse_runtime.slidegcn.layers import Dense, Messages, Readout, Spline, Update, VoxelPool

Point = tuple[int, int, int]  # t, x, y


class Graph(NamedTuple):
    points: list[Point]
    features: Doubles
    sources: list[list[int]]  # of each node's edges


def run_reference(trained: Trained, events: Events) -> Iterator[list[Graph]]:
    """For each answer to a stream that ends with a flush, every layer's output."""
    settings: Any = trained.network.description
    points: list[Point] = events[["t", "x", "y"]].tolist()
    features = node_features(settings, events)
    tick = max(1, settings.tick_us)
    for last, (now, _, _) in enumerate(points):
        if last + 1 == len(points) or points[last + 1][0] // tick != now // tick:
            live = [index for index in range(last + 1) if points[index][0] > now - settings.window_us]
            chosen = [points[index] for index in live]
            outputs = [Graph(chosen, features[live], _edges(settings, chosen))]
            for layer in trained.network.layers[1:]:
                outputs.append(_apply(trained, layer, outputs, now))
            yield outputs


def node_features(settings: SlideDescription, events: Events) -> Doubles:
    polarity = np.where(events["p"] > 0, 1.0, -1.0)[:, None]
    if settings.features == "nvs":
        return polarity
    points, normals = events[["t", "x", "y"]].tolist(), np.zeros((len(events), 3))
    for index, sources in enumerate(_edges(settings, points)):
        offsets = (
            np.array([points[source] for source in sources], np.int64).reshape(-1, 3) - points[index]
        ) * 1.0
        ages, sides = -offsets[:, 0] / settings.us_per_pixel, offsets[:, 1:]
        normals[index] = *np.linalg.solve(sides.T @ sides + np.eye(2), sides.T @ ages), 1
    return np.hstack([polarity, normals / np.linalg.norm(normals, axis=1, keepdims=True)])


def _edges(settings: SlideDescription, points: list[Point]) -> list[list[int]]:
    tau, edges = settings.us_per_pixel, []
    limit = (Fraction(settings.radius) * tau) ** 2
    for index, (t, x, y) in enumerate(points):
        near = [
            source
            for source, (then, u, v) in enumerate(points[:index])
            if t - then < settings.window_us
            and max(abs(u - x), abs(v - y)) < settings.radius
            and ((u - x) ** 2 + (v - y) ** 2) * tau**2 + (t - then) ** 2 < limit
        ]
        edges.append(near[-settings.max_degree :])
    return edges


def _apply(trained: Trained, layer: Layer, outputs: list[Graph], now: int) -> Graph:
    graph = outputs[layer.source]
    if isinstance(layer, VoxelPool):
        return _pool(layer, graph, now)
    if isinstance(layer, Spline | Messages):
        y = _convolve(trained, layer, graph)
    elif isinstance(layer, Linear):
        x, source = graph.features, trained.network.layers[layer.source]
        if isinstance(source, Readout):
            x = np.zeros((source.grid.height, source.grid.width, source.width))
            for (_, column, row), features in zip(graph.points, graph.features, strict=True):
                x[row, column] = features
        graph, y = Graph([(now, 0, 0)], x, [[]]), x.reshape(1, -1) @ trained.read(layer, "weight")[0].T
    else:
        y = graph.features
    if not isinstance(layer, Messages):
        y = y + trained.read(layer, "bias")[0]
    if isinstance(layer, Dense | Update):
        mean, variance, weight, bias = trained.read(layer, *NORM)
        y = (np.where(y > 0, y, np.expm1(np.minimum(y, 0))) - mean) / np.sqrt(
            variance + NORM_EPSILON
        ) * weight + bias
    return graph._replace(features=y)


def _convolve(trained: Trained, layer: Spline | Messages, graph: Graph) -> Doubles:
    """The mean of W(offset)·x over a node's edges, and its root term."""
    settings: Any = trained.network.description
    weights = trained.read(layer, "weight")[0].reshape(layer.width, -1, graph.features.shape[1])
    y = graph.features @ weights[:, layer.taps // 2 if isinstance(layer, Messages) else -1].T
    for target, sources in enumerate(graph.sources):
        for source in sources:
            dt, dx, dy = (a - b for a, b in zip(graph.points[source], graph.points[target], strict=True))
            if isinstance(layer, Messages):
                matrix = weights[:, (dy + layer.reach) * (2 * layer.reach + 1) + dx + layer.reach]
            else:
                matrix = np.einsum("k,okf->of", _blend(settings, dx, dy, -dt), weights[:, :-1])
            y[target] += matrix @ graph.features[source] / len(sources)
    return y


def _blend(settings: SlideDescription, dx: int, dy: int, age: int) -> NDArray[Any]:
    """Each knot's share: a product of hat functions."""
    knots = np.linspace(-settings.reach, settings.reach, settings.knots)
    down, across = (np.maximum(0, 1 - abs(offset - knots) / (knots[1] - knots[0])) for offset in (dy, dx))
    old = age / (settings.longest_edge_us(0, 0) + 1)
    return np.einsum("y,x,t->yxt", down, across, [1 - old, old]).ravel()


def _pool(layer: VoxelPool, graph: Graph, now: int) -> Graph:
    homes, members = [(now, layer.x[x], layer.y[y]) for _, x, y in graph.points], defaultdict(list)
    for index, home in enumerate(homes):
        members[home].append(index)
    numbers = {home: number for number, home in enumerate(members)}
    sources = [
        sorted(
            {numbers[homes[source]] for index in inside for source in graph.sources[index]} - {numbers[home]}
        )
        for home, inside in members.items()
    ]
    return Graph(
        list(members), np.array([graph.features[inside].max(axis=0) for inside in members.values()]), sources
    )
