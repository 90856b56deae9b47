import csv
import json
import shutil
import socket
import subprocess
import time

import numpy as np
import pytest
import yaml

import farse_deploy as fd
from farse_export.weights_file import load_weights
from farse_models import recipes
from farse_runtime.events.rules import new_events
from farse_runtime.network.families import build_network
from farse_runtime.size import Size
from farse_training.data.layouts import open_data
from farse_training.recipe import Recipe, read_recipe
from farse_training.schedule import Schedule
from support import (
    COMMAND,
    ROOT,
    SHARED,
    assert_same,
    cli,
    conv,
    dropout,
    needs_shared,
    pool,
    random_events,
    save_events,
    slide,
)

LAYERS = [
    conv(3, 8),
    pool(2),
    dropout(2),
    conv(3, 16),
    {"name": "SparseAdaptiveAvgPool", "output_size": 1},
    conv(1, 16),
]
NETWORK = {"sensor": "32x32", "feature_mode": "dp", "farsecnn_layers": LAYERS}
QUICK = {"epochs": 2, "batch_size": 16, "learning_rate": 0.02, "restart_epochs": None, "clip_gradients": 1}
BUSY = {
    "state_init": {},
    "averaging": 0.9,
    "augment": {"translate": 2},
    "checkpoint_steps": 3,
    "micro_batch": 4,
}


def recipe(folder, **settings):
    (folder / "recipe.yaml").write_text(yaml.safe_dump({"network": NETWORK} | QUICK | settings))
    return folder / "recipe.yaml"


def scores(folder, data):
    cli("export", folder / "run", "-o", folder / "bundle")
    return json.loads(cli("eval", folder / "bundle", "--data", data, "--json", "-", "--threads", 2).stdout)


def weights(run):
    return np.concatenate(
        [value.ravel() for _, value in sorted(load_weights(run / "model.safetensors").tensors.items())]
    )


