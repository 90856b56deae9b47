"""Random networks, on random streams, cut at random, agree with the float64 reference."""

import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import farse_deploy as fd
from farse_export.farsecnn.reference import run_reference
from farse_export.writer import write_bundle
from farse_runtime.farsecnn import workspace
from support import (
    assert_same,
    branch,
    conv,
    described,
    dropout,
    joined,
    pool,
    random_events,
    streamed,
    trained_at_random,
)

widths = st.sampled_from([1, 3, 8, 13, 16, 21, 40])
sides = st.integers(1, 4)
extents = sides | st.builds("{}x{}".format, sides, sides)
submanifolds = st.builds(conv, extents, widths)
reshapers = st.one_of(
    st.builds(conv, extents, widths, extents),
    st.builds(pool, extents, st.sampled_from(["Max", "Avg"])),
    st.builds(
        lambda kind, size: {"name": f"SparseAdaptive{kind}Pool", "output_size": size},
        st.sampled_from(["Max", "Avg"]),
        extents,
    ),
    st.builds(dropout, st.integers(1, 3)),
)


@st.composite
def branches(draw, nested=True):
    common = draw(st.lists(reshapers, max_size=int(nested)))
    chains = st.lists(submanifolds | branches(nested=False) if nested else submanifolds, max_size=2)
    return branch(common + draw(chains), common + draw(chains), draw(st.sampled_from(["add", "cat"])))


@st.composite
def networks(draw):
    start = draw(st.lists(reshapers, max_size=1))
    layers = [*start, draw(submanifolds), *draw(st.lists(submanifolds | reshapers | branches(), max_size=4))]
    return described(
        layers,
        sensor=(draw(st.integers(1, 14)), draw(st.integers(1, 11))),
        feature_mode=draw(st.sampled_from(["dp", "d", "p"])),
        task=draw(st.sampled_from(["classification", "detection"])),
        dropout_rule=draw(st.sampled_from(["first", "last", "whole-sample"])),
    )


def expected(trained, events, rule):
    head = run_reference(trained, events, rule)[-1]
    logits = np.array([event.features for event in head]).reshape(len(head), trained.network.outputs)
    return np.array([event.t for event in head], np.int64), logits


def check_against_reference(description, seed, shared, cuts, backend):
    trained = trained_at_random(description, seed)
    network = trained.network
    events = random_events(200, network.sensor, seed, shared)
    with tempfile.TemporaryDirectory() as folder:
        model = fd.load(write_bundle(trained, Path(folder)).path, backend)
    as_stream = expected(trained, events, network.rule(whole_sample=False))
    assert_same(streamed(model.stream(), np.split(events, sorted(cuts))), as_stream, atol=1e-4)
    stream = model.stream()
    assert_same(
        joined([*(stream.step(*event) for event in events.tolist()), stream.flush()]), as_stream, atol=1e-4
    )
    assert_same(model.predict(events), expected(trained, events, network.dropout_rule), atol=1e-4)


@pytest.mark.parametrize(("backend", "examples"), [("native", 60), ("onnxruntime", 20), ("openvino", 6)])
def test_random_networks_match_the_reference(backend, examples, monkeypatch):
    @settings(max_examples=examples)
    @given(
        description=networks(),
        seed=st.integers(0, 1000),
        shared=st.sampled_from([0.3, 0.8, 0.98]),
        cuts=st.lists(st.integers(0, 200), max_size=8),
        chunk=st.sampled_from([3, 50, 8192]),
    )
    def check(description, seed, shared, cuts, chunk):
        # Small chunks fill the buffers to their bounds, as only long inputs would otherwise.
        monkeypatch.setattr(workspace, "_MOST_EVENTS", chunk)
        check_against_reference(description, seed, shared, cuts, backend)

    check()


@given(
    cuts=st.lists(st.integers(0, 3000), max_size=12),
    shared=st.sampled_from([0.0, 0.5, 0.999]),
    threads=st.integers(1, 4),
)
@settings(max_examples=30)
def test_native_results_are_the_same_to_the_bit_for_any_cuts_and_threads(
    classifier, model, cuts, shared, threads
):
    events = random_events(3000, shared=shared)
    stream = fd.load(classifier, threads=threads).stream()
    assert_same(streamed(stream, np.split(events, sorted(cuts))), model.predict(events))
