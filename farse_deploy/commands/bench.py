from dataclasses import asdict
from typing import Any

import click

import farse_deploy as fd
from farse_deploy.commands import options

_LIMIT_MISSED = 3


@click.command()
@click.argument("bundle")
@click.argument("source", metavar="[INPUT]", required=False)
@click.option(
    "--packet",
    "packets",
    multiple=True,
    default=["step", "500", "5000"],
    show_default=True,
    metavar="SIZE",
    help="step, a count, a duration such as 1ms, sample, or sample:100ms. Repeat it to compare.",
)
@click.option(
    "--backend",
    "backends",
    type=options.BACKEND,
    multiple=True,
    default=["native"],
    show_default=True,
    help="Repeat it to compare.",
)
@click.option(
    "--threads",
    type=options.THREADS,
    multiple=True,
    default=[1],
    show_default=True,
    help="Repeat it to compare.",
)
@options.device
@click.option(
    "--seconds", type=options.POSITIVE, default=2.0, show_default=True, help="How long to time each case."
)
@click.option(
    "--events",
    "count",
    type=click.IntRange(100, 20_000_000),
    default=250_000,
    show_default=True,
    help="How many events to read or generate.",
)
@click.option("--paced", is_flag=True, help="Also replay at the recording's own clock.")
@click.option("--rate", type=options.POSITIVE, help="Also replay at this many events a second.")
@click.option(
    "--deadline-us", type=options.POSITIVE, help="Find the highest rate whose p99 latency stays within this."
)
@click.option(
    "--pin",
    type=click.IntRange(min=0),
    multiple=True,
    metavar="CPU",
    help="Run only on this CPU. Repeat it for more.",
)
@click.option("--all-layers", is_flag=True, help="Show the table of layers for every case.")
@options.json_path
@click.option("--max-p99-us", type=options.POSITIVE, help="Exit with status 3 if a p99 latency is higher.")
@click.option(
    "--min-rate", type=options.POSITIVE, help="Exit with status 3 if a case does fewer events a second."
)
@options.reading
def bench(
    bundle: str, source: str | None, count: int, all_layers: bool, json_path: str | None, **given: Any
) -> None:
    """Measure BUNDLE on a recording, or on a generated scene.

    \b
    Examples:
      farse-deploy bench yolo drive.raw --paced --deadline-us 1000
      farse-deploy bench yolo --packet 500 --backend native --backend openvino
    """
    from farse_runtime.bundle import Bundle
    from farse_runtime.events.rules import first_events
    from farse_runtime.events.scenes import generate_scene
    from farse_runtime.measure import bench as measuring
    from farse_runtime.measure.report import render

    opened = Bundle(bundle)
    reading = {name: given.pop(name) for name in ("fit", "input_sensor", "columns", "time_unit")}
    if source is None:
        events = generate_scene(opened.network.sensor, 10 * count, count).events
    else:
        with fd.read_events(source, sensor=opened.network.sensor, **reading) as recording:
            events = first_events(recording, count)[:count]
    report = measuring.bench(
        opened, events, source or "a generated scene", measuring.Settings(**given), options.say
    )

    options.report(render(report, all_layers), asdict(report) | {"reading": reading}, json_path)
    for failure in report.failures:
        options.say(f"Limit missed: {failure}")
    if report.failures:
        raise SystemExit(_LIMIT_MISSED)
