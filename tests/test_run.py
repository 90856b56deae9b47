import csv
import json
import os
import signal
import subprocess
import sys

import numpy as np
import pytest

import encoders
import farse_deploy as fd
from support import (
    CLASSIFIER,
    COMMAND,
    SENSOR,
    assert_same,
    cli,
    cli_process,
    export_random,
    joined,
    random_events,
    save_events,
)

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and limits")


@pytest.fixture
def recording(events, tmp_path):
    return save_events(tmp_path / "events.npz", events)


def rows_of(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file)) if path.suffix == ".csv" else list(map(json.loads, file))


def test_a_classifiers_results_are_exact_in_every_format(classifier, model, events, recording, tmp_path):
    expected = model.predict(events)
    for name in "out.npz", "out.csv", "out.jsonl":
        summary = cli("run", classifier, recording, "-o", tmp_path / name).stdout
    assert f"Prediction {expected.prediction}" in summary
    assert all(part in summary for part in ("2,000 over", "real time", "native, CPU, float32", "random"))
    assert_same(tmp_path / "out.npz", expected)
    table, lines = rows_of(tmp_path / "out.csv"), rows_of(tmp_path / "out.jsonl")
    assert_same(
        ([int(row["t"]) for row in table], np.float32([[row["logit_0"], row["logit_1"]] for row in table])),
        expected,
    )
    assert_same(([row["t"] for row in lines], np.float32([row["logits"] for row in lines])), expected)
    assert (
        [row["class"] for row in table]
        == [row["class"] for row in lines]
        == [model.classes[best] for best in expected.classes]
    )


def test_a_detectors_boxes_are_written(detector, events, recording, tmp_path):
    expected = fd.load(detector).predict(events)
    for name in "out.csv", "out.jsonl":
        assert "Boxes" in cli("run", detector, recording, "-o", tmp_path / name).stdout
    lines = rows_of(tmp_path / "out.jsonl")
    assert [line["t"] for line in lines] == expected.t.tolist()
    for rows in (
        rows_of(tmp_path / "out.csv"),
        [box | {"t": line["t"]} for line in lines for box in line["boxes"]],
    ):
        for field in "t", "score", "x", "height":
            np.testing.assert_allclose(
                [float(row[field]) for row in rows], expected.boxes()[field], rtol=1e-5
            )


def test_class_names_stay_text(recording, tmp_path):
    names = ['=HYPERLINK("x")', 'a,"b" %s é']
    for index, order in enumerate([names, names[::-1]]):
        bundle = export_random(CLASSIFIER | {"classes": order}, tmp_path)
        for suffix in "csv", "jsonl":
            cli("run", bundle, recording, "-o", tmp_path / f"{index}.{suffix}")
    written = {
        suffix: {row["class"] for path in tmp_path.glob(f"*.{suffix}") for row in rows_of(path)}
        for suffix in ("csv", "jsonl")
    }
    assert written == {"csv": {"'" + names[0], names[1]}, "jsonl": set(names)}


def test_windows_start_at_the_first_event_and_skip_gaps(classifier, model, tmp_path):
    events = random_events(20_000)
    events["t"][12_000:] += 10**15
    cli(
        "run",
        classifier,
        save_events(tmp_path / "a.npz", events),
        "--window-ms",
        70,
        "-o",
        tmp_path / "out.npz",
    )
    numbers = (events["t"] - events["t"][0]) // 70_000
    assert_same(
        tmp_path / "out.npz", joined([model.predict(events[numbers == each]) for each in np.unique(numbers)])
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-o", "out.txt"], "must end in .npz"),
        (["-o", "no/out.csv"], "does not exist"),
        (["-o", "events.npz"], "is the input"),
        (["--device", "GPU"], "no device GPU here"),
    ],
)
def test_bad_arguments_are_refused_before_the_run(classifier, recording, monkeypatch, arguments, message):
    monkeypatch.chdir(recording.parent)
    assert message in cli("run", classifier, recording, *arguments, status=1).stderr
    assert [path.name for path in recording.parent.iterdir()] == ["events.npz"]


def test_a_missing_input_is_one_line(classifier):
    assert cli("run", classifier, "no.dat", status=1).stderr == "Error: no.dat: No such file or directory\n"


def test_input_that_turns_bad_keeps_both_the_earlier_file_and_the_results(classifier, model, tmp_path):
    events = random_events(100_000)
    (tmp_path / "a.csv").write_bytes(encoders.csv(events) + b"oops\n")
    (tmp_path / "out.npz").write_text("earlier")
    errors = cli("run", classifier, tmp_path / "a.csv", "-o", tmp_path / "out.npz", status=1).stderr
    assert "line 100001" in errors
    assert "out.incomplete.npz" in errors
    assert (tmp_path / "out.npz").read_text() == "earlier"
    count = len(np.load(tmp_path / "out.incomplete.npz")["t"])
    assert count > 1000
    assert_same(tmp_path / "out.incomplete.npz", model.predict(events)[:count])


@posix_only
@pytest.mark.parametrize("name", ["out.npz", "out.csv"])
def test_a_full_disk_is_a_clear_error_and_spares_the_earlier_file(classifier, recording, tmp_path, name):
    import resource

    cli("run", classifier, recording, "-o", tmp_path / name)
    earlier = (tmp_path / name).read_bytes()
    process = cli_process(
        "run",
        classifier,
        recording,
        "-o",
        tmp_path / name,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (999, 999)),
    )
    _, errors = process.communicate(timeout=120)
    assert (process.returncode, errors.decode()) == (1, f"Error: {tmp_path / name}: File too large\n")
    assert (tmp_path / name).read_bytes() == earlier
    assert sorted(path.name for path in tmp_path.iterdir()) == ["events.npz", name]


@posix_only
@pytest.mark.parametrize(("number", "name"), [(signal.SIGINT, "out.npz"), (signal.SIGTERM, "out.jsonl")])
def test_a_signal_leaves_a_valid_file_with_every_result(classifier, model, events, tmp_path, number, name):
    with cli_process("run", classifier, "-", "-o", tmp_path / name) as process:
        # The stray comes last, so its warning shows that the command has read everything.
        process.stdin.write(encoders.csv(events) + b"999999,99,99,1\n")
        process.stdin.flush()
        while b"outside the 32x24 sensor" not in (line := process.stderr.readline()):
            assert line
        process.send_signal(number)
        assert process.wait(60) == 128 + number
        assert (process.stderr.read(), b"every result so far" in process.stdout.read()) == (b"", True)
    t = (
        np.load(tmp_path / name)["t"].tolist()
        if name == "out.npz"
        else [row["t"] for row in rows_of(tmp_path / name)]
    )
    assert t == model.predict(events).t.tolist()


def test_a_closed_output_pipe_ends_the_run_quietly(classifier, tmp_path):
    (tmp_path / "a.raw").write_bytes(encoders.evt3(random_events(200_000), SENSOR))
    with cli_process("run", classifier, tmp_path / "a.raw", "-o", "-") as process:
        assert json.loads(process.stdout.readline())["class"] in ("cat", "dog")
        process.stdout.close()
        assert process.wait(60) == 0
        assert b"Error" not in process.stderr.read()


def test_help_imports_nothing_heavy():
    heavy = "{'numpy', 'numba', 'pydantic', 'onnxruntime', 'openvino', 'torch'}"
    program = f"import sys, farse_deploy.cli; sys.exit(len({heavy} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
    for command in "demo", "export", "run", "bench", "train", "eval":
        assert (
            f"farse-deploy {command}"
            in subprocess.check_output([*COMMAND, command, "--help"], text=True).split("Example")[1]
        )
