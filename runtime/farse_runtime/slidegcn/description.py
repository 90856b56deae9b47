"""A SlideGCN as users write it down."""

import math
from fractions import Fraction
from typing import Annotated, Literal, Self

import pydantic
from pydantic import BeforeValidator, Field

from farse_runtime.network.description import MAX_WIDTH, Description
from farse_runtime.size import MAX_SIDE

MAX_BLOCKS = 16
MAX_MICROSECONDS = 10**10

# Table 1 of the paper's supplement, by depth.
_CHANNELS = 64, 128, 256, 512, 512, 512
_VOXELS = {depth: (4, 8, 16, 32, 64)[:depth] for depth in range(2, 6)} | {6: (4, 8, 12, 24, 32, 64)}
_USUAL_DEPTH = 4

Width = Annotated[int, Field(ge=1, le=MAX_WIDTH)]
Side = Annotated[int, Field(ge=1, le=MAX_SIDE)]


class SlideDescription(Description):
    family: Literal["slidegcn"]
    task: Literal["classification"] | None = None
    features: Annotated[Literal["nvs", "evs"], BeforeValidator(lambda name: str(name).lower())]
    us_per_pixel: int = Field(ge=1, le=MAX_MICROSECONDS)  # the time that counts as far as one pixel
    radius: float = Field(5, gt=1, le=32)
    max_degree: int = Field(30, ge=1, le=256)
    window_ms: float = Field(50, ge=0.001, le=MAX_MICROSECONDS / 1000)
    tick_us: int = Field(1000, ge=0, le=MAX_MICROSECONDS)  # 0 answers every timestamp
    depth: Annotated[int, Field(ge=2, le=6)] | None = None
    channels: Annotated[tuple[Width, ...], Field(min_length=1, max_length=MAX_BLOCKS)] | None = None
    voxels: Annotated[tuple[Side, ...], Field(min_length=1, max_length=MAX_BLOCKS)] | None = None
    knots: int = Field(3, ge=2, le=9)  # of the first block's spline, along x and along y
    readout: int = Field(1, ge=1, le=2)  # cells along each side of the last max
    head_size: Width = 256
    stability_size: Width | None = None  # of the state-aware module, if there is one

    @pydantic.model_validator(mode="after")
    def _check_blocks(self) -> Self:
        if len(self._depths) > 1:
            raise ValueError("depth, channels and voxels give different numbers of blocks")
        if self._depths - _VOXELS.keys() and not (self.channels and self.voxels):
            raise ValueError("the paper has depths 2 to 6: for another, give both channels and voxels")
        if self.voxels and list(self.voxels) != sorted(self.voxels):
            raise ValueError(f"voxels may not shrink from block to block, as {list(self.voxels)} do")
        return self

    @property
    def _depths(self) -> set[int]:
        return {self.depth or 0, len(self.channels or ()), len(self.voxels or ())} - {0}

    @property
    def blocks(self) -> list[tuple[int, int]]:
        """Each block's channels, and the side of the voxels after it, in pixels."""
        depth = max(self._depths, default=_USUAL_DEPTH)
        return list(zip(self.channels or _CHANNELS[:depth], self.voxels or _VOXELS[depth], strict=True))

    @property
    def window_us(self) -> int:
        return round(self.window_ms * 1000)

    @property
    def reach(self) -> int:
        """The most pixels that an edge spans along an axis."""
        return math.ceil(self.radius) - 1

    def longest_edge_us(self, dx: int, dy: int) -> int:
        """The largest dt with (dx² + dy²)·τ² + dt² < R²·τ², or -1 if there is none."""
        room = math.ceil((Fraction(self.radius) ** 2 - dx * dx - dy * dy) * self.us_per_pixel**2)
        return math.isqrt(room - 1) if room > 0 else -1
