"""Options that several commands share, so that they are spelt alike."""

import math
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any, TypeVar

import click

from farse_runtime.atomic import check_folder
from farse_runtime.backends import BACKENDS

Command = TypeVar("Command", bound=Callable[..., Any])


class _Positive(click.FloatRange):
    name = "number"

    def convert(self, value: Any, parameter: click.Parameter | None, context: click.Context | None) -> float:
        number = float(super().convert(value, parameter, context))
        if not math.isfinite(number):
            self.fail(f"{value} is not a finite number", parameter, context)
        return number


POSITIVE = _Positive(min=0, min_open=True)
BACKEND = click.Choice(list(BACKENDS), case_sensitive=False)
THREADS = click.IntRange(min=1)

backend = click.option("--backend", type=BACKEND, help="[default: native, or the one that has the device]")
device = click.option("--device", default="CPU", show_default=True, help="CPU, NPU, GPU or CUDA.")
threads = click.option("--threads", type=THREADS, default=1, show_default=True, help="For one stream.")
config = click.option("--config", metavar="NET.yaml", help="The YAML of a checkpoint in the authors' format.")
sensor = click.option("--sensor", metavar="WxH", help="The sensor size, if not the model's own.")
placement = click.option("--placement", metavar="FILE", help="Each layer's backend and device, from tune.")
event_count = click.option(
    "--events",
    "count",
    type=click.IntRange(100, 20_000_000),
    default=250_000,
    show_default=True,
    help="How many events to read or generate.",
)

data = click.option(
    "--data",
    required=True,
    metavar="DIR",
    help="A data set's folder, or shapes or motion for generated scenes.",
)


def writable(context: click.Context, parameter: click.Parameter, path: str | None) -> str | None:
    if path:
        check_folder(Path(path))
    return path


def picture(flag: str, suffixes: tuple[str, ...], help: str) -> Callable[[Command], Command]:
    """An option for a file to draw. A wrong name or a missing extra is reported before any work is done."""

    def check(context: click.Context, parameter: click.Parameter, path: str | None) -> Path | None:
        if not path:
            return None
        if Path(path).suffix.lower() not in suffixes:
            raise ValueError(f"the {flag} file must end in {' or '.join(suffixes)}, not {path}")
        check_folder(Path(path))
        import_module("farse_runtime.pictures")
        return Path(path)

    return click.option(flag, metavar="FILE", callback=check, help=f"{help}, as {' or '.join(suffixes)}.")


video = picture("--video", (".gif", ".mp4"), "Draw the events and answers")


json_path = click.option(
    "--json",
    "json_path",
    metavar="FILE",
    callback=writable,
    help="Write every figure here, or to standard output for -.",
)

_READING = [
    click.option(
        "--fit", type=click.Choice(["crop", "scale"]), help="Put another sensor's events on the model's."
    ),
    click.option("--input-sensor", metavar="WxH", help="The input's sensor, if it has no header to say so."),
    click.option("--columns", metavar="LIST", help="The columns of a table with no header, such as x,y,t,p."),
    click.option(
        "--time-unit", type=click.Choice(["s", "ms", "us", "ns"]), help="The unit of a table's times."
    ),
]


def reading(command: Command) -> Command:
    """Adds the options that go to `read_events` under the same names."""
    for option in reversed(_READING):
        command = option(command)
    return command
