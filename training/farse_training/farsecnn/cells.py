"""Runs a convolution's tape: in the native kernels for float32 on a CPU, and in plain PyTorch otherwise.

Both take the inputs `[n, in]`, the fused matrices `[taps, in, 4·width]` and `[width, 4·width]`, the bias, and
the stored states `[rows, 2, width]`. Both return the outputs, and every row's state `[rows, 2, width]`.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from farse_runtime.compiled.arrays import Matrix
from farse_runtime.compiled.host import TILE_VECTORS, padded
from farse_runtime.compiled.jit import direct
from farse_runtime.compiled.matmul import pack
from farse_runtime.compiled.memory import aligned_zeros
from farse_runtime.farsecnn.cell import pack_cell, widen
from farse_runtime.farsecnn.records import NOWHERE, Weights
from farse_training.farsecnn import kernels
from farse_training.farsecnn.tape import LINKS, ROW, Tape


def run_cells(
    x: Tensor, inputs: Tensor, recurrent: Tensor, bias: Tensor, tape: Tape, stored: Matrix
) -> tuple[Tensor, Tensor]:
    native = x.device.type == "cpu" and {x.dtype, inputs.dtype} == {torch.float32}
    run: Any = _Native.apply if native else run_in_torch
    return run(x, inputs, recurrent, bias, tape, stored)


def run_in_torch(
    x: Tensor, inputs: Tensor, recurrent: Tensor, bias: Tensor, tape: Tape, stored: Matrix
) -> tuple[Tensor, Tensor]:
    """Wave j holds every cell's j-th step across the whole batch, so it needs only the wave before."""

    def index(array: Any) -> Tensor:
        return torch.as_tensor(array.astype(np.int64), device=x.device)

    depth = tape.depth[: tape.rows]
    order, sizes = np.argsort(depth, kind="stable"), np.bincount(depth)
    place = np.empty_like(order)
    place[order] = np.arange(len(order))
    links = np.diff(tape.starts[: tape.blocks, LINKS:]).reshape(-1)
    link_tap = np.repeat(np.tile(np.arange(len(inputs)), tape.blocks), links)
    gates = bias.repeat(tape.rows, 1)
    for tap, matrix in enumerate(inputs):
        chosen = np.flatnonzero(link_tap == tap)
        terms = x[index(tape.link_input[chosen])] @ matrix
        gates.index_add_(0, index(place[tape.link_row[chosen]]), terms.to(gates.dtype))

    within_wave = place - (np.cumsum(sizes) - sizes)[depth]
    sources = index(within_wave[tape.previous[order]]).split(sizes.tolist())
    starting = torch.as_tensor(stored).to(gates)
    waves = [torch.cat([starting.new_zeros(1, *starting.shape[1:]), starting])]
    for sums, source in list(zip(gates.split(sizes.tolist()), sources, strict=True))[1:]:
        h, c = waves[-1][source].unbind(1)
        i, f, g, o = (sums + h @ recurrent).chunk(4, dim=1)
        c = f.sigmoid() * c + i.sigmoid() * g.tanh()
        waves.append(torch.stack([o.sigmoid() * c.tanh(), c], dim=1))
    state = torch.cat(waves)[index(place)]
    emitting = sizes[0] + np.flatnonzero(tape.step_output[sizes[0] : tape.rows] != NOWHERE)
    # Adding nothing of the gates keeps every weight in the graph when a batch has no steps.
    out = state[index(emitting[np.argsort(tape.step_output[emitting])]), 0] + 0 * (
        gates[0, 0] + recurrent[0, 0]
    )
    return out, state.detach()


def _zeros(*shape: int) -> Any:
    return aligned_zeros(shape, np.float32)


class _Native(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, x: Tensor, inputs: Tensor, recurrent: Tensor, bias: Tensor, tape: Tape, stored: Matrix
    ) -> tuple[Tensor, Tensor]:
        width = len(recurrent)
        doubling = np.repeat(np.array([1, 1, 2, 1], np.float32), width)
        taps, hidden, offsets = (tensor.numpy(force=True) * doubling for tensor in (inputs, recurrent, bias))
        values = kernels.Pass(
            tape=tape,
            rows=np.arange(tape.rows, dtype=np.uint32),
            x=x.contiguous().numpy(force=True),
            out=_zeros(tape.outputs, padded(width)),
            gates=_zeros(tape.rows, 4 * padded(width)),
            state=_zeros(tape.rows, 2 * padded(width)),
        )
        state = values.state.reshape(tape.rows, 2, -1)[:, :, :width]
        state[1 : 1 + len(stored)] = stored
        direct(kernels.forward)(values, pack_cell(list(taps), hidden, offsets[None]))

        ctx.save_for_backward(
            x, inputs, recurrent, torch.from_numpy(values.gates), torch.from_numpy(values.state)
        )
        ctx.tape, states = tape, torch.from_numpy(state)
        ctx.mark_non_differentiable(states)
        ctx.set_materialize_grads(False)
        return torch.from_numpy(values.out[:, :width]), states

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, d_out: Tensor, d_states: None) -> tuple[Tensor | None, ...]:
        x, inputs, recurrent, gates, state = (tensor.numpy(force=True) for tensor in ctx.saved_tensors)
        tape, (taps, in_width, _), width = ctx.tape, inputs.shape, len(recurrent)
        values = kernels.Pass(
            tape=tape,
            rows=np.arange(tape.rows, dtype=np.uint32),
            x=np.ascontiguousarray(x),
            gates=gates,
            state=state,
        )
        starts = tape.starts[: tape.blocks + 1]
        d = kernels.Gradients(
            transposed=Weights(
                inputs=pack([widen(tap).T for tap in inputs]), recurrent=pack([widen(recurrent).T])
            ),
            out=_zeros(len(d_out), padded(width)),
            x=_zeros(len(x) * ctx.needs_input_grad[0], padded(in_width, TILE_VECTORS)),
            state=_zeros(tape.rows, max(state.shape[1], padded(width, TILE_VECTORS))),
            gates=_zeros(np.diff(starts[:, ROW]).max(initial=0), gates.shape[1]),
            link_row=np.empty(np.diff(starts[:-1, LINKS:]).max(initial=0), np.uint32),
            inputs=_zeros(taps, in_width, gates.shape[1]),
            recurrent=_zeros(width, gates.shape[1]),
            bias=_zeros(1, gates.shape[1]),
        )
        d.out[:, :width] = d_out.numpy(force=True)
        direct(kernels.backward)(values, d)

        def narrow(wide: Matrix) -> Tensor:
            return torch.from_numpy(wide).unflatten(-1, (4, -1))[..., :width].flatten(-2)

        d_x = torch.from_numpy(d.x[:, :in_width]) if ctx.needs_input_grad[0] else None
        return d_x, narrow(d.inputs), narrow(d.recurrent), narrow(d.bias[0]), None, None
