"""Runs a recipe on Lightning, and keeps the run's folder."""

import csv
import io
import logging
import sys
import time
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from farse_export.weights import Trained
from farse_export.weights_file import RUN_WEIGHTS, read_described, save_weights
from farse_runtime.atomic import atomic_file
from farse_runtime.extras import needing
from farse_runtime.network.description import Description
from farse_runtime.network.families import build_network
from farse_training.data.layouts import open_for_training
from farse_training.recipe import Recipe
from farse_training.schedule import Schedule

with needing("train", "training"):
    import torch
    from lightning.pytorch import Callback, Trainer
    from lightning.pytorch.plugins.io import TorchCheckpointIO

    from farse_training.checkpoint import load_checkpoint
    from farse_training.learner import Learner
    from farse_training.stability import StabilityLearner
    from farse_training.start import check_decoys, class_names, starting_module

CHECKPOINT, LOG = "last.ckpt", "log.csv"
_COLUMNS = "epoch", "step", "loss", "validation", "seconds"


@dataclass(frozen=True)
class Hardware:
    device: str = "CPU"
    processes: int = 1  # on each machine
    machines: int = 1


def train(
    recipe: Recipe,
    description: Description,
    data: str,
    folder: Path,
    init: Trained | None,
    hardware: Hardware,
) -> str | None:
    """Train, or go on from the folder's checkpoint. The first process returns a line on the result."""
    if hardware.device == "CUDA" and torch.cuda.device_count() < hardware.processes:
        raise ValueError(
            f"{hardware.processes} CUDA device(s) are needed, but PyTorch sees {torch.cuda.device_count()}"
        )
    training, validation = open_for_training(data, description.sensor, recipe.validation_share)
    network = build_network(
        description.updated(
            sensor=description.sensor or training.sensor or (init.network.sensor if init else None),
            classes=class_names(description.classes, training.classes, training.task == "detection"),
            task=description.task or training.task,
        )
    )
    check_decoys(recipe, network)
    module = starting_module(network, recipe.seed, init)
    schedule = Schedule(recipe, len(training.entries), hardware.processes * hardware.machines)
    if (steps := recipe.epochs * schedule.epoch_steps) < 2 * schedule.warm_up:
        message = f"this run has only {steps} steps, and its warm-up takes {schedule.warm_up}: raise --epochs"
        warnings.warn(message, stacklevel=1)
    learner = (StabilityLearner if recipe.stability else Learner)(module, schedule, training, validation)
    resuming = _check_folder(folder, learner)

    torch.set_num_threads(1)  # The kernels use one core, and PyTorch's idle threads would spin on the others.
    logging.getLogger("lightning.pytorch").setLevel(logging.WARNING)
    logging.getLogger("lightning.fabric").setLevel(logging.WARNING)
    keeper = _Keeper(folder, learner)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="lightning")
        trainer = Trainer(
            accelerator=hardware.device.lower(),
            devices=hardware.processes,
            num_nodes=hardware.machines,
            strategy="ddp" if schedule.processes > 1 else "auto",
            max_epochs=recipe.epochs * schedule.epoch_rounds,
            accumulate_grad_batches=schedule.accumulation,
            gradient_clip_val=recipe.clip_gradients,
            reload_dataloaders_every_n_epochs=1,
            use_distributed_sampler=False,
            callbacks=[keeper],
            plugins=[_AtomicCheckpoints()],
            barebones=True,
        )
        trainer.fit(learner, ckpt_path=folder / CHECKPOINT if resuming else None, weights_only=True)
    if not trainer.is_global_zero:
        return None
    chosen = (
        f"the epoch with the best validation {learner.measure}, {learner.best:.4f}"
        if validation.entries
        else "the last epoch"
    )
    return f"{folder / RUN_WEIGHTS} holds {chosen}. Next: farse-deploy export {folder} -o BUNDLE"


