"""The examples of the README, the docs and each command's help run as they are written."""

import re
import shlex
import shutil

import pytest
import yaml
from click.testing import CliRunner

import encoders
import farse_deploy as fd
from farse_deploy.cli import main
from farse_runtime.events.scenes import generate_scene
from farse_runtime.size import Size
from farse_training.recipe import read_recipe
from support import ROOT, SHARED, cli_process, needs_shared, random_events, save_events

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
# Shorter than a user's, and on less data.
BRIEF = {"bench": {"seconds": 0.01, "count": 2000}, "tune": {"seconds": 0.002}, "train": {"epochs": 1}}


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.MULTILINE | re.DOTALL)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """What the examples take a user to have. The small detector stands in for the paper's."""
    folder, small = tmp_path_factory.mktemp("docs"), Size(64, 48)
    (folder / "recording.dat").write_bytes(encoders.dat(random_events(600)))
    (folder / "drive.raw").write_bytes(encoders.evt3(generate_scene(small, 100_000, 2000).events, small))
    save_events(folder / "atis-304x240.npz", random_events(600))
    for split, count in ("train", 20), ("test", 2):
        for name in "background", "cars":
            (place := folder / f"Prophesee_Dataset_n_cars/n-cars_{split}" / name).mkdir(parents=True)
            for number in range(count):
                (place / f"{number}.dat").write_bytes(encoders.dat(random_events(50, seed=number)))
    for name in "model.ckpt", "config.yaml":
        shutil.copyfile(SHARED / "golden/ncars-small" / name, folder / name)
    fd.export("farse-ncars", folder / "cars")
    fd.export("farse-shapes", folder / "yolo")
    (folder / "runs/cars").mkdir(parents=True)
    shutil.copy(ROOT / "models/farse_models/farse-ncars.safetensors", folder / "runs/cars/model.safetensors")
    return folder


@pytest.fixture
def home(files, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(files, tmp_path / "home"))
    return tmp_path / "home"


def run_commands(text, home):
    for pipe, line in re.findall(r"^\s*(some-recorder \| )?farse-deploy (.*)", text, re.MULTILINE):
        # These two would act on pytest's own process, and have tests of their own.
        words = shlex.split(
            re.sub(r"--(pin|processes) \d", "", line).replace(":4000:200", ":80"), comments=True
        )
        if words[0] == "train":
            shutil.rmtree(home / words[words.index("-o") + 1], ignore_errors=True)
        if pipe:
            assert b'"boxes"' in cli_process(*words).communicate((home / "drive.raw").read_bytes())[0]
            continue
        result = CliRunner().invoke(main, words, catch_exceptions=False, default_map=BRIEF)
        absent = "NPU" in words and "there is no device NPU here" in result.stderr
        limited = "--max-p99-us" in words and result.exit_code == 3
        assert result.exit_code == 0 or absent or limited, f"{line}: {result.output}"


@needs_shared
@pytest.mark.slow
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_examples_run(page, home, monkeypatch):
    run_commands("".join(blocks(page, "sh")), home)
    read = fd.read_events
    monkeypatch.setattr(
        fd, "read_events", lambda source, **more: read(source.replace("camera", "drive.raw"), **more)
    )
    names = {"events": random_events(100), "more_events": random_events(50)}
    for program in blocks(page, "python"):
        exec(program, names)
    for text in blocks(page, "yaml"):
        (path := home / "example.yaml").write_text(text)
        keys = yaml.safe_load(text)
        if "layers" in keys:
            assert "openvino" in fd.load("cars", placement=path).backend
        elif "epochs" in keys:
            assert read_recipe(str(path))[0].epochs == keys["epochs"]
        else:
            assert fd.export(path, "example", random_weights=True).network.classes == tuple(keys["classes"])


@needs_shared
@pytest.mark.slow
@pytest.mark.parametrize("command", main.commands)
def test_each_commands_help_has_examples_that_run(command, home):
    examples = CliRunner().invoke(main, [command, "--help"]).stdout.partition("Example")[2]
    assert f"farse-deploy {command}" in examples
    run_commands(examples, home)


@pytest.mark.parametrize("page", [*PAGES, *sorted(ROOT.glob("models/*/*.md"))], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / name if name else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
