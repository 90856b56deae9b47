import json

import pytest
import yaml

from support import (
    SHARED,
    cli,
    conv,
    described,
    dropout,
    export_random,
    needs_shared,
    pool,
    save_events,
    slide,
)


def inspect(*arguments):
    return json.loads(cli("inspect", *arguments, "--json", "-").stdout)


@pytest.mark.parametrize(
    ("name", "bound"), [("farse-a", "2.042"), ("farse-b", "0.338"), ("farse-yolo", "0.155")]
)
def test_the_bounds_of_the_papers_table_5(name, bound):
    assert f"{bound} MFLOP/event amortized" in cli("inspect", name).stdout


def test_regular_convolutions_follow_equations_4_to_6(tmp_path):
    layers = [conv(3, 4, stride=1), conv(3, 6, stride=2), pool(2, "Avg"), dropout(2), conv(1, 5)]
    (tmp_path / "net.yaml").write_text(yaml.safe_dump(described(layers, sensor="32x24")))
    report = inspect(tmp_path / "net.yaml")
    first, second = 9 * 8 * 4 * (4 + 2 + 0.5), 9 * (8 * 6 * (6 + 4 + 0.5) + 4 * 6 * 8)
    assert [layer["worst_flops"] for layer in report["layers"][1:4]] == [first, second, 9 * 2 * 6]
    assert report["layers"][2]["amortized_flops"] == second
    assert report["totals"]["amortized_flops"] is None
    assert "does not hold" in cli("inspect", tmp_path / "net.yaml").stdout


def test_a_recording_adds_what_the_stream_counted(classifier, model, events, tmp_path):
    report, stream = inspect(classifier, save_events(tmp_path / "in.npz", events)), model.stream()
    stream.run_sample(events)
    assert [layer["events_out"] for layer in report["layers"]] == [
        layer.events_out for layer in stream.layers
    ]
    assert report["totals"]["counted_flops"] == pytest.approx(stream.flops / len(events))
    assert all(layer["counted_flops"] <= layer["worst_flops"] for layer in report["layers"])
    step = next(layer for layer in report["layers"] if layer["name"] == "farsecnn.4")
    assert (step["grid"], step["parameters"], step["state_bytes"]) == ("8x6", 80 * (90 + 20 + 1), 48 * 160)


def test_a_slidegcn_shows_the_batch_ratio_and_the_in_degree(events, tmp_path):
    text = cli("inspect", export_random(slide(), tmp_path), save_events(tmp_path / "in.npz", events)).stdout
    assert "in-degree" in text
    assert "times that" in text


def test_an_empty_recording_counts_nothing(classifier, events, tmp_path):
    assert inspect(classifier, save_events(tmp_path / "in.npz", events[:0]))["totals"]["counted_flops"] == 0


@needs_shared
def test_a_bare_network_takes_a_recording_too():
    text = cli("inspect", "farse-yolo", SHARED / "streams/atis-304x240.npz").stdout
    assert "Counted  0.157 MFLOP/event" in text