def _check_folder(folder: Path, learner: Learner) -> bool:
    """Whether the folder holds a run to go on with."""
    if not (folder / CHECKPOINT).exists():
        if folder.exists() and any(path.suffix != ".partial" for path in folder.iterdir()):
            raise ValueError(
                f"{folder} holds other files, and no {CHECKPOINT} to go on from: choose another folder"
            )
        folder.mkdir(parents=True, exist_ok=True)
        return False
    checkpoint = load_checkpoint(folder / CHECKPOINT)
    read_described(folder / CHECKPOINT, checkpoint)
    for name in learner.changed_settings(checkpoint["settings"]):
        raise ValueError(
            f"the run in {folder} has another {name}: "
            f"use a new folder, with --init {folder} to keep its weights"
        )
    return True


class _AtomicCheckpoints(TorchCheckpointIO):
    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None) -> None:
        content = io.BytesIO()
        torch.save(checkpoint, content)
        with atomic_file(Path(path)) as target:
            target.file.write(content.getbuffer())


class _Keeper(Callback):
    """Shows progress, and after each round writes the checkpoint, the log and any better weights."""

    def __init__(self, folder: Path, learner: Learner) -> None:
        self._folder, self._learner = folder, learner
        self._rows: list[tuple[Any, ...]] = []
        self._bar: Any = None
        self._clock = 0.0

    def state_dict(self) -> dict[str, Any]:
        return {"rows": self._rows}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self._rows = state_dict["rows"]

    def on_train_start(self, trainer: Trainer, pl_module: Any) -> None:
        schedule = self._learner.schedule
        hidden = None if trainer.is_global_zero else True
        total = schedule.recipe.epochs * schedule.epoch_steps
        self._bar = tqdm(total=total, initial=trainer.global_step, unit=" steps", leave=False, disable=hidden)
        self._clock = time.perf_counter()
        if trainer.global_step and trainer.is_global_zero:
            self._bar.write(f"Going on from step {trainer.global_step} of {total}", sys.stderr)

    def on_train_batch_end(self, trainer: Trainer, *details: Any, **more: Any) -> None:
        self._bar.update(trainer.global_step - self._bar.n)

    def on_train_epoch_end(self, trainer: Trainer, pl_module: Any) -> None:
        learner, step = self._learner, trainer.global_step
        epoch, rest = divmod(step, learner.schedule.epoch_steps)
        loss = float(
            trainer.strategy.reduce(
                torch.tensor(np.mean(learner.losses), device=learner.device), reduce_op="mean"
            )
        )
        if not rest:
            learner.settle_statistics()
        found = None if rest else learner.validate()
        improved = not rest and (found is None or found >= learner.best)
        if improved and found is not None:
            learner.best = found
        seconds = (self._rows[-1][-1] if self._rows else 0) + time.perf_counter() - self._clock
        self._clock = time.perf_counter()
        self._rows.append(
            (round(step / learner.schedule.epoch_steps, 3), step, loss, found, round(seconds, 1))
        )
        self._bar.set_postfix(loss=f"{loss:.4f}")

        # Weights go before the checkpoint that counts them as saved, but never into a folder that has none.
        if improved and not (self._folder / CHECKPOINT).exists():
            trainer.save_checkpoint(self._folder / CHECKPOINT)
        if trainer.is_global_zero and improved:
            save_weights(learner.model.trained(), self._folder / RUN_WEIGHTS)
        trainer.save_checkpoint(self._folder / CHECKPOINT)
        if trainer.is_global_zero:
            self._write_log()
            if not rest:
                result = "" if found is None else f", validation {learner.measure} {found:.4f}"
                self._bar.write(f"Epoch {epoch}: loss {loss:.4f}{result}, {seconds:.0f} s in all", sys.stderr)

    def on_train_end(self, trainer: Trainer, pl_module: Any) -> None:
        self._bar.close()

    def _write_log(self) -> None:
        text = io.StringIO()
        csv.writer(text).writerows([_COLUMNS, *self._rows])
        with atomic_file(self._folder / LOG) as target:
            target.file.write(text.getvalue().encode())
