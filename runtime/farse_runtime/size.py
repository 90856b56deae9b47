"""The size of a sensor, grid or kernel."""

import operator
import re
from typing import Any, NamedTuple

MAX_SIDE = 4096


class Size(NamedTuple):
    width: int
    height: int

    def __str__(self) -> str:
        return f"{self.width}x{self.height}"

    @property
    def area(self) -> int:
        return self.width * self.height


def parse_size(value: Any) -> Size:
    """A size from `"640x480"` or `(640, 480)`."""
    try:
        sides = map(int, re.split("[xX×]", value)) if isinstance(value, str) else map(operator.index, value)
        size = Size(*sides)
    except (TypeError, ValueError):
        raise ValueError(f"a size is WIDTHxHEIGHT, such as 640x480, not {value!r}") from None
    if not all(1 <= side <= MAX_SIDE for side in size):
        raise ValueError(f"each side must be between 1 and {MAX_SIDE}, but the size is {size}")
    return size
