"""Options that several commands share, so that they are spelt alike."""

import json
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from farse_runtime.atomic import atomic_file, check_folder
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
BACKEND = click.Choice(BACKENDS, case_sensitive=False)
THREADS = click.IntRange(min=1)

device = click.option("--device", default="CPU", show_default=True, help="Where the backend runs.")

data = click.option(
    "--data",
    required=True,
    metavar="DIR",
    help="A data set's folder, or shapes or motion for generated scenes.",
)


def _writable(context: click.Context, parameter: click.Parameter, path: str | None) -> str | None:
    if path:
        check_folder(Path(path))
    return path


json_path = click.option(
    "--json",
    "json_path",
    metavar="FILE",
    callback=_writable,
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


def say(message: str) -> None:
    click.echo(message, err=True)


def report(text: str, figures: dict[str, Any], json_path: str | None) -> None:
    click.echo(text, err=json_path == "-")
    if json_path == "-":
        click.echo(json.dumps(figures, indent=2))
    elif json_path:
        with atomic_file(Path(json_path)) as target:
            target.file.write(json.dumps(figures, indent=2).encode() + b"\n")
