"""The loss of each task. It is a mean over samples, so it does not depend on how a batch is divided."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from farse_runtime.network.network import BOX_VALUES, BOXES_PER_CELL, Network
from farse_runtime.size import Size
from farse_training.data.sample import Sample
from farse_training.metrics import overlap
from farse_training.module import Answers
from farse_training.recipe import Recipe, YoloLoss


def batch_loss(answers: Answers, samples: Sequence[Sample], network: Network, recipe: Recipe) -> Tensor:
    if network.box_grid:
        return _detection(answers, samples, network.sensor, network.box_grid, recipe.yolo) / len(samples)
    ends = np.array(answers.ends)
    counts, labels = np.diff(ends, prepend=0), np.array([sample.label for sample in samples])
    back = np.arange(recipe.loss_outputs) * counts[:, None] // recipe.loss_outputs
    rows, wanted = (ends[:, None] - 1 - back)[counts > 0], np.repeat(labels[counts > 0], recipe.loss_outputs)
    logits = answers.logits[rows.reshape(-1)]
    if decoys := recipe.decoys:
        logits[:, network.classes.index(decoys.label)] += decoys.offset
    total = functional.cross_entropy(
        logits,
        torch.as_tensor(wanted, device=logits.device),
        reduction="sum",
        label_smoothing=recipe.label_smoothing,
    )
    return total / (len(samples) * recipe.loss_outputs)


def _detection(
    answers: Answers, samples: Sequence[Sample], sensor: Size, grid: Size, weights: YoloLoss
) -> Tensor:
    """YOLO's loss at each labelled moment. A term is a mean over that moment's objects, or its other boxes.

    A cell answers for the largest object whose centre it holds, with whichever of its boxes overlaps it more.
    """
    rows: list[int] = []
    shares, objects = [], []
    for index, sample in enumerate(samples):
        t, moments = answers[index][0], np.unique(sample.boxes["t"])
        for moment, newest in zip(moments, np.searchsorted(t, moments, side="right") - 1, strict=True):
            if newest >= 0:
                boxes = sample.boxes[sample.boxes["t"] == moment].tolist()
                found = {}
                for _, kind, x, y, width, height in sorted(boxes, key=lambda box: box[4] * box[5]):
                    across, down = (
                        np.clip(x / sensor.width, 0, 0.9999) * grid.width,
                        np.clip(y / sensor.height, 0, 0.9999) * grid.height,
                    )
                    sides = min(1, width / sensor.width) ** 0.5, min(1, height / sensor.height) ** 0.5
                    found[int(down) * grid.width + int(across)] = kind, across % 1, down % 1, *sides
                objects += [
                    (len(rows), cell, 1 / len(found) / len(moments), *rest) for cell, rest in found.items()
                ]
                rows.append(answers.ends[index] - len(t) + newest)
                shares.append(1 / len(moments) / (grid.area * BOXES_PER_CELL - len(found)))
    if not rows:
        return answers.logits.sum() * 0

    cells = answers.logits[rows].unflatten(1, (grid.area, -1))
    boxes = cells[..., : BOXES_PER_CELL * BOX_VALUES].unflatten(2, (BOXES_PER_CELL, BOX_VALUES))
    table = torch.tensor(objects, dtype=torch.float64)
    moment, cell, kind = table[:, [0, 1, 3]].long().T.to(cells.device)
    share, truth = table[:, 2].to(cells), table[:, 4:].to(cells)
    guesses = boxes[moment, cell, :, :4].sigmoid()
    shapes = (
        torch.cat([each[..., :2] / each.new_tensor(grid), each[..., 2:] ** 2], -1).double().numpy(force=True)
        for each in (guesses, truth[:, None])
    )
    best = torch.as_tensor(overlap(*shapes).argmax(axis=1), device=cells.device)

    empty = torch.ones_like(boxes[..., 4])
    empty[moment, cell, best] = 0
    each_object = (
        weights.coordinates * (guesses[torch.arange(len(best)), best] - truth).square().mean(1)
        + weights.object * functional.softplus(-boxes[moment, cell, best, 4])
        + weights.classes
        * functional.cross_entropy(cells[moment, cell, BOXES_PER_CELL * BOX_VALUES :], kind, reduction="none")
    )
    each_moment = weights.no_object * (functional.softplus(boxes[..., 4]) * empty).sum((1, 2))
    return each_object @ share + each_moment @ cells.new_tensor(shares)
