"""What the PyTorch modules of every family share. A family's `module` has `new_module(source, seed)`."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from farse_export.weights import Trained
from farse_runtime.compiled.arrays import Longs
from farse_runtime.events.rules import Events, check_extent
from farse_runtime.extras import needing
from farse_runtime.network.families import family_module
from farse_runtime.network.network import Network
from farse_runtime.output import Output

with needing("train", "a PyTorch module"):
    import torch
    from torch import Tensor, nn


@dataclass(frozen=True)
class Answers:
    """The outputs of a batch, sample after sample. `answers[i]` is sample i's timestamps and logits."""

    t: Longs
    logits: Tensor
    ends: list[int]
    states: list[Any] = field(default_factory=list)  # each sample's final state, if that was asked for
    stability: Tensor | None = None  # a logit for each output, where the network has that score

    def __len__(self) -> int:
        return len(self.ends)

    def __getitem__(self, sample: int) -> tuple[Longs, Tensor]:
        rows = slice(*list(itertools.pairwise([0, *self.ends]))[sample])
        return self.t[rows], self.logits[rows]


class EventModule(nn.Module):
    """A network's tensors, named as in a weights file. Use one module from one thread at a time."""

    momentum = 0.1  # the share of a batch in the running statistics of any normalization

    def __init__(self, trained: Trained) -> None:
        super().__init__()
        self.network = trained.network
        self._planner: Any = None  # the router's buffers, made on first use
        for name, value in trained.tensors.items():
            *path, leaf = name.split(".")
            owner: nn.Module = self
            for part in path:
                if not hasattr(owner, part):
                    owner.add_module(part, nn.Module())
                owner = owner.get_submodule(part)
            tensor = torch.tensor(value, dtype=torch.float32)
            if leaf.startswith("running_"):
                owner.register_buffer(leaf, tensor)
            else:
                owner.register_parameter(leaf, nn.Parameter(tensor))

    def trained(self) -> Trained:
        """A copy of the weights, for export."""
        return Trained(
            self.network,
            {name: value.detach().float().cpu().numpy().copy() for name, value in self.state_dict().items()},
        )

    def true_shapes(self) -> dict[Tensor, tuple[int, ...]]:
        """Of the weights that are stored with two axes joined."""
        return {}

    @torch.no_grad()
    def answer(self, events: Events) -> Output:
        """The outputs of one whole sample, in the runtime's form."""
        return self._output(self([events]))

    def _output(self, answers: Answers) -> Output:
        stability = (
            None if answers.stability is None else answers.stability.sigmoid().float().numpy(force=True)
        )
        return Output(answers.t, answers.logits.float().numpy(force=True), self.network, stability)

    def _check(self, samples: Sequence[Events]) -> None:
        if isinstance(samples, np.ndarray):
            raise ValueError("the module takes a list of samples: call it with [events]")
        for events in samples:
            check_extent(events, self.network.sensor)

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_planner": None}


def new_module(source: Network | Trained, seed: int = 0) -> EventModule:
    """A bare network gets fresh weights."""
    network = source.network if isinstance(source, Trained) else source
    return family_module("farse_training", network.description.family, "module").new_module(source, seed)
