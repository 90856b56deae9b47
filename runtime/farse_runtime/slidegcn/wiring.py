"""Builds a stream's window, and ties each layer to the buffers that it reads and writes."""

import numpy as np

from farse_runtime.compiled.host import padded
from farse_runtime.intake import Queue
from farse_runtime.network.layers import Layer
from farse_runtime.slidegcn import records
from farse_runtime.slidegcn.layers import Dense, Messages, Nodes, Readout, Spline, Update, VoxelPool
from farse_runtime.slidegcn.levels import Voxels, new_worklist, products
from farse_runtime.slidegcn.network import SlideNetwork
from farse_runtime.slidegcn.records import COLUMNS, Stage, Weights, Window

CHUNK = 1024  # events for one call, which gives at most one answer more


def new_window(network: SlideNetwork, queue: Queue, voxels: Voxels) -> Window:
    """It has no room for nodes yet."""
    settings, (nodes, spline, *_) = network.description, network.layers
    reach, cap = settings.reach, settings.max_degree
    stride, steps = network.sensor.width + 2 * reach, range(-reach, reach + 1)
    pixels = stride * (network.sensor.height + 2 * reach)
    spans = [(settings.longest_edge_us(dx, dy), dy * stride + dx) for dy in steps for dx in steps]
    inside = sorted((span for span in spans if span[0] >= 0), reverse=True)
    longest, near = np.array(inside, np.int64).T.copy()
    return Window(
        first=1,
        end=1,
        table=np.zeros((0, len(COLUMNS)), np.int64),
        back=np.zeros((0, cap), np.uint32),
        features=np.zeros((0, nodes.width), np.float32),
        y=products(0, spline.width),
        dirty=new_worklist(0),
        level=voxels.level,
        column_cell=voxels.column_cell,
        row_cell=voxels.row_cell,
        oldest_in_cell=np.zeros(voxels.size, np.int64),
        newest_in_cell=np.zeros(voxels.size, np.int64),
        reach=reach,
        stride=stride,
        last_node=np.zeros(pixels, np.int64),
        last_t=np.zeros(pixels, np.int64),
        near=near,
        longest=longest,
        hits=np.zeros(len(near), np.uint32),
        found=np.zeros((2, 3 * cap), np.uint32),
        us_per_pixel=settings.us_per_pixel,
        knots=settings.knots,
        length_us=settings.window_us,
        tick_us=max(1, settings.tick_us),
        queue=queue,
        answer_t=np.zeros(CHUNK + 1, np.int64),
    )


def new_stage(layer: Layer, window: Window, voxels: Voxels | None, earlier: list[Stage]) -> Stage:
    stage = Stage(window=window, weights=Weights(), width=layer.width)
    stage.source_rows = stage.out_rows = np.zeros(voxels.size if voxels else 1, np.uint32)
    if voxels:
        stage.level = level = voxels.level
    match layer:
        case Nodes():
            stage.kind = records.NODES
        case Spline():
            stage.kind, stage.source = records.SPLINE, np.zeros((0, padded(layer.in_width)), np.float32)
        case VoxelPool() if earlier[layer.source].kind == records.SPLINE:
            stage.kind, stage.out = records.FIRST_POOL, level.pooled
        case Readout():
            stage.kind, stage.finer = records.READOUT, earlier[layer.source].level
            stage.out = products(1, layer.grid.area * layer.width)
        case VoxelPool():
            stage.kind, stage.finer, stage.out = records.POOL, earlier[layer.source].level, level.pooled
        case Messages():
            stage.kind, stage.source, stage.out = records.MESSAGES, level.pooled, level.messages
            stage.link_count = np.zeros(layer.taps, np.uint32)
            stage.link_source, stage.link_row = np.zeros((2, layer.taps, len(level.members)), np.uint32)
        case Update():
            stage.kind, stage.source, stage.out = records.UPDATE, level.y, level.y
        case Dense():
            stage.kind, stage.source = records.HIDDEN, earlier[layer.source].out
            stage.out = products(1, layer.width)
        case _:
            stage.kind, stage.source = records.ANSWER, earlier[layer.source].out
            stage.out, stage.out_rows = products(CHUNK + 1, layer.width), np.zeros(1, np.uint32)
    return stage
