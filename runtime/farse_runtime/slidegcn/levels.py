"""The grids of voxels that a stream keeps, and how their cells relate."""

import itertools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from farse_runtime.compiled.arrays import Longs, Matrix
from farse_runtime.compiled.host import TILE_VECTORS, padded
from farse_runtime.compiled.memory import aligned_zeros
from farse_runtime.slidegcn.layers import Messages, VoxelPool
from farse_runtime.slidegcn.records import Level, Worklist


def new_worklist(size: int) -> Worklist:
    return Worklist(items=np.zeros(size, np.uint32), listed=np.zeros(size, np.uint32))


def clear_worklist(work: Worklist) -> None:
    work.listed[work.items[: work.count]] = 0
    work.count = 0


def products(rows: int, width: int) -> Matrix:
    """Rows that a matrix product can write to."""
    return aligned_zeros((rows, padded(width, TILE_VECTORS)), np.float32)


class Voxels:
    """The level after `pool`, with room for the `block` that follows it, if one does."""

    def __init__(self, pool: VoxelPool, block: Messages | None, finer: "Voxels | None") -> None:
        self.pool, self.border = pool, block.reach if block else 0
        self.stride = pool.grid.width + 2 * self.border
        self.size = size = self.stride * (pool.grid.height + 2 * self.border)
        # The cell of each column and row of the grid before, as two parts to add.
        self.column_cell: Longs = np.array(pool.x, np.int64) + self.border
        self.row_cell: Longs = (np.array(pool.y, np.int64) + self.border) * self.stride
        pooled = aligned_zeros((size + 1, padded(pool.width)), np.float32)  # the last row is spare
        self.level = level = Level(
            members=np.zeros(size, np.int64), known=np.zeros(size, np.uint32), pooled=pooled, y=pooled
        )
        level.stale, level.changed, level.dirty = (new_worklist(size) for _ in range(3))
        taps = block.taps if block else 0
        level.crossing, level.current = np.zeros((2, size, taps), np.uint32)
        if block:
            steps = range(-self.border, self.border + 1)
            level.tap_offset = np.array([dy * self.stride + dx for dy, dx in itertools.product(steps, steps)])
            level.tap_of = np.zeros(2 * level.tap_offset[-1] + 1, np.int64)
            level.tap_of[level.tap_offset + level.tap_offset[-1]] = np.arange(taps)
            level.messages = products(size * taps, block.width)
            level.y = aligned_zeros((size, padded(block.width)), np.float32)
        if finer:
            self._adopt(finer)

    def live(self) -> Longs:
        return np.flatnonzero(self.level.members)

    def places(self, cells: Longs) -> tuple[NDArray[Any], NDArray[Any]]:
        """The x and y of cells."""
        return cells % self.stride - self.border, cells // self.stride - self.border

    def reset(self) -> None:
        level, live = self.level, self.live()
        level.members[live] = level.crossing[live] = level.known[:] = 0
        level.cells = level.edges = 0
        for work in level.stale, level.changed, level.dirty:
            clear_worklist(work)

    def _adopt(self, finer: "Voxels") -> None:
        rows, columns = (np.arange(len(each)) + finer.border for each in (self.row_cell, self.column_cell))
        children = np.add.outer(rows * finer.stride, columns).ravel()
        parents = np.add.outer(self.row_cell, self.column_cell).ravel()
        finer.level.up, finer.level.parent = self.level.address, np.zeros(finer.size, np.int64)
        finer.level.parent[children] = parents
        self.level.children = children[np.argsort(parents, kind="stable")]
        self.level.child_start = np.cumsum(np.bincount(parents + 1, minlength=self.size + 1))
