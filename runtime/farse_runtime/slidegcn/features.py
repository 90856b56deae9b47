"""What the first block knows of a node: its surface normal, and its neighbours at a spline's knots."""

import math

import numpy as np

from farse_runtime.compiled.arrays import Matrix
from farse_runtime.compiled.jit import helper, inlined
from farse_runtime.compiled.rows import clear_row
from farse_runtime.slidegcn.layers import TIME_KNOTS
from farse_runtime.slidegcn.records import COLUMN, DEGREE, ROW, TIME, Window


@inlined
def _edge(window: Window, row: int, edge: int) -> tuple[int, int, int, int]:
    """A neighbour's row, its dx and dy from the node, and how many µs earlier it came."""
    table, other = window.table, (row - window.back[row, edge]) & window.mask
    return (
        other,
        table[other, COLUMN] - table[row, COLUMN],
        table[other, ROW] - table[row, ROW],
        table[row, TIME] - table[other, TIME],
    )


@helper
def fit_normal(window: Window, row: int) -> None:
    """Of the plane age = a·dx + b·dy through the node, with ages in pixels' worth of time.

    The fit is by least squares with a ridge of 1, so a node with few neighbours gets a flat plane.
    """
    xx, xy, yy, xt, yt = 1, 0, 1, 0, 0
    for edge in range(window.table[row, DEGREE]):
        _, dx, dy, age = _edge(window, row, edge)
        xx, xy, yy, xt, yt = xx + dx * dx, xy + dx * dy, yy + dy * dy, xt + dx * age, yt + dy * age
    scale = 1 / ((xx * yy - xy * xy) * float(window.us_per_pixel))
    a, b = (yy * float(xt) - xy * float(yt)) * scale, (xx * float(yt) - xy * float(xt)) * scale
    unit = 1 / math.sqrt(1 + a * a + b * b)
    window.features[row, 1], window.features[row, 2], window.features[row, 3] = a * unit, b * unit, unit


@helper
def describe(window: Window, row: int, out: Matrix, to: int) -> None:
    """Fill `out[to]` with `[y knot, x knot, time knot, feature]`, then the node's own features.

    A degree-1 spline makes an edge's matrix a blend of its knots' matrices. Blending the features instead
    leaves one product for the node, however many edges it has.
    """
    features, knots, reach, degree = window.features, window.knots, window.reach, window.table[row, DEGREE]
    width = features.shape[1]
    one, share = np.float32(1), np.float32(1 / max(1, degree))
    per_pixel, per_us = np.float32((knots - 1) / (2 * reach)), np.float32(1 / (window.longest[0] + 1))
    clear_row(out, to)
    for edge in range(degree):
        other, dx, dy, age = _edge(window, row, edge)
        u, v, old = (
            np.float32(dx + reach) * per_pixel,
            np.float32(dy + reach) * per_pixel,
            np.float32(age) * per_us,
        )
        left, top = min(int(u), knots - 2), min(int(v), knots - 2)
        u, v = u - np.float32(left), v - np.float32(top)
        for down, across, weight in (
            (0, 0, (one - v) * (one - u)),
            (0, 1, (one - v) * u),
            (1, 0, v * (one - u)),
            (1, 1, v * u),
        ):
            start = ((top + down) * knots + left + across) * TIME_KNOTS * width
            late = weight * share * old
            early = weight * share - late
            for feature in range(width):
                out[to, start + feature] += early * features[other, feature]
                out[to, start + width + feature] += late * features[other, feature]
    for feature in range(width):
        out[to, knots * knots * TIME_KNOTS * width + feature] = features[row, feature]
