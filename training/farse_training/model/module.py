"""FARSE-CNN as a `torch.nn.Module`."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from farse_export.weights import Trained, random_weights
from farse_runtime.compiled.arrays import Longs
from farse_runtime.events.rules import Events, check_extent
from farse_runtime.network.layers import Conv, Dropout, Linear, Merge, Pool
from farse_runtime.network.network import Network
from farse_training.model.cells import run_cells
from farse_training.model.planner import BatchPlan, Planner, StoredState

_FORGET_BIAS = 2.0


@dataclass(frozen=True)
class Answers:
    """The outputs of a batch, sample after sample. `answers[i]` is sample i's timestamps and logits."""

    t: Longs
    logits: Tensor
    ends: list[int]
    states: list[StoredState]  # each sample's final state, if that was asked for

    def __len__(self) -> int:
        return len(self.ends)

    def __getitem__(self, sample: int) -> tuple[Longs, Tensor]:
        rows = slice(*list(itertools.pairwise([0, *self.ends]))[sample])
        return self.t[rows], self.logits[rows]


class FarseCNN(nn.Module):
    """The paper's factorized weights, named as in the authors' checkpoints.

    Build it from a network, for fresh weights, or from trained ones. `farse_deploy.create_module` does either
    from a name or a file. Use one module from one thread at a time.
    """

    def __init__(self, source: Network | Trained, seed: int = 0) -> None:
        super().__init__()
        trained = source if isinstance(source, Trained) else _initial_weights(source, seed)
        self.network = trained.network
        self._planner: Planner | None = None
        for name, value in trained.tensors.items():
            *path, leaf = name.split(".")
            owner: nn.Module = self
            for part in path:
                if not hasattr(owner, part):
                    owner.add_module(part, nn.Module())
                owner = owner.get_submodule(part)
            owner.register_parameter(leaf, nn.Parameter(torch.tensor(value, dtype=torch.float32)))

    def forward(
        self,
        samples: Sequence[Events],
        states: Sequence[StoredState | None] | None = None,
        keep_states: bool = False,
    ) -> Answers:
        """Run whole samples, each from a fresh state or from one of an earlier call's `Answers.states`."""
        if isinstance(samples, np.ndarray):
            raise ValueError("the module takes a list of samples: call it with [events]")
        for events in samples:
            check_extent(events, self.network.sensor)
        self._planner = self._planner or Planner(self.network)
        plan = self._planner.plan(samples, states or [None] * len(samples), keep_states)

        layers = self.network.layers
        features = np.concatenate([np.zeros((0, layers[0].width), np.float32), *plan.features])
        outputs = [torch.from_numpy(features).to(self.get_parameter("classifier.bias"))]
        for index in range(1, len(layers)):
            outputs.append(self._apply_layer(index, outputs, plan))
        return Answers(np.concatenate([np.zeros(0, np.int64), *plan.t]), outputs[-1], plan.ends, plan.finals)

    def trained(self) -> Trained:
        """A copy of the weights, for export."""
        return Trained(
            self.network,
            {name: value.detach().float().cpu().numpy().copy() for name, value in self.named_parameters()},
        )

    def true_shapes(self) -> dict[Tensor, tuple[int, ...]]:
        """A checkpoint stores each tap's matrix as one row."""
        weights = dict(self.named_parameters())
        return {
            weights[name]: (layer.taps, layer.width, layer.in_width)
            for layer in self.network.layers
            if isinstance(layer, Conv) and (name := f"{layer.name}.conv_weights") in weights
        }

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_planner": None}

    def _apply_layer(self, index: int, outputs: list[Tensor], plan: BatchPlan) -> Tensor:
        layer = self.network.layers[index]
        x = outputs[layer.source]
        if isinstance(layer, Conv):
            out, rows = run_cells(x, *self._fused(layer), plan.tapes[index], plan.stored[index])
            for final in plan.finals:
                cells, chosen = final[index]
                final[index] = cells, rows[chosen.astype(np.int64)].float().numpy(force=True)
            return out
        if isinstance(layer, Linear):
            return nn.functional.linear(
                x, *(self.get_parameter(f"{layer.name}.{name}") for name in ("weight", "bias"))
            )
        if isinstance(layer, Merge):
            return (
                torch.cat([x, outputs[layer.other]], dim=1) if layer.concatenate else x + outputs[layer.other]
            )
        target = np.concatenate([np.zeros(0, np.int64), *plan.targets.get(index, [])])
        if isinstance(layer, Dropout):
            return x.index_select(0, torch.as_tensor(np.flatnonzero(target >= 0), device=x.device))
        return _pool(x, target, isinstance(layer, Pool) and layer.mean)

    def _fused(self, layer: Conv) -> tuple[Tensor, Tensor, Tensor]:
        owner: Any = self.get_submodule(layer.name)
        lstm = owner.shared_lstm_stack
        inputs = lstm.weight_ih_l0.T[None]
        if hasattr(owner, "conv_weights"):
            inputs = owner.conv_weights.view(layer.taps, layer.width, layer.in_width).mT @ lstm.weight_ih_l0.T
        return inputs, lstm.weight_hh_l0.T, lstm.bias_ih_l0 + lstm.bias_hh_l0


def _pool(x: Tensor, target: Longs, mean: bool) -> Tensor:
    """Most outputs have one input, so each starts as its first, and only the other inputs are scattered."""
    first = np.diff(np.maximum.accumulate(target), prepend=-1) > 0
    firsts, others, places = (
        torch.as_tensor(each, device=x.device)
        for each in (np.flatnonzero(first), np.flatnonzero(~first), target[~first])
    )
    shared, within = places.unique(return_inverse=True)
    out, rest = x.index_select(0, firsts), x.index_select(0, others)
    reduced = out[shared].scatter_reduce(0, within[:, None].expand_as(rest), rest, "mean" if mean else "amax")
    return out.index_copy(0, shared, reduced)


def _initial_weights(network: Network, seed: int) -> Trained:
    """Input weights that keep the signal's scale, forget gates that start open, and a quiet head."""
    tensors = random_weights(network, seed).tensors
    for name, value in tensors.items():
        if value.ndim == 1:
            value[:] = 0
        if name.endswith("bias_ih_l0"):
            value.reshape(4, -1)[1] = _FORGET_BIAS
        elif name.endswith(("weight_hh_l0", "proj_layer.weight", "conv_weights")):
            value *= 0.7
        elif name == "classifier.weight":
            value *= 0.2
    return Trained(network, tensors)
