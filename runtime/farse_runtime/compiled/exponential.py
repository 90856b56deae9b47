"""The one exponential behind every activation."""

from farse_runtime.compiled.jit import inlined
from farse_runtime.compiled.simd import ROUNDER, Vector, power_of_two


@inlined
def denominator(x: Vector) -> Vector:
    """1 + 2**x, to a relative error of 2e-7. Past ±30, where a gate has long saturated, it stops growing."""
    rounded = x + ROUNDER
    f = x - (rounded - ROUNDER)
    power = 1 + f * (
        0.693147004 + f * (0.240222424 + f * (0.0555073358 + f * (0.00967151299 + f * 0.00132647296)))
    )
    return 1 + power * power_of_two(rounded)
