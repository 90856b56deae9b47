"""Which samples each step of training sees, and at what learning rate.

All of it follows from the seed and the step's number, so resuming or adding processes changes nothing.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from farse_training.recipe import Recipe

_ORDER, _SAMPLE, _STATES = range(3)


@dataclass(frozen=True)
class Schedule:
    """An epoch is cut into rounds of at most `checkpoint_steps` steps, each ending with a checkpoint."""

    recipe: Recipe
    samples: int
    processes: int

    def __post_init__(self) -> None:
        if self.samples * self.recipe.repeats < self.recipe.batch_size:
            raise ValueError(
                f"there are {self.samples} training samples, "
                f"fewer than the batch_size of {self.recipe.batch_size}"
            )
        if self.recipe.batch_size % self.processes:
            raise ValueError(
                f"the batch_size of {self.recipe.batch_size} does not divide among {self.processes} processes"
            )

    @cached_property
    def micro_batch(self) -> int:
        """The largest size up to the recipe's that divides a process's part of a batch."""
        part = self.recipe.batch_size // self.processes
        return max(size for size in range(1, min(part, self.recipe.micro_batch) + 1) if part % size == 0)

    @property
    def accumulation(self) -> int:
        return self.recipe.batch_size // self.processes // self.micro_batch

    @property
    def epoch_steps(self) -> int:
        return self.samples * self.recipe.repeats // self.recipe.batch_size

    @property
    def epoch_rounds(self) -> int:
        return -(-self.epoch_steps // self.recipe.checkpoint_steps)

    @property
    def warm_up(self) -> int:
        """In steps."""
        return self.recipe.warm_up_steps + self.recipe.warm_up_epochs * self.epoch_steps

    def steps_of(self, round: int) -> range:
        start, stop = (number * self.epoch_steps // self.epoch_rounds for number in (round, round + 1))
        return range(start, stop)

    def micro_batches(self, round: int, rank: int) -> Iterator[list[tuple[int, np.random.Generator]]]:
        """Each sample's index, with the generator for its random changes."""
        size, epoch = self.recipe.batch_size, round // self.epoch_rounds
        order = self._generator(_ORDER, epoch).permutation(self.samples * self.recipe.repeats) % self.samples
        for step in self.steps_of(round):
            places = step % self.epoch_steps * size + np.arange(size)
            for part in places.reshape(self.processes, self.accumulation, -1)[rank].tolist():
                yield [(int(order[place]), self._generator(_SAMPLE, epoch, place)) for place in part]

    def generator_for_states(self, round: int) -> np.random.Generator:
        return self._generator(_STATES, round)

    def rate_factor(self, step: int) -> float:
        recipe = self.recipe
        warmth = min(1, (step + 1) / (self.warm_up + 1))
        if recipe.decay_power:
            return warmth * max(0, 1 - step / (recipe.epochs * self.epoch_steps)) ** recipe.decay_power
        period = (recipe.restart_epochs or recipe.epochs) * self.epoch_steps
        return warmth * (1 + math.cos(math.pi * (step % period) / period)) / 2

    def _generator(self, *key: int) -> np.random.Generator:
        return np.random.default_rng([self.recipe.seed, *key])
