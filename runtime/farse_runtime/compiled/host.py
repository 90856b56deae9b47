"""The vector registers of the CPU that Numba compiles for."""

import platform

from numba import config
from numba.core.codegen import get_host_cpu_features

_ARM = "aarch64", "arm64"


def choose_shape(features: str, machine: str) -> tuple[int, int]:
    """Floats in a register, and rows in a matrix tile, for an LLVM feature list such as `+avx,-avx512f`.

    A tile keeps four accumulators a row, and must leave registers for its operands.
    """
    present = features.split(",")
    if "+avx512f" in present:
        return 16, 6
    if "+avx" in present:
        return 8, 3 if "+fma" in present else 2
    if machine.lower() in _ARM:
        return 4, 5
    return 4, 2


_FEATURES = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
LANES, TILE_ROWS = choose_shape(_FEATURES, platform.machine())
WIDENS_HALVES = "+f16c" in _FEATURES.split(",") or platform.machine().lower() in _ARM
TILE_VECTORS = 4
PANEL = TILE_VECTORS * LANES


def padded(width: int, vectors: int = 1) -> int:
    """`width` rounded up to a multiple of so many vectors."""
    return width + -width % (vectors * LANES)
