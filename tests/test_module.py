import copy

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import farse_deploy as fd
from farse_training.farsecnn.module import FarseCNN
from support import CLASSIFIER, SHARED, assert_same, needs_shared, random_events, streamed, trained_at_random
from test_golden import CASES
from test_properties import expected, networks


def as_arrays(answer):
    t, logits = answer
    return t, logits.numpy(force=True)


@needs_shared
@pytest.mark.parametrize("rule", ["first", "last", "whole-sample"])
@pytest.mark.parametrize("case", CASES)
def test_the_module_gives_the_authors_logits(case, rule):
    folder, key = SHARED / "golden" / case, rule.replace("-", "_")
    module = fd.create_module(folder / "model.ckpt", config=folder / "config.yaml", dropout_rule=rule)
    events, known = fd.read_events(folder / "events.npz").read(), np.load(folder / "expected.npz")
    assert_same(
        as_arrays(module([events[:500], events])[1]), (known[f"t_{key}"], known[f"logits_{key}"]), atol=1e-4
    )


@given(description=networks(), seed=st.integers(0, 1000), shared=st.sampled_from([0.3, 0.9]))
@settings(max_examples=30)
def test_outputs_match_the_reference_and_gradients_match_plain_autograd(description, seed, shared):
    """In float64 the module runs as plain PyTorch operations, as it does on a GPU."""
    trained = trained_at_random(description, seed)
    network, native = trained.network, FarseCNN(trained)
    plain = copy.deepcopy(native).double()
    samples = [random_events(count, network.sensor, seed + count, shared) for count in (150, 0, 40)]
    stored = native(samples[:1], keep_states=True).states[0]
    for module in native, plain:
        answers = module(samples, [None, None, stored])
        assert_same(as_arrays(answers[0]), expected(trained, samples[0], network.dropout_rule), atol=1e-4)
        answers.logits.sin().sum().backward()
    for ours, theirs in zip(native.parameters(), plain.parameters(), strict=True):
        np.testing.assert_allclose(ours.grad, theirs.grad, atol=1e-3 * float(theirs.grad.abs().max()) + 1e-6)


def test_plain_autograd_agrees_with_finite_differences():
    module, samples = FarseCNN(trained_at_random(CLASSIFIER)).double(), [random_events(60, shared=0.6)]
    module(samples).logits.square().sum().backward()
    generator = torch.Generator().manual_seed(0)
    for weight in module.parameters():
        direction, losses = torch.randn(weight.shape, generator=generator, dtype=torch.float64), []
        with torch.no_grad():
            for step in 1e-7, -2e-7:
                weight += step * direction
                losses.append(float(module(samples).logits.square().sum()))
            weight += 1e-7 * direction
        assert (losses[0] - losses[1]) / 2e-7 == pytest.approx(
            float((weight.grad * direction).sum()), rel=1e-3, abs=1e-5
        )


def test_a_stored_state_goes_on_as_a_stream_does(model):
    module, events = FarseCNN(trained_at_random(CLASSIFIER)), random_events(20_000)
    first, second = events[:9000], events[9000:].copy()
    second["t"] += first["t"][-1] - second["t"][0]
    stream = model.stream()
    streamed(stream, [first])
    state = module([first], keep_states=True).states[0]
    assert_same(
        as_arrays(module([first[:50], second], [state, state])[1]), streamed(stream, [second]), atol=1e-5
    )


def test_a_module_trains_in_a_users_loop_and_exports(tmp_path, events):
    module = FarseCNN(trained_at_random(CLASSIFIER).network)
    optimizer = torch.optim.Adam(module.parameters(), 0.01)
    for _ in range(20):
        optimizer.zero_grad()
        _, logits = module([events])[0]
        torch.nn.functional.cross_entropy(logits, torch.ones(len(logits), dtype=torch.long)).backward()
        optimizer.step()
    fd.export(module, tmp_path, classes=["no", "yes"])
    output = fd.load(tmp_path).predict(events)
    assert (output.prediction, output.probabilities[-1, 1] > 0.95) == ("yes", True)
    assert_same(output, as_arrays(module([events])[0]), atol=1e-4)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
def test_cuda_agrees_with_the_cpu(events):
    cpu = FarseCNN(trained_at_random(CLASSIFIER))
    cuda = copy.deepcopy(cpu).cuda()
    for module in cpu, cuda:
        module([events]).logits.sin().mean().backward()
    for ours, theirs in zip(cpu.parameters(), cuda.parameters(), strict=True):
        np.testing.assert_allclose(ours.grad, theirs.grad.cpu(), atol=1e-4)
