"""`HalfPrecision` for a FARSE-CNN's graphs in Numba, which is quick enough for a whole data set."""

import numba
import numpy as np

from farse_runtime.backends.onnx_weights import read_constants
from simulated import HalfPrecision

_ONE, _TWO = np.float32(1), np.float32(2)


def _sigmoids():
    """For every float16 number, by the top 19 bits of its float32 form."""
    halves = np.arange(2**16, dtype=np.uint16).view(np.float16)
    x, table = halves[np.isfinite(halves)].astype(np.float32), np.zeros(2**19, np.float32)
    table[x.view(np.uint32) >> 13] = (0.5 + 0.5 * np.tanh(x.astype(np.float64) / 2)).astype(np.float16)
    return table


@numba.njit(inline="always")
def _half(x):
    """Veltkamp's splitting keeps 11 bits. Below 2**-14, float16 counts in steps of 2**-24."""
    wide, tiny = x * np.float32(8193), x + np.float32(0.75) - np.float32(0.75)
    return wide - (wide - x) if abs(x) >= np.float32(2**-14) else tiny


@numba.njit(nogil=True)
def _product(rows, x, y, weight, bias):
    for row in range(rows):
        for column in range(x.shape[1]):
            x[row, column] = _half(x[row, column])
    np.dot(x[:rows], weight, y[:rows])
    for row in range(rows):
        for column in range(y.shape[1]):
            y[row, column] = _half(y[row, column] + bias[0, column])


@numba.njit(nogil=True)
def _step(rows, terms, h, c, h_next, c_next, weight, bias, gates, sigmoids):
    _product(rows, h, gates, weight, bias)
    width, bits, doubled = h.shape[1], gates.view(np.uint32), h_next.view(np.uint32)
    for row in range(rows):
        for column in range(4 * width):
            gates[row, column] = _half(gates[row, column] + _half(terms[row, column]))
        for column in range(4 * width):
            gates[row, column] = sigmoids[bits[row, column] >> 13]
        i, f, g, o = gates[row].reshape(4, width)
        for unit in range(width):
            added = _half(i[unit] * _half(_TWO * g[unit] - _ONE))
            c_next[row, unit] = _half(_half(f[unit] * _half(c[row, unit])) + added)
            h_next[row, unit] = _TWO * c_next[row, unit]
        for unit in range(width):
            h_next[row, unit] = _half(o[unit] * _half(_TWO * sigmoids[doubled[row, unit] >> 13] - _ONE))


class QuickHalfPrecision(HalfPrecision):
    sigmoids = _sigmoids()

    def compile(self, graph, rows, stored_rows):
        weight, *bias = (
            each.astype(np.float16).astype(np.float32) for each in read_constants(self.bundle, graph)
        )
        return weight, bias[0] if bias else np.zeros_like(weight[:1])

    def attach(self, compiled, graph, buffers):
        arguments = *buffers.values(), *compiled
        if graph.kind == "step":
            arguments += np.zeros_like(buffers["terms"]), self.sigmoids
        kernel = _step if graph.kind == "step" else _product
        return lambda rows: kernel(rows, *arguments)
