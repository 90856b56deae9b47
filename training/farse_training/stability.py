"""Trains the state-aware module, which says whether a prediction will stay as it is."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from farse_runtime.events.rules import Events
from farse_runtime.network.network import STABILITY
from farse_training.data.sample import DataSet, Sample
from farse_training.learner import Learner
from farse_training.module import EventModule
from farse_training.schedule import Schedule


class StabilityLearner(Learner):
    def __init__(self, module: EventModule, schedule: Schedule, train: DataSet, validation: DataSet) -> None:
        module.requires_grad_(False).get_submodule(STABILITY).requires_grad_(True)
        super().__init__(module, schedule, train, validation)

    @property
    def measure(self) -> str:
        return "accuracy of the stability score"

    def _loss(
        self, module: EventModule, samples: list[Sample], generators: list[np.random.Generator]
    ) -> Tensor:
        logits, labels = self._scores(module, samples, [each.random() for each in generators])
        return functional.binary_cross_entropy_with_logits(logits, labels.to(logits), reduction="sum") / max(
            1, len(labels)
        )

    @torch.no_grad()
    def _judge(self, sample: Sample) -> Any:
        logits, labels = self._scores(self.model, [sample], [0.5])
        return ((logits > 0) == labels).tolist()

    def _score(self, judged: list[Any]) -> float:
        return float(np.mean([right for each in judged for right in each] or [0]))

    def _scores(
        self, module: EventModule, samples: list[Sample], phases: list[float]
    ) -> tuple[Tensor, Tensor]:
        """The score's logit at some moments of each sample, and whether the class stays from then on.

        The sample's end only settles the labels. Its own would always be yes.
        """
        count = self.recipe.stability.moments if self.recipe.stability else 0
        starts = [
            start
            for sample, phase in zip(samples, phases, strict=True)
            for start in _starts(sample.events, count, phase)
        ]
        answers = module(starts)
        classes = answers.logits.argmax(1).view(-1, count + 1)
        stays = (classes == classes[:, -1:]).flip(1).cumprod(1).flip(1).bool()
        return answers.stability.view(-1, count + 1)[:, :-1].flatten(), stays[:, :-1].flatten()


def _starts(events: Events, count: int, phase: float) -> list[Events]:
    """The sample up to each of `count` evenly spaced moments, and then all of it."""
    if not len(events):
        return []
    t = events["t"]
    moments = t[0] + ((np.arange(count) + phase) / count * (t[-1] - t[0])).astype(np.int64)
    return [*(events[:end] for end in np.searchsorted(t, moments, side="right")), events]
