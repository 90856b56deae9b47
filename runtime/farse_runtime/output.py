"""What a stream returns."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from farse_runtime import boxes
from farse_runtime.network.network import Network


@dataclass(frozen=True, slots=True, eq=False)
class Output:
    """The network's answers, one for each timestamp that reached the head. The arrays are yours to keep."""

    t: NDArray[np.int64]  # [n], in µs
    logits: NDArray[np.float32]  # [n, outputs]
    network: Network = field(repr=False)
    stability: NDArray[np.float32] | None = None  # [n], from 0 to 1, where the model has that score

    def __len__(self) -> int:
        return len(self.t)

    def __getitem__(self, index: int | slice) -> "Output":
        """Some of the answers: `out[-1]` holds only the newest."""
        rows = index if isinstance(index, slice) else [index]
        stability = None if self.stability is None else self.stability[rows]
        return Output(self.t[rows], self.logits[rows], self.network, stability)

    @property
    def classes(self) -> NDArray[np.intp]:
        """`[n]`: the index of each answer's best class."""
        best: NDArray[np.intp] = self._class_logits().argmax(axis=1)
        return best

    @property
    def probabilities(self) -> NDArray[np.float32]:
        """`[n, classes]`."""
        logits = self._class_logits()
        odds: NDArray[np.float32] = np.exp(logits - logits.max(axis=1, keepdims=True))
        odds /= odds.sum(axis=1, keepdims=True)
        return odds

    @property
    def prediction(self) -> str | None:
        """The name of the newest answer's class, or None if there is no answer."""
        newest = self[-1:].classes
        return self.network.classes[newest[0]] if len(newest) else None

    def until_stable(self, min_stability: float) -> tuple["Output", bool]:
        """The answers up to the first with that stability, or all of them, and whether there was one."""
        if self.stability is None:
            raise ValueError(
                "this model has no stability score: that takes a SlideGCN with a state-aware module"
            )
        stable = np.flatnonzero(self.stability >= min_stability)
        return (self[: stable[0] + 1], True) if len(stable) else (self, False)

    def boxes(self, min_score: float = 0.5, iou: float = 0.5) -> NDArray[np.void]:
        """A detector's boxes, answer by answer and best first, after non-maximum suppression.

        The fields are `output` (the row of `logits`), `t`, `class_id`, `score`, and the centre `x`, `y` with
        `width` and `height` in pixels.
        """
        if self.network.box_grid is None:
            raise ValueError("this model is a classifier: use .classes or .probabilities, not .boxes()")
        return boxes.decode(self.t, self.logits, self.network.sensor, self.network.box_grid, min_score, iou)

    def _class_logits(self) -> NDArray[np.float32]:
        if self.network.box_grid is not None:
            raise ValueError("this model is a detector: use .boxes(), which gives each box's class")
        return self.logits


def join(parts: Sequence[Output], network: Network) -> Output:
    if len(parts) == 1:
        return parts[0]

    def joined(name: str, dtype: type, *row: int) -> NDArray[Any]:
        return np.concatenate([np.empty((0, *row), dtype), *(getattr(part, name) for part in parts)])

    stability = joined("stability", np.float32) if network.has_stability else None
    return Output(joined("t", np.int64), joined("logits", np.float32, network.outputs), network, stability)
