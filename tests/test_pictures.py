import json
import re
import subprocess
import sys
from html.parser import HTMLParser

import av
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from farse_runtime.output import Output
from farse_runtime.pictures.frames import PALETTE
from farse_runtime.pictures.video import Film
from support import CLASSIFIER, cli, export_random, random_events, save_events, slide

NASTY = "$\\a$<script>&"


def frames(path):
    with av.open(path) as container:
        return [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]


@pytest.mark.parametrize("suffix", ["gif", "mp4"])
def test_a_video_has_a_frame_for_each_span_with_events(classifier, events, tmp_path, suffix):
    events["t"][1000:] += 10**12
    source, video = save_events(tmp_path / "in.npz", events), tmp_path / f"out.{suffix}"
    cli("run", classifier, source, "--video", video, "--frame-ms", 10, "-o", tmp_path / "out.csv")
    assert len(frames(video)) == len(np.unique((events["t"] - events["t"][0]) // 10_000))
    assert (tmp_path / "out.csv").exists()


def test_the_demo_draws_its_boxes_in_under_a_megabyte(tmp_path):
    cli("demo", "--video", tmp_path / "demo.gif")
    assert (tmp_path / "demo.gif").stat().st_size < 10**6
    colours = frames(tmp_path / "demo.gif")[-1].astype(int) @ [2**16, 2**8, 1]
    assert {*PALETTE[:3]} < set(colours.flat)
    assert set(PALETTE[6:8]) & set(colours.flat)


def test_no_events_give_one_frame(classifier, events, tmp_path):
    cli("run", classifier, save_events(tmp_path / "in.npz", events[:0]), "--video", tmp_path / "out.gif")
    assert len(frames(tmp_path / "out.gif")) == 1


@given(st.lists(st.integers(0, 2000), max_size=10))
@settings(max_examples=20)
def test_each_frame_has_its_own_events_and_the_newest_answer_however_they_come(model, cuts):
    events, shown, stream = random_events(2000), [], model.stream()
    film = Film(model.network, 7000, 0, lambda part, answer, seconds: shown.append((part, answer)))
    for packet in film.watching(np.split(events, sorted(cuts))):
        film.add_answers(stream.push(packet))
    film.add_answers(stream.flush())
    film.finish()
    np.testing.assert_array_equal(np.concatenate([part for part, _ in shown]), events)
    t = model.predict(events).t
    assert [answer.t.tolist() for _, answer in shown] == [
        t[t <= part["t"][-1]][-1:].tolist() for part, _ in shown
    ]


def test_a_clock_that_jumps_back_starts_the_film_anew(model):
    shown, events = [], random_events(500)
    film, late = (
        Film(model.network, 5000, 0, lambda part, answer, seconds: shown.append(len(part))),
        events.copy(),
    )
    late["t"] += 10**7
    film.add_events(late)
    film.add_answers(Output(late["t"][:1], np.zeros((1, 2), np.float32), model.network))
    film.add_events(events)
    film.finish()
    assert sum(shown) == 1000
    assert shown[: len(shown) // 2] == shown[len(shown) // 2 :]


def test_the_page_is_whole_and_keeps_names_as_text(classifier, events, tmp_path):
    source, page = save_events(tmp_path / "<script>&$a$.npz", events), tmp_path / "out.html"
    options = "--seconds", 0.02, "--backend", "native", "--backend", "onnxruntime", "--report", page
    cli("bench", classifier, source, *options)
    tags, parser = [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append(tag)
    parser.feed(text := page.read_text("utf-8"))
    assert tags.count("svg") == 4
    assert "script" not in tags
    assert "&lt;script&gt;&amp;$a$" in text
    assert not re.findall(r'(?:src|href)="[^#]', text)


def test_a_page_does_not_change_what_the_limits_mean(classifier, tmp_path):
    options = "--seconds", 0.02, "--packet", 500, "--max-p99-us", 0.001, "--json", "-"
    result = cli("bench", classifier, *options, "--report", tmp_path / "out.html", status=3)
    assert "packets of 500" in json.loads(result.stdout)["failures"][0]


@pytest.mark.parametrize("description", [CLASSIFIER, slide()], ids=["farsecnn", "slidegcn"])
def test_eval_plots_with_names_as_text(description, tmp_path):
    for name in "a", NASTY:
        (tmp_path / "data" / name).mkdir(parents=True)
        save_events(tmp_path / "data" / name / "0.npz", random_events(300))
    bundle = export_random(description | {"classes": ["a", NASTY]}, tmp_path)
    cli("eval", bundle, "--data", tmp_path / "data", "--plot", tmp_path / "out.svg")
    text = (tmp_path / "out.svg").read_text()
    assert "$\\a$&lt;script&gt;&amp;" in text
    assert "Accuracy over time" in text
    assert ("each stability" in text) == (description is not CLASSIFIER)


def test_eval_plots_a_detector(tmp_path):
    cli("export", "farse-shapes", "-o", tmp_path / "shapes")
    cli("eval", tmp_path / "shapes", "--data", "shapes:20", "--plot", tmp_path / "out.png")
    with Image.open(tmp_path / "out.png") as image:
        assert len(image.getcolors(10**6)) > 10


def test_a_wrong_name_or_a_missing_extra_is_refused_before_any_work(tmp_path):
    assert "must end in .gif or .mp4" in cli("run", "no", "no", "--video", "out.avi", status=1).stderr
    program = "import sys; sys.modules['av'] = None; from farse_deploy.cli import main; main()"
    command = [sys.executable, "-c", program, "demo", "--video", "out.gif"]
    assert (
        'pip install "farse-deploy[pictures]"'
        in subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stderr
    )
