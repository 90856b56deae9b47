"""Arrays that start on a cache line, and counters that threads share."""

import math
from typing import Any, TypeVar

import numpy as np
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from farse_runtime.compiled.arrays import element

CACHE_LINE = 64
_HUGE_PAGE = 2**21
Scalar = TypeVar("Scalar", bound=np.generic)


def aligned_zeros(shape: int | tuple[int, ...], dtype: type[Scalar], dense: bool = False) -> NDArray[Scalar]:
    """Zeros on a cache line's boundary. The system backs a large array with memory only as it is written.

    A large `dense` array, one that is read from end to end, lies on huge pages where the system has them.
    """
    size = math.prod((shape,) if isinstance(shape, int) else shape) * np.dtype(dtype).itemsize
    # Lines are fetched in pairs. NumPy asks for huge pages once an array is two of them long.
    boundary = _HUGE_PAGE if dense and size >= _HUGE_PAGE // 8 else 2 * CACHE_LINE
    raw = np.zeros(size + 2 * boundary, np.uint8)
    start = -raw.ctypes.data % boundary
    return raw[start : start + size].view(dtype).reshape(shape)


@intrinsic
def acquire(typing: Any, counters: Any, index: Any) -> Any:
    """`counters[index]`, with all that was written before the `release` that set it."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointer = element(context, builder, counters, values[0], [values[1]])
        return builder.load_atomic(pointer, "acquire", 8)

    return types.int64(counters, types.intp), emit


@intrinsic
def release(typing: Any, counters: Any, index: Any, value: Any) -> Any:
    """`counters[index] = value`, after all earlier writes."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        pointer = element(context, builder, counters, values[0], [values[1]])
        builder.store_atomic(values[2], pointer, "release", 8)

    return types.void(counters, types.intp, types.int64), emit
