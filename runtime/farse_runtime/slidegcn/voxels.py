"""Keeps count of the events in each voxel, and of the finer edges behind each coarse one."""

from farse_runtime.compiled.jit import inlined
from farse_runtime.slidegcn.records import Level, level_at, note


@inlined
def count_member(level: Level, cell: int, step: int) -> None:
    """An event comes (1) or goes (-1), on this level and all above it."""
    while True:
        level.members[cell] += step
        level.cells += step * (level.members[cell] == (step > 0))
        if not level.up:
            return
        cell, level = level.parent[cell], level_at(level.up)


@inlined
def count_edge(level: Level, source: int, target: int, step: int) -> None:
    """A finer edge comes (1) or goes (-1). The next level hears only of the first and the last."""
    while source != target and len(level.tap_offset):
        tap = level.tap_of[source - target + len(level.tap_of) // 2]
        level.crossing[source, tap] += step
        if level.crossing[source, tap] != (step > 0):
            return
        level.edges += step
        note(level.dirty, target)
        note(level.changed, source)
        source, target, level = level.parent[source], level.parent[target], level_at(level.up)
