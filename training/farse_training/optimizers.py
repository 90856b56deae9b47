"""The optimizers that a recipe can name."""

from collections.abc import Callable
from typing import Any

import torch
from pytorch_optimizer.optimizer.soap import SOAP
from torch import Tensor, nn

from farse_training.recipe import Recipe


def make_optimizer(
    module: nn.Module, axes: dict[Tensor, tuple[int, ...]], recipe: Recipe
) -> torch.optim.Optimizer:
    """`axes` has the true shapes of the weights that are stored with two axes joined. Biases do not decay."""
    learning = [each for each in module.parameters() if each.requires_grad]
    groups: list[dict[str, Any]] = [
        {
            "params": [each for each in learning if (each.ndim > 1) == decays],
            "weight_decay": recipe.weight_decay * decays,
        }
        for decays in (True, False)
    ]
    if recipe.optimizer == "adamw":
        return torch.optim.AdamW(groups, recipe.learning_rate)
    return _Soap(groups, recipe.learning_rate, axes)


class _Soap(SOAP):
    """SOAP preconditions a tensor axis by axis, so it is shown the true shapes."""

    def __init__(
        self, groups: list[dict[str, Any]], rate: float, axes: dict[Tensor, tuple[int, ...]]
    ) -> None:
        super().__init__(
            groups, rate, betas=(0.9, 0.99), precondition_frequency=20, max_precondition_dim=1024
        )
        self._axes = axes

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss = closure() if closure else None
        stored = {weight: tuple(weight.shape) for weight in self._axes}
        _reshape(self._axes)
        try:
            super().step()
        finally:
            _reshape(stored)
        return loss


def _reshape(shapes: dict[Tensor, tuple[int, ...]]) -> None:
    for weight, shape in shapes.items():
        gradient, weight.data = weight.grad, weight.data.view(shape)
        weight.grad = None if gradient is None else gradient.reshape(shape)
