"""SlideGCN as a `torch.nn.Module`: the batch model, which computes a whole window at once."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from farse_export.slidegcn.weights import NORM_EPSILON
from farse_export.weights import Trained, random_weights
from farse_runtime.compiled.arrays import Longs, Longs2, Matrix
from farse_runtime.events.rules import Events, concatenate
from farse_runtime.network.layers import Linear
from farse_runtime.network.network import HEAD, STABILITY, Network
from farse_runtime.slidegcn.layers import Dense, Messages, Readout, Update, VoxelPool
from farse_runtime.slidegcn.network import SlideNetwork
from farse_training.module import Answers, EventModule
from farse_training.slidegcn.planner import BatchGraph, Planner


class SlideGCN(EventModule):
    network: SlideNetwork

    def __init__(self, source: Network | Trained, seed: int = 0) -> None:
        super().__init__(source if isinstance(source, Trained) else _initial_weights(source, seed))

    def forward(self, samples: Sequence[Events], features: Sequence[Matrix] | None = None) -> Answers:
        """One output for each sample that has events: the answer to its last window.

        `features` gives each sample's node features `[events, width]`, in place of those from its own events.
        """
        self._check(samples)
        self._planner = self._planner or Planner(self.network)
        batch = list(samples) or [concatenate([])]
        graph = self._planner.plan(batch, features)
        outputs = [torch.from_numpy(graph.inputs).to(self.get_parameter(f"{HEAD}.bias"))]
        for index in range(1, len(self.network.layers)):
            outputs.append(self._apply_layer(index, outputs, graph))
        named = {layer.name: output for layer, output in zip(self.network.layers, outputs, strict=True)}
        stability = named[STABILITY][:, 0] if STABILITY in named else None
        return Answers(graph.t, named[HEAD], graph.ends[: len(samples)], stability=stability)

    def _apply_layer(self, index: int, outputs: list[Tensor], graph: BatchGraph) -> Tensor:
        layer = self.network.layers[index]
        x = outputs[layer.source]
        if isinstance(layer, VoxelPool):
            pooled = _pool(x, graph.homes[index], graph.sizes[index])
            return pooled.view(-1, layer.grid.area * layer.width) if isinstance(layer, Readout) else pooled
        owner: Any = self.get_submodule(layer.name)
        if isinstance(layer, Messages):
            return functional.linear(_gather(x, graph.sources[index]), owner.weight.flatten(1))
        x = functional.linear(x, owner.weight, owner.bias) if isinstance(layer, Linear) else x + owner.bias
        if not isinstance(layer, Dense | Update):
            return x
        norm = owner.norm
        # A frozen layer keeps its statistics too, and one row has none of its own.
        learning = self.training and norm.weight.requires_grad and len(x) > 1
        statistics = norm.running_mean, norm.running_var
        return functional.batch_norm(
            functional.elu(x, inplace=True),
            *statistics,
            norm.weight,
            norm.bias,
            learning,
            self.momentum,
            NORM_EPSILON,
        )


new_module = SlideGCN


def _pool(x: Tensor, homes: Longs, voxels: int) -> Tensor:
    """An embedding bag takes a max with no index for each element, and gives zeros for no members."""
    sizes = np.bincount(homes, minlength=voxels)
    order, starts = (
        torch.as_tensor(each, device=x.device) for each in (np.argsort(homes), sizes.cumsum() - sizes)
    )
    return functional.embedding_bag(order, x, starts, mode="max") if voxels else x


def _gather(x: Tensor, sources: Longs2) -> Tensor:
    """`[voxels, taps·width]`: each source's features over the degree, and the voxel's own in the middle."""
    linked, root = sources >= 0, sources.shape[1] // 2
    shares = linked / np.maximum(1, linked.sum(axis=1, keepdims=True) - 1)
    shares[:, root] = 1
    rows = x.index_select(0, torch.as_tensor(np.maximum(sources, 0).ravel(), device=x.device))
    return (rows * x.new_tensor(shares.reshape(-1, 1))).view(len(x), sources.shape[1] * x.shape[1])


def _initial_weights(network: Network, seed: int) -> Trained:
    """Normalization that starts as the identity, and quiet heads."""
    tensors = random_weights(network, seed).tensors
    for name, value in tensors.items():
        if value.ndim == 1:
            value[:] = name.endswith(("norm.weight", "running_var"))
        elif name in (f"{HEAD}.weight", f"{STABILITY}.weight"):
            value *= 0.2
        else:
            value *= math.sqrt(0.5)
    return Trained(network, tensors)
