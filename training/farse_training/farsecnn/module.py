"""FARSE-CNN as a `torch.nn.Module`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from farse_export.weights import Trained, random_weights
from farse_runtime.compiled.arrays import Longs
from farse_runtime.events.rules import Events
from farse_runtime.farsecnn.layers import Conv, Dropout, Merge, Pool
from farse_runtime.farsecnn.network import FarseNetwork
from farse_runtime.network.layers import Linear
from farse_runtime.network.network import Network
from farse_runtime.output import Output, join
from farse_training.farsecnn.cells import run_cells
from farse_training.farsecnn.planner import BatchPlan, Planner, StoredState
from farse_training.module import Answers, EventModule

# A long sample goes through in pieces when no gradient is wanted, as a pass keeps every step.
_PIECE_EVENTS = 50_000
_FORGET_BIAS = 2.0


class FarseCNN(EventModule):
    """The paper's factorized weights, named as in the authors' checkpoints."""

    network: FarseNetwork

    def __init__(self, source: Network | Trained, seed: int = 0) -> None:
        super().__init__(source if isinstance(source, Trained) else _initial_weights(source, seed))

    def forward(
        self,
        samples: Sequence[Events],
        states: Sequence[StoredState | None] | None = None,
        keep_states: bool = False,
    ) -> Answers:
        """Run whole samples, each from a fresh state or from one of an earlier call's `Answers.states`."""
        self._check(samples)
        self._planner = self._planner or Planner(self.network)
        plan = self._planner.plan(samples, states or [None] * len(samples), keep_states)

        layers = self.network.layers
        features = np.concatenate([np.zeros((0, layers[0].width), np.float32), *plan.features])
        outputs = [torch.from_numpy(features).to(self.get_parameter("classifier.bias"))]
        for index in range(1, len(layers)):
            outputs.append(self._apply_layer(index, outputs, plan))
        return Answers(np.concatenate([np.zeros(0, np.int64), *plan.t]), outputs[-1], plan.ends, plan.finals)

    def answer(self, events: Events) -> Output:
        return self.run_through(events)[0]

    @torch.no_grad()
    def run_through(self, events: Events) -> tuple[Output, StoredState]:
        """A sample of any length, and the state that it leaves."""
        t = events["t"]
        cuts: Any = (
            [] if self.network.looks_ahead else np.unique(np.searchsorted(t, t[_PIECE_EVENTS::_PIECE_EVENTS]))
        )
        parts, state = [], None
        for piece in np.split(events, cuts):
            answers = self([piece], [state], keep_states=True)
            parts.append(self._output(answers))
            state = answers.states[0]
        return join(parts, self.network), state or {}

    def true_shapes(self) -> dict[Tensor, tuple[int, ...]]:
        """A checkpoint stores each tap's matrix as one row."""
        weights = dict(self.named_parameters())
        return {
            weights[name]: (layer.taps, layer.width, layer.in_width)
            for layer in self.network.layers
            if isinstance(layer, Conv) and (name := f"{layer.name}.conv_weights") in weights
        }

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


new_module = FarseCNN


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
