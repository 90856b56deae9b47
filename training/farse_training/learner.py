"""The Lightning module: steps, stored states, weight averaging and validation."""

import copy
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np
import torch
from lightning.pytorch import LightningModule
from torch import Tensor

from farse_export.weights_file import describe
from farse_training.augment import augment
from farse_training.data.matching import Matcher
from farse_training.data.sample import DataSet, Sample
from farse_training.decoys import maybe_decoy
from farse_training.losses import batch_loss
from farse_training.metrics import Precision, judge, score
from farse_training.module import EventModule
from farse_training.optimizers import make_optimizer
from farse_training.recipe import Recipe
from farse_training.schedule import Schedule

_CANDIDATES = 4096
_SETTLING = 512  # samples
_SAMPLES = "number of training samples"


class _Round:
    """A sized iterable, which Lightning takes for a data loader."""

    def __init__(self, learner: "Learner") -> None:
        self._learner = learner

    def __len__(self) -> int:
        schedule = self._learner.schedule
        return len(schedule.steps_of(self._learner.current_epoch)) * schedule.accumulation

    def __iter__(self) -> Iterator[Any]:
        return self._learner.schedule.micro_batches(self._learner.current_epoch, self._learner.global_rank)


class Learner(LightningModule):
    """Lightning's epochs are the schedule's rounds. `self.model` holds the weights to ship."""

    def __init__(self, module: EventModule, schedule: Schedule, train: DataSet, validation: DataSet) -> None:
        super().__init__()
        self.schedule, self.recipe, self.network = schedule, schedule.recipe, module.network
        self.learning, self.model = module, copy.deepcopy(module).requires_grad_(False)
        self._train, self._validation = train, validation
        self._matchers = Matcher(train, self.network), Matcher(validation, self.network)
        self._states: list[Any] = []
        self.losses: list[float] = []  # of the current round
        self.best = -1.0

    def train_dataloader(self) -> _Round:
        return _Round(self)

    def transfer_batch_to_device(self, batch: Any, device: torch.device, dataloader_idx: int) -> Any:
        return batch

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return make_optimizer(self.learning, self.learning.true_shapes(), self.recipe)

    def optimizer_step(
        self, epoch: int, batch_idx: int, optimizer: Any, optimizer_closure: Any = None
    ) -> None:
        step = self.global_step
        for group in optimizer.param_groups:
            group["lr"] = self.recipe.learning_rate * self.schedule.rate_factor(step)
        optimizer.step(closure=optimizer_closure)
        decay = min(self.recipe.averaging, step / (step + 9))
        averages, weights = (each.state_dict().values() for each in (self.model, self.learning))
        for average, weight in zip(averages, weights, strict=True):
            average.lerp_(weight, 1 - decay)

    def on_train_epoch_start(self) -> None:
        self.losses = []
        if not (init := self.recipe.state_init):
            return
        entries, generator = self._train.entries, self.schedule.generator_for_states(self.current_epoch)
        wanted = init.states_per_class * (len(self.network.classes) if self.network.box_grid else 1)
        chosen: dict[int, list[Sample]] = {}
        for index in generator.choice(len(entries), min(len(entries), _CANDIDATES), replace=False).tolist():
            if len(samples := chosen.setdefault(entries[index].label, [])) < wanted:
                samples.append(self._matchers[0].load(entries[index]))
        module: Any = self.learning
        self._states = [
            module.run_through(sample.events)[1] for samples in chosen.values() for sample in samples
        ]

    def training_step(self, batch: list[tuple[int, np.random.Generator]], batch_idx: int) -> Tensor:
        loss = self._batch_loss(self.learning, batch)
        if not loss.isfinite():
            raise ValueError(
                f"the loss is {loss.item()} at step {self.global_step}: "
                "lower learning_rate, or set clip_gradients"
            )
        self.losses.append(loss.item())
        return loss

    @torch.no_grad()
    def settle_statistics(self) -> None:
        """Take the model's normalization statistics anew, as running ones lag behind the weights.

        Every process takes the same samples, so all get the same model.
        """
        if not list(self.model.buffers()):
            return
        batches = self.schedule.micro_batches(self.current_epoch, 0)
        for weight, learning in zip(self.model.parameters(), self.learning.parameters(), strict=True):
            weight.requires_grad_(learning.requires_grad)
        for number, batch in enumerate(islice(batches, -(-_SETTLING // self.schedule.micro_batch)), 1):
            self.model.momentum = 1 / number
            self._batch_loss(self.model, batch)
        self.model.requires_grad_(False)

    def validate(self) -> float | None:
        """The score that `measure` names. Each process takes its part of the samples."""
        if not (entries := self._validation.entries):
            return None
        samples = map(self._matchers[1].load, entries[self.global_rank :: self.trainer.world_size])
        parts: list[Any] = [list(map(self._judge, samples))]
        if self.trainer.world_size > 1:
            mine, parts = parts[0], [None] * self.trainer.world_size
            torch.distributed.all_gather_object(parts, mine)
        return self._score([each for part in parts for each in part])

    @property
    def measure(self) -> str:
        return "mAP" if self.network.box_grid else "accuracy"

    def _batch_loss(self, module: EventModule, batch: list[tuple[int, np.random.Generator]]) -> Tensor:
        samples = [self._drawn(index, generator) for index, generator in batch]
        return self._loss(module, samples, [generator for _, generator in batch])

    def _drawn(self, index: int, generator: np.random.Generator) -> Sample:
        sample, sensor = self._matchers[0].load(self._train.entries[index]), self.network.sensor
        if decoys := self.recipe.decoys:
            sample = maybe_decoy(sample, decoys, self.network.classes.index(decoys.label), sensor, generator)
        return augment(sample, self.recipe.augment, sensor, generator)

    def _loss(
        self, module: EventModule, samples: list[Sample], generators: list[np.random.Generator]
    ) -> Tensor:
        starts = {}
        if init := self.recipe.state_init:
            starts["states"] = [
                None if each.random() < init.fresh_share else self._states[each.integers(len(self._states))]
                for each in generators
            ]
        answers = module([sample.events for sample in samples], **starts)
        return batch_loss(answers, samples, self.network, self.recipe)

    def _judge(self, sample: Sample) -> Any:
        return judge(sample, self.model.answer(sample.events))

    def _score(self, judged: list[Any]) -> float:
        scores = score(judged, len(self.network.classes))
        if isinstance(scores, Precision):
            return scores.mean_average_precision
        return scores.accuracy if self.recipe.vote == "last" else scores.most_common_accuracy

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint.update(describe(self.model.trained()), best=self.best, settings=self.settings())

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self.best = checkpoint["best"]

    def settings(self) -> dict[str, Any]:
        """All that must stay the same for a run to go on."""
        network = self.network.description.model_dump(mode="json", exclude_defaults=True)
        return _kept(self.recipe) | {"network": network, _SAMPLES: self.schedule.samples}

    def changed_settings(self, saved: dict[str, Any]) -> list[str]:
        """A key that a checkpoint lacks is newer than it, and had its default."""
        others = {name: saved.get(name) for name in ("network", _SAMPLES)}
        recipe = Recipe.model_validate({name: saved[name] for name in saved.keys() - others} | {"epochs": 1})
        before = _kept(recipe) | others
        return [name for name, value in self.settings().items() if before[name] != value]


def _kept(recipe: Recipe) -> dict[str, Any]:
    return recipe.model_dump(mode="json", exclude={"epochs", "micro_batch", "network"})
