import pytest
import yaml

from farse_models import shipped
from farse_runtime.farsecnn.layers import Axis, Conv
from farse_runtime.network.families import build_network, parse_description
from farse_runtime.network.yaml_file import read_description
from support import branch, conv, described, dropout, pool

PLAIN = """\
feature_mode: dp
sensor: 8x8
classes: 2
farsecnn_layers:
- name: FARSEConv
  kernel_size: 3
  hidden_size: 4
"""


def load(tmp_path, content):
    path = tmp_path / "net.yaml"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return build_network(read_description(path))


@pytest.mark.parametrize(
    ("name", "sensor", "outputs", "convs"),
    [
        ("farse-a", "128x128", 2, 12),
        ("farse-b", "128x128", 2, 12),
        ("farse-b-caltech", "240x180", 101, 12),
        ("farse-yolo", "304x240", 240, 7),
    ],
)
def test_shipped_networks_have_the_papers_shapes(name, sensor, outputs, convs):
    network = build_network(read_description(shipped()[name]))
    assert (str(network.sensor), network.outputs) == (sensor, outputs)
    assert sum(isinstance(layer, Conv) for layer in network.layers) == convs


@pytest.mark.parametrize(
    ("axis", "cells", "padding"),
    [
        (Axis(10, 3, 1), 10, 1),
        (Axis(10, 2, 1), 10, 0),
        (Axis(19, 2, 2), 10, 0),
        (Axis(8, 1, 4), 2, -2),
        (Axis(4, 4, 5), 1, 0),
    ],
)
def test_geometry(axis, cells, padding):
    assert (axis.cells, axis.padding) == (cells, padding)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_the_same(tmp_path, encoding):
    assert load(tmp_path, PLAIN.replace("\n", "\r\n").encode(encoding)) == load(tmp_path, PLAIN)


def test_class_names_stay_text(tmp_path):
    network = load(tmp_path, PLAIN.replace("classes: 2", "classes: [no, on, 007, 1.50]"))
    assert network.classes == ("no", "on", "007", "1.50")


BOMB = "a0: &a0 [x, x, x, x, x, x, x, x, x]\n" + "".join(
    f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12)
)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (PLAIN.replace("dp", "tp"), "whole sample"),
        (PLAIN.replace("hidden_size", "hiden_size"), "hiden_size: unknown key"),
        (PLAIN.replace("FARSEConv", "Conv"), "'Conv'"),
        (PLAIN.replace("size: 4", "size: 0"), "hidden_size.*greater than or equal to 1"),
        (PLAIN.replace("size: 3", "size: [3, 5]"), "ambiguous"),
        (PLAIN.replace("FARSEConv", "SubmanifoldFARSEConv") + "  stride: 2\n", "stride 1"),
        (PLAIN.replace("8x8", "5000x8"), "between 1 and 4096"),
        (PLAIN.replace("sensor: 8x8\n", ""), "--sensor"),
        (PLAIN.replace("classes: 2", "classes: [a, a]"), "2 classes are named 'a'"),
        (PLAIN.replace("classes: 2", 'classes: ["\\e[2J"]'), "printable"),
        (PLAIN + "  hidden_size: 5\n", "line 8 repeats a key"),
        (PLAIN + "\tstride: 1\n", "line 8: not valid YAML"),
        (PLAIN + "x: !!python/object/apply:os.getcwd []\n", "not valid YAML"),
        ("", "empty"),
        ("- 1\n", "expected keys"),
        (b"feature_mode: \xe9\n", "not UTF-8"),
        pytest.param("[" * 5000, "deeper than 32", id="deep"),
        ("a: &a [*a]\n", "deeper than 32"),
        pytest.param(BOMB, "more than 50,000 values", id="aliases"),
        pytest.param("#" * 300_000, "256 KiB", id="large"),
    ],
)
def test_a_bad_file_gets_a_message_that_names_the_cause(tmp_path, content, message):
    with pytest.raises(ValueError, match=message):
        load(tmp_path, content)


@pytest.mark.parametrize(
    ("description", "message"),
    [
        (
            described([conv(1, 4), branch([pool(2)])]),
            "farsecnn.1: its branches could give events at different",
        ),
        (described([conv(1, 4), branch([dropout(2)], [dropout(3)])]), "different positions or times"),
        (described([conv(1, 4), branch([conv(3, 4, stride=1)])]), "different positions or times"),
        (described([branch([conv(3, 4)])]), "raw events"),
        (described([pool(2)], task="detection"), "needs a convolution"),
        (described([conv(33, 4)], sensor="64x64"), "32 is the limit"),
        (described([conv(1, 4)] * 600), "more than 512 layers"),
        (described([conv(9, 4096)] * 2), "fused weights"),
        (described([conv(1, 512)], sensor="4096x4096"), "16 GiB is the limit"),
    ],
)
def test_networks_that_cannot_run_are_refused(description, message):
    with pytest.raises(ValueError, match=message):
        build_network(parse_description(description))


def test_anchors_and_empty_branches_load(tmp_path):
    layer = conv(3, 4)
    text = yaml.safe_dump(described([layer, branch([layer])], sensor="8x8"))
    assert "*id001" in text
    assert "branch_2: null" in text
    assert [layer.name for layer in load(tmp_path, text).layers[1:4]] == [
        "farsecnn.0",
        "farsecnn.1.branch_1.0",
        "farsecnn.1",
    ]
