"""Builds the graphs of a batch of samples with the runtime's window, and joins them into one."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from farse_runtime import intake
from farse_runtime.compiled.arrays import Longs, Longs2, Matrix
from farse_runtime.compiled.jit import direct
from farse_runtime.events.rules import Events
from farse_runtime.slidegcn.layers import Messages, Readout, Spline, VoxelPool
from farse_runtime.slidegcn.network import SlideNetwork
from farse_runtime.slidegcn.records import CELL
from farse_runtime.slidegcn.router import route
from farse_runtime.slidegcn.state import State


@dataclass(frozen=True)
class BatchGraph:
    """Nodes are numbered through the whole batch, and anew after each pool. An empty sample has none."""

    inputs: Matrix  # of the first block
    homes: dict[int, Longs]  # by pool: the voxel of each node that goes in
    sizes: dict[int, int]  # by pool: how many voxels come out
    sources: dict[int, Longs2]  # by block: [voxel, tap], the source of that edge, or -1
    t: Longs
    ends: list[int]


class Planner:
    def __init__(self, network: SlideNetwork) -> None:
        self._layers, self._state = network.layers, State(network, intake.new_queue(network.sensor))
        self._inputs = next(layer.in_width for layer in network.layers if isinstance(layer, Spline))

    def plan(self, samples: Sequence[Events], features: Sequence[Matrix] | None) -> BatchGraph:
        """Each sample's graph is that of its last window."""
        state, window, spline = self._state, self._state.window, self._state.stages[1]
        inputs, t, ends = [], [], []
        homes, sources, sizes = defaultdict(list), defaultdict(list), dict.fromkeys(state.voxels, 0)
        for place, events in enumerate(samples):
            state.reset()
            state.fill(events, features[place] if features else None)
            direct(route)(spline)
            inputs.append(spline.source[: spline.count, : self._inputs].copy())
            cells = window.table[spline.out_rows[: spline.count], CELL]
            for index, voxels in state.voxels.items():
                layer, level = self._layers[index], voxels.level
                if isinstance(layer, VoxelPool):
                    live = (
                        np.arange(voxels.size * bool(len(cells)))
                        if isinstance(layer, Readout)
                        else voxels.live()
                    )
                    number = np.zeros(voxels.size, np.int64)
                    number[live] = sizes[index] + np.arange(len(live))
                    sizes[index] += len(live)
                    homes[index].append(number[cells])
                    cells = level.parent[live] if level.up else live
                elif isinstance(layer, Messages):
                    around, taps = live[:, None] + level.tap_offset, np.arange(layer.taps)
                    linked = (level.crossing[around, taps] > 0) | (taps == layer.taps // 2)
                    sources[index].append(np.where(linked, number[around], -1))
            t += [window.newest] * bool(spline.count)
            ends.append(len(t))
        joined = (
            {index: np.concatenate(parts) for index, parts in each.items()} for each in (homes, sources)
        )
        return BatchGraph(
            np.concatenate(inputs), next(joined), sizes, next(joined), np.array(t, np.int64), ends
        )
