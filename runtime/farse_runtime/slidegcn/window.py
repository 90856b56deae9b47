"""The sliding window: nodes come and expire, and find their edges through a queue for each pixel."""

import numpy as np

from farse_runtime.compiled.jit import helper, inlined, kernel
from farse_runtime.intake import P, T, X, Y
from farse_runtime.slidegcn.features import fit_normal
from farse_runtime.slidegcn.records import (
    CELL,
    COLUMN,
    DEGREE,
    NEXT_IN_CELL,
    NEXT_WAITER,
    PREVIOUS,
    ROW,
    TIME,
    WAITER,
    Window,
    note,
)
from farse_runtime.slidegcn.voxels import count_edge, count_member


@kernel
def take_tick(window: Window, start: int, stop: int) -> int:
    """Take the queue's events from `start` until an answer is due, or up to `stop`. Returns how far.

    An answer is due before the first event of a later tick, even one that is held back, and at a flush.
    """
    queue, tick = window.queue, window.tick_us
    end = start
    while end < stop and not (window.pending and queue.events[T, end] // tick != window.newest // tick):
        take_events(window, end, end + 1)
        end += 1
    window.due = window.pending and (
        end == queue.count or queue.events[T, end] // tick != window.newest // tick
    )
    if window.due:
        window.answer_t[window.answers] = window.newest
        window.answers += 1
        window.pending = 0
    return end


@kernel
def take_events(window: Window, start: int, stop: int) -> None:
    """The window must have room for them all."""
    events = window.queue.events
    for index in range(start, stop):
        t = window.newest = events[T, index]
        while (
            window.first < window.end
            and window.table[window.first & window.mask, TIME] <= t - window.length_us
        ):
            _expire(window)
        _insert(window, t, events[X, index], events[Y, index], events[P, index])
        window.pending = 1


@helper
def _insert(window: Window, t: int, x: int, y: int, p: int) -> None:
    table, node, mask = window.table, window.end, window.mask
    row, pixel = node & mask, (y + window.reach) * window.stride + x + window.reach
    cell, degree = window.column_cell[x] + window.row_cell[y], _search(window, t, pixel)
    table[row, TIME], table[row, COLUMN], table[row, ROW], table[row, CELL] = t, x, y, cell
    table[row, DEGREE], table[row, WAITER], table[row, NEXT_IN_CELL] = degree, 0, 0
    table[row, PREVIOUS], window.last_node[pixel], window.last_t[pixel] = window.last_node[pixel], node, t
    if window.level.members[cell]:
        table[window.newest_in_cell[cell] & mask, NEXT_IN_CELL] = node
    else:
        window.oldest_in_cell[cell] = node
    window.newest_in_cell[cell] = node
    window.end += 1

    count_member(window.level, cell, 1)
    for edge in range(degree):
        back = window.back[row, edge] = window.found[1, edge]
        count_edge(window.level, table[(node - back) & mask, CELL], cell, 1)
    window.edges += degree
    window.features[row, 0] = 1.0 if p > 0 else -1.0
    if window.features.shape[1] > 1:
        fit_normal(window, row)
    _wait(window, node)


@helper
def _expire(window: Window) -> None:
    """A node keeps its newest candidates, so those it refused have expired already: no search is needed."""
    table, mask = window.table, window.mask
    row = window.first & mask
    cell, waiter = table[row, CELL], table[row, WAITER]
    while waiter:
        following = table[waiter & mask, NEXT_WAITER]
        table[waiter & mask, DEGREE] -= 1
        window.edges -= 1
        count_edge(window.level, cell, table[waiter & mask, CELL], -1)
        _wait(window, waiter)
        waiter = following
    window.oldest_in_cell[cell] = table[row, NEXT_IN_CELL]
    count_member(window.level, cell, -1)
    note(window.level.stale, cell)
    window.first += 1


@inlined
def _wait(window: Window, node: int) -> None:
    """A node's edges have changed. They change again when its oldest neighbour expires."""
    table, row = window.table, node & window.mask
    note(window.dirty, row)
    if table[row, DEGREE]:
        oldest = (node - window.back[row, table[row, DEGREE] - 1]) & window.mask
        table[row, NEXT_WAITER], table[oldest, WAITER] = table[oldest, WAITER], node


@helper
def _search(window: Window, t: int, pixel: int) -> int:
    """Leave in `found[1]` how far back the next node's neighbours are, and count them."""
    table, near, longest, hits, found = window.table, window.near, window.longest, window.hits, window.found
    last_t, node, mask, cap = window.last_t, window.end, window.mask, window.back.shape[1]
    busy = 0
    for place in range(len(near)):  # Most pixels have been quiet, and no branch is spent on those.
        hits[busy] = place
        busy += last_t[pixel + near[place]] >= t - longest[place]

    count, oldest = 0, window.first
    for hit in range(busy):
        other, earliest = window.last_node[pixel + near[hits[hit]]], t - longest[hits[hit]]
        enough = count + cap
        while other >= oldest and table[other & mask, TIME] >= earliest and count < enough:
            found[0, count] = node - other
            count += 1
            other = table[other & mask, PREVIOUS]
        if count >= 2 * cap:
            count = _keep_newest(window, count)
            for place in range(cap):
                found[0, place] = found[1, place]
            oldest = node - found[1, cap - 1]
    return _keep_newest(window, count)


@inlined
def _keep_newest(window: Window, count: int) -> int:
    """Sort `found[0]` into `found[1]`. Counting ranks takes no branches, and goes a vector at a time."""
    candidates, ranked = window.found[0], window.found[1]
    for index in range(count):
        back, rank = candidates[index], np.int32(0)
        for other in range(count):
            rank = np.int32(rank + (candidates[other] < back))
        ranked[rank] = back
    return min(count, window.back.shape[1])
