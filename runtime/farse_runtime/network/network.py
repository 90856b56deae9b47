"""A network of any family, with every size worked out."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from farse_runtime.graphs import Graph
from farse_runtime.network.description import Description
from farse_runtime.network.layers import Layer
from farse_runtime.size import Size

MAX_PARAMETERS = 250_000_000
MAX_STATE_BYTES = 16 * 2**30

BOXES_PER_CELL = 2
BOX_VALUES = 5
HEAD, STABILITY = "classifier", "stability"


class FlopBound(NamedTuple):
    """For one input event."""

    worst: int
    amortized: float | None


@dataclass(frozen=True)
class Network(ABC):
    """`layers` starts with the input, and each comes after those that feed it."""

    description: Description
    sensor: Size
    classes: tuple[str, ...]
    box_grid: Size | None
    layers: tuple[Layer, ...]

    def __post_init__(self) -> None:
        parameters = sum(layer.parameters for layer in self.layers)
        if parameters > MAX_PARAMETERS:
            raise ValueError(
                f"the network has {parameters:,} fused weights, but {MAX_PARAMETERS:,} is the limit"
            )
        state = sum(layer.state_bytes for layer in self.layers)
        if state > MAX_STATE_BYTES:
            raise ValueError(
                f"with every cell active the network's state takes {state / 2**30:.0f} GiB, "
                f"but {MAX_STATE_BYTES // 2**30} GiB is the limit"
            )

    @cached_property
    def outputs(self) -> int:
        return next(layer.width for layer in self.layers if layer.name == HEAD)

    @cached_property
    def has_stability(self) -> bool:
        """Whether each answer comes with a score for how likely it is to stay."""
        return self.layers[-1].name == STABILITY

    @property
    def graphs(self) -> list[Graph]:
        return [graph for layer in self.layers for graph in layer.graphs]

    @property
    def probed(self) -> "Network":
        """The variant that a bundle's probe runs through. It has the same graphs."""
        return self

    def rule(self, whole_sample: bool) -> str | None:
        """The name of the rule that decides which events go on, where the family has a choice."""
        return None

    @property
    def looks_ahead(self) -> bool:
        """Whether a whole sample gives other answers than a stream of it."""
        return self.rule(True) != self.rule(False)

    def summary(self, precision: str) -> str:
        label, words = self.behaviour(whole_sample=True)
        task = f"{self.description.task} of {len(self.classes)} classes"
        return f"{task}, {self.sensor} sensor, {precision} weights, {label.lower()} {words}"

    def flop_bounds(self) -> list[FlopBound]:
        """For each layer, if the family has bounds that hold for any input."""
        return []

    @abstractmethod
    def behaviour(self, whole_sample: bool) -> tuple[str, str]:
        """A label and a few words on the settings that shape its answers, for summaries."""
