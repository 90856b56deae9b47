import tempfile
from pathlib import Path

import pytest

import farse_deploy as fd
from farse_export.slidegcn.reference import run_reference
from farse_export.writer import write_bundle
from support import assert_same, slide, trained_at_random, uneven_events


def check_against_slide_reference(description):
    """Returns the largest in-degree that it met."""
    trained = trained_at_random(description | {"stability_size": None})
    events = uneven_events(300, trained.network.sensor, 1, 0.8)
    answers = list(run_reference(trained, events))
    with tempfile.TemporaryDirectory() as folder:
        out = fd.load(write_bundle(trained, Path(folder)).path).predict(events)
    heads = [answer[-1] for answer in answers]
    assert_same(out, ([head.points[0][0] for head in heads], [head.features[0] for head in heads]), atol=1e-5)
    assert out.stability is None
    return max(len(sources) for answer in answers for sources in answer[0].sources)


@pytest.mark.parametrize("cap", [2, 30])
def test_a_stream_matches_the_float64_reference_where_the_degree_cap_binds(cap):
    assert check_against_slide_reference(slide(max_degree=cap, readout=2, us_per_pixel=2000)) == cap