def test_recognition_from_folders_learns(tmp_path):
    for split, count in ("train", 600), ("test", 100):
        for number, entry in enumerate(open_data(f"motion:{count}", split, Size(32, 32)).entries):
            if entry.label % 2 == 0:
                folder = tmp_path / "data" / split / ("sideways", "upright")[entry.label // 2]
                folder.mkdir(parents=True, exist_ok=True)
                save_events(folder / f"{number}.npz", entry.load().events)
    (tmp_path / "data/test/upright/empty.csv").touch()
    path = recipe(
        tmp_path,
        epochs=4,
        micro_batch=8,
        restart_epochs=2,
        augment={"flip": True, "translate": "anywhere", "window_ms": 80},
    )
    assert (
        "best validation accuracy"
        in cli("train", path, "--data", tmp_path / "data", "-o", tmp_path / "run").stdout
    )
    found = scores(tmp_path, tmp_path / "data")
    assert found["classes"] == ["sideways", "upright"]
    assert found["rules"][0]["scores"]["accuracy"] > 0.85
    assert (len(found["empty_samples"]), found["rules"][0]["scores"]["confusion"][1][2]) == (1, 1)
    assert "1 have no events" in cli("eval", tmp_path / "bundle", "--data", tmp_path / "data").stdout
    with (tmp_path / "run/log.csv").open() as file:
        assert [row["epoch"] for row in csv.DictReader(file) if row["validation"]] == [
            "1.0",
            "2.0",
            "3.0",
            "4.0",
        ]


def test_decoys_teach_what_the_data_never_shows(tmp_path):
    """Training has level lines and specks. Only as decoys does it see the upright lines of the test."""
    generator = np.random.default_rng(0)
    for split, name, width, height in (
        ("train", "line", 20, 1),
        ("train", "other", 1, 1),
        ("test", "line", 20, 1),
        ("test", "other", 1, 20),
    ):
        (folder := tmp_path / "data" / split / name).mkdir(parents=True)
        for number in range(100):
            x, y = (generator.integers(side, size=80) + generator.integers(12) for side in (width, height))
            save_events(folder / f"{number}.npz", new_events(np.arange(80) * 100, x, y, 1))
    path = recipe(tmp_path, epochs=12, validation_share=0, decoys={"label": "other", "share": 0.4})
    cli("train", path, "--data", tmp_path / "data", "-o", tmp_path / "run")
    assert scores(tmp_path, tmp_path / "data")["rules"][0]["scores"]["accuracy"] > 0.9


def test_a_detector_takes_no_decoys(tmp_path):
    network = NETWORK | {"farsecnn_layers": [conv(8, 8, stride=8)]}
    path = recipe(tmp_path, network=network, decoys={"label": "disc"})
    result = cli("train", path, "--data", "shapes:40", "-o", tmp_path / "run", status=1)
    assert "for a classifier, not a detector" in result.stderr


def test_gestures_learn_on_windows_and_hold_on_long_recordings(tmp_path):
    settings = yaml.safe_load(recipes()["motion"].read_text()) | {"epochs": 1, "augment": {"window_ms": 100}}
    cli("train", recipe(tmp_path, **settings), "--data", "motion:4000:200", "-o", tmp_path / "run")
    assert scores(tmp_path, "motion:40:5000")["rules"][0]["scores"]["most_common_accuracy"] > 0.7


@pytest.mark.slow
def test_detection_learns(tmp_path):
    layers = [conv(1, 8), pool(2), conv(3, 16), pool(4), dropout(2), conv(4, 48, stride=4)]
    path = recipe(
        tmp_path,
        network=NETWORK | {"farsecnn_layers": layers},
        epochs=1,
        learning_rate=0.01,
        validation_share=0.01,
    )
    cli("train", path, "--data", "shapes:8000:100", "-o", tmp_path / "run")
    assert scores(tmp_path, "shapes:200:100")["rules"][0]["scores"]["mean_average_precision"] > 0.1
    assert "square" in cli("eval", tmp_path / "bundle", "--data", "shapes:5:100").stdout


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    arguments = "train", recipe(folder, **BUSY), "--data", "motion:400"
    cli(*arguments, "-o", folder / "run")
    return arguments, folder / "run"


def test_a_killed_run_goes_on_to_exactly_the_same_weights(finished, tmp_path):
    arguments, whole = finished
    with subprocess.Popen([*COMMAND, *arguments, "-o", tmp_path / "run"]) as process:
        while not (tmp_path / "run/log.csv").exists():
            assert process.poll() is None
            time.sleep(0.01)
        process.kill()
    assert "Going on from step" in cli(*arguments, "-o", tmp_path / "run").stderr
    np.testing.assert_array_equal(weights(tmp_path / "run"), weights(whole))
    logs = [
        [row[:4] for row in csv.reader((run / "log.csv").read_text().splitlines())]
        for run in (tmp_path / "run", whole)
    ]
    assert logs[0] == logs[1]


def test_two_processes_train_as_one_does(finished, tmp_path, monkeypatch):
    arguments, whole = finished
    with socket.create_server(("127.0.0.1", 0)) as free:
        monkeypatch.setenv("MASTER_PORT", str(free.getsockname()[1]))
    monkeypatch.setenv("MASTER_ADDR", "127.0.0.1")
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", socket.if_indextoname(1))
    result = subprocess.run(
        [*COMMAND, *arguments, "-o", tmp_path / "run", "--processes", "2"],
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert (result.returncode, result.stdout.count("model.safetensors")) == (0, 1), result.stderr
    np.testing.assert_allclose(weights(tmp_path / "run"), weights(whole), atol=2e-3)


def test_a_run_goes_on_for_more_epochs_but_not_with_other_settings(finished, tmp_path):
    arguments, run = finished[0], shutil.copytree(finished[1], tmp_path / "run")
    assert "Epoch" not in cli(*arguments, "-o", run).stderr
    assert "Epoch 3" in cli(*arguments, "-o", run, "--epochs", 3).stderr
    other = recipe(tmp_path, **BUSY, learning_rate=0.5)
    assert "another learning_rate" in cli("train", other, *arguments[2:], "-o", run, status=1).stderr
    assert "holds other files" in cli(*arguments, "-o", tmp_path, status=1).stderr


@pytest.mark.parametrize("source", ["", "last.ckpt", "model.safetensors"])
def test_init_starts_from_a_run_or_its_files(finished, tmp_path, source):
    start = finished[1] / source
    cli(
        "train",
        recipe(tmp_path, epochs=1, learning_rate=1e-9),
        "--data",
        "motion:40",
        "-o",
        tmp_path / "run",
        "--init",
        start,
    )
    events = random_events(300, (32, 32))
    before, after = (
        fd.create_module(each)([events]).logits.numpy(force=True) for each in (start, tmp_path / "run")
    )
    np.testing.assert_allclose(after, before, atol=1e-4)


@needs_shared
def test_init_adapts_the_authors_checkpoint_and_eval_reports_both_rules(tmp_path):
    golden = SHARED / "golden/odd-shapes"
    for label in "ab":
        (tmp_path / "data" / label).mkdir(parents=True)
        save_events(tmp_path / "data" / label / "0.npz", random_events(200, (53, 37), ord(label)))
    authors = golden / "model.ckpt", "--config", golden / "config.yaml"
    cli("export", *authors, "-o", tmp_path / "theirs")
    report = cli("eval", tmp_path / "theirs", "--data", tmp_path / "data").stdout
    assert "rule whole-sample (looking ahead)" in report
    assert "rule first (streamed)" in report
    path = recipe(
        tmp_path,
        network=str(golden / "config.yaml"),
        epochs=1,
        batch_size=2,
        learning_rate=1e-9,
        validation_share=0,
    )
    cli("train", path, "--data", tmp_path / "data", "-o", tmp_path / "run", "--init", *authors)
    fd.export(tmp_path / "run", tmp_path / "ours")
    known, ours = np.load(golden / "expected.npz"), fd.load(tmp_path / "ours")
    assert_same(
        ours.predict(fd.read_events(golden / "events.npz").read()),
        (known["t_first"], known["logits_first"]),
        atol=1e-4,
    )


@pytest.mark.parametrize(
    ("settings", "more", "message"),
    [
        ({"lerning_rate": 1}, [], "lerning_rate: unknown key"),
        ({"batch_size": 999}, [], "fewer than the batch_size"),
        ({}, ["--init", "farse-a"], "has none"),
        ({"network": None}, [], "has no `network`"),
        ({"stability": {}}, [], "pass that as --init"),
        ({"stability": {}}, ["--init", "farse-ncars"], "for the family slidegcn"),
        ({"network": slide(sensor="32x24"), "state_init": {}}, [], "for the family farsecnn"),
        ({"decoys": {"label": 7}}, [], "decoys count as '7', which is not among the classes"),
        ({}, ["--init", ROOT / "tests/format-1/training/run"], "does not fit"),
        ({}, ["--device", "cuda", "--processes", 99], "CUDA device"),
    ],
)
@pytest.mark.filterwarnings("ignore:--init has another")
def test_a_run_that_cannot_start_says_why(tmp_path, settings, more, message):
    assert (
        message
        in cli(
            "train",
            recipe(tmp_path, **settings),
            "--data",
            "motion:40",
            "-o",
            tmp_path / "run",
            *more,
            status=1,
        ).stderr
    )
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("name", recipes())
def test_shipped_recipes_name_whole_networks(name):
    steps, description = read_recipe(name)
    description = description or read_recipe(name.rpartition("-")[0])[1]
    assert bool(steps.stability) == name.endswith("-stability")
    assert build_network(description.updated(classes=description.classes or 4)).outputs > 1


def test_the_schedule_restarts_its_cosine_and_shows_each_sample_once_an_epoch():
    schedule = Schedule(
        Recipe(network="", epochs=30, batch_size=6, micro_batch=2, checkpoint_steps=4),
        samples=60,
        processes=2,
    )
    assert [schedule.rate_factor(step) for step in (0, 50, 100)] == pytest.approx([1, 0.5, 1])
    seen = [
        index
        for round in range(schedule.epoch_rounds)
        for rank in range(2)
        for part in schedule.micro_batches(round, rank)
        for index, _ in part
    ]
    assert sorted(seen) == list(range(60)) != seen


@pytest.mark.parametrize("version", [1, 2])
def test_a_run_of_each_format_still_exports_and_goes_on(tmp_path, version):
    folder = shutil.copytree(ROOT / f"tests/format-{version}/training", tmp_path / "kept")
    kept = np.load(folder / "expected.npz")
    for name in "model.safetensors", "last.ckpt":
        fd.export(folder / "run" / name, tmp_path / "bundle")
        assert_same(fd.load(tmp_path / "bundle").predict(kept["events"]), folder / "expected.npz", atol=1e-5)
    assert (
        "Epoch 2"
        in cli(
            "train", folder / "recipe.yaml", "--data", "motion:20", "-o", folder / "run", "--epochs", 2
        ).stderr
    )


def test_a_slidegcn_learns_and_then_its_state_aware_module_does(tmp_path):
    network = slide(sensor="32x32", classes=None, window_ms=100, us_per_pixel=8000, tick_us=5000)
    settings = {"optimizer": "soap", "decay_power": 0.9, "warm_up_epochs": 1, "micro_batch": 16, "epochs": 10}
    cli(
        "train",
        recipe(tmp_path, network=network, **settings),
        "--data",
        "motion:400",
        "-o",
        tmp_path / "main",
    )
    second = recipe(tmp_path, network=None, stability={"hidden_size": 16}, micro_batch=16)
    result = cli("train", second, "--data", "motion:400", "--init", tmp_path / "main", "-o", tmp_path / "run")

    before, after = (load_weights(tmp_path / name / "model.safetensors") for name in ("main", "run"))
    assert (before.network.has_stability, after.network.has_stability) == (False, True)
    for name, value in before.tensors.items():
        np.testing.assert_array_equal(after.tensors[name], value)
    assert "accuracy of the stability score" in result.stdout
    rule = scores(tmp_path, "motion:200")["rules"][0]
    hasty, careful = rule["early"][0], rule["early"][3]
    assert rule["scores"]["accuracy"] > 0.8
    assert hasty["mean_ms"] < careful["mean_ms"] < 90
    assert careful["accuracy"] > rule["scores"]["accuracy_over_time"][0] + 0.1


def test_the_supplements_schedule_warms_up_and_then_falls_to_zero():
    schedule = Schedule(read_recipe("paper-slidegcn")[0], 1600, 1)
    rates = np.array([schedule.rate_factor(step) for step in range(6000)])
    assert rates.argmax() in (499, 500)
    assert max(rates[0], rates[-1]) < 0.01
    assert rates[3000] == pytest.approx(0.5**0.9)


def test_soap_goes_on_from_a_checkpoint_to_exactly_the_same_weights(tmp_path):
    arguments = (
        "train",
        recipe(tmp_path, optimizer="soap", restart_epochs=1, repeats=6),
        "--data",
        "motion:40",
    )
    cli(*arguments, "-o", tmp_path / "whole")
    for epochs in 1, 2:
        cli(*arguments, "-o", tmp_path / "parts", "--epochs", epochs)
    whole, parts = (
        fd.create_module(tmp_path / name / "last.ckpt").trained().tensors for name in ("whole", "parts")
    )
    np.testing.assert_equal(parts, whole)
