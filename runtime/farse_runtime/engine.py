"""What each family provides to a stream: its state, and the way from ready events to answers."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from numpy.typing import NDArray

from farse_runtime.output import Output

Arrays: TypeAlias = dict[str, NDArray[Any]]
Stage: TypeAlias = Literal["start", "routed", "computed", "finished"]
# Takes a layer's index, what has just been done there, and how many kernel or graph calls that took.
Observer: TypeAlias = Callable[[int, Stage, int], None]


def unobserved(index: int, stage: Stage, calls: int) -> None:
    """The observer of a walk that nobody watches."""


@dataclass(frozen=True)
class LayerCount:
    """What a layer has done since its stream was reset."""

    name: str
    events_in: int
    events_out: int
    steps: int
    waves: int
    flops: int
    placed_rows: int  # that a graph runtime took
    placed_flops: int
    batch_flops: int = 0  # to compute each answer from scratch, where a family can
    in_degree: float = 0.0  # the mean, where the layer works on a graph


class Engine(ABC):
    """A family's `engine` module makes one with `new_engine`, and its native weights with `pack_layer`.

    Its `NATIVE_THREADS` says whether a stream can use more than one.
    """

    # If set, the engine runs layer by layer on one thread, and reports each piece of work.
    observer: Observer | None = None

    @abstractmethod
    def run(self, ready: int) -> Output:
        """Take the first `ready` events of the queue. If none is held back after them, it is a flush."""

    def run_sample(self, ready: int) -> Output:
        """`run` for a fresh state, where these events are all that will come."""
        return self.run(ready)

    @abstractmethod
    def reset(self, interrupted: bool) -> None:
        """Forget everything. A call that was interrupted may have left half a plan in the buffers."""

    @abstractmethod
    def counts(self) -> list[LayerCount]: ...

    @abstractmethod
    def touched_bytes(self) -> int: ...

    @abstractmethod
    def layer_output(self, index: int) -> tuple[NDArray[Any], NDArray[Any]]:
        """Copies of `[n, (t, x, y)]` and the features, for a layer that has just "finished"."""

    @abstractmethod
    def arrays(self) -> Arrays:
        """The state, in a form that does not depend on the backend or the CPU."""

    @abstractmethod
    def check_arrays(self, arrays: Arrays, newest: int) -> None:
        """Raise ValueError unless `load_arrays` can take them, with the stream's clock at `newest`."""

    @abstractmethod
    def load_arrays(self, arrays: Arrays) -> None:
        """Fill a fresh state."""
