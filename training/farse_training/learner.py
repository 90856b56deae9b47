"""The Lightning module: steps, stored states, weight averaging and validation."""

import copy
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from lightning.pytorch import LightningModule
from torch import Tensor

from farse_export.weights_file import describe
from farse_runtime.output import Output, join
from farse_training.augment import augment
from farse_training.data.matching import Matcher
from farse_training.data.sample import DataSet, Sample
from farse_training.losses import batch_loss
from farse_training.metrics import Precision, judge, score
from farse_training.model.module import FarseCNN
from farse_training.model.planner import StoredState
from farse_training.optimizers import make_optimizer
from farse_training.schedule import Schedule

# A long sample goes through in pieces when only its final state is wanted, as a pass keeps every step.
_PIECE_EVENTS = 50_000
_CANDIDATES = 4096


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

    def __init__(self, module: FarseCNN, schedule: Schedule, train: DataSet, validation: DataSet) -> None:
        super().__init__()
        self.schedule, self.recipe, self.network = schedule, schedule.recipe, module.network
        self.learning, self.model = module, copy.deepcopy(module).requires_grad_(False)
        self._train, self._validation = train, validation
        self._matchers = Matcher(train, self.network), Matcher(validation, self.network)
        self._states: list[StoredState] = []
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
        for average, weight in zip(self.model.parameters(), self.learning.parameters(), strict=True):
            average.lerp_(weight.detach(), 1 - decay)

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
        self._states = [
            self._run(self.learning, sample)[1] for samples in chosen.values() for sample in samples
        ]

    def training_step(self, batch: list[tuple[int, np.random.Generator]], batch_idx: int) -> Tensor:
        samples, states = [], []
        for index, generator in batch:
            sample = self._matchers[0].load(self._train.entries[index])
            samples.append(augment(sample, self.recipe.augment, self.network.sensor, generator))
            fresh = not self.recipe.state_init or generator.random() < self.recipe.state_init.fresh_share
            states.append(None if fresh else self._states[generator.integers(len(self._states))])
        loss = batch_loss(
            self.learning([sample.events for sample in samples], states), samples, self.network, self.recipe
        )
        if not loss.isfinite():
            raise ValueError(
                f"the loss is {loss.item()} at step {self.global_step}: "
                "lower learning_rate, or set clip_gradients"
            )
        self.losses.append(loss.item())
        return loss

    def validate(self) -> float | None:
        """Accuracy or mAP. Each process takes its part of the samples."""
        if not (entries := self._validation.entries):
            return None
        samples = map(self._matchers[1].load, entries[self.global_rank :: self.trainer.world_size])
        parts: list[Any] = [[judge(sample, self._run(self.model, sample)[0]) for sample in samples]]
        if self.trainer.world_size > 1:
            mine, parts = parts[0], [None] * self.trainer.world_size
            torch.distributed.all_gather_object(parts, mine)
        scores = score([each for part in parts for each in part], len(self.network.classes))
        if isinstance(scores, Precision):
            return scores.mean_average_precision
        return scores.accuracy if self.recipe.vote == "last" else scores.most_common_accuracy

    @torch.no_grad()
    def _run(self, module: FarseCNN, sample: Sample) -> tuple[Output, StoredState]:
        t = sample.events["t"]
        cuts: Any = (
            np.unique(np.searchsorted(t, t[_PIECE_EVENTS::_PIECE_EVENTS]))
            if self.network.dropout_rule != "whole-sample"
            else []
        )
        parts, state = [], None
        for piece in np.split(sample.events, cuts):
            answers = module([piece], [state], keep_states=True)
            parts.append((answers.t, answers.logits.float().numpy(force=True)))
            state = answers.states[0]
        return join(parts, self.network), state or {}

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint.update(describe(self.model.trained()), best=self.best, settings=self.settings())

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self.best = checkpoint["best"]

    def settings(self) -> dict[str, Any]:
        """All that must stay the same for a run to go on."""
        network = self.network.description.model_dump(mode="json", exclude_defaults=True)
        recipe = self.recipe.model_dump(mode="json", exclude={"epochs", "micro_batch"})
        return recipe | {"network": network, "number of training samples": self.schedule.samples}
