"""What commands read and print alike. Results go to standard output, and progress to standard error."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from farse_runtime.atomic import atomic_file

if TYPE_CHECKING:
    from farse_runtime.events.reading import Recording
    from farse_runtime.events.rules import Events
    from farse_runtime.size import Size

CHECK_FAILED = 3  # the exit status; 1 is for bad input, and 2 for bad usage


def check_apart(output: str | None, source: str | None) -> None:
    paths = [Path(name) for name in (output, source) if name and Path(name).exists()]
    if len(paths) == 2 and paths[0].samefile(paths[1]):
        raise ValueError(f"the output {output} is the input: choose another name")


def timed_events(source: str | None, sensor: "Size", count: int, reading: dict[str, Any]) -> "Events":
    """The start of a recording, or of a generated scene."""
    from farse_runtime.events.reading import read_events
    from farse_runtime.events.rules import first_events
    from farse_runtime.events.scenes import generate_scene

    if source is None:
        return generate_scene(sensor, 10 * count, count).events
    with read_events(source, sensor=sensor, **reading) as recording:
        events = first_events(recording, count)[:count]
    if not len(events):
        raise ValueError(f"{source} has no events to time")
    return events


def with_progress(recording: "Recording") -> Iterator["Events"]:
    """A bar on standard error, if that is a terminal."""
    from tqdm import tqdm

    with tqdm(unit=" events", unit_scale=True, leave=False, delay=0.3, disable=None) as bar:
        for packet in recording:
            yield packet
            if total := recording.estimated_events:
                bar.total = max(total, bar.n + len(packet))
            bar.update(len(packet))


def say(message: str) -> None:
    click.echo(message, err=True)


def report(text: str, figures: dict[str, Any], json_path: str | None) -> None:
    click.echo(text, err=json_path == "-")
    if json_path == "-":
        click.echo(json.dumps(figures, indent=2))
    elif json_path:
        with atomic_file(Path(json_path)) as target:
            target.file.write(json.dumps(figures, indent=2).encode() + b"\n")
