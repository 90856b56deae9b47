from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from farse_deploy.commands import console, options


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
    help="Repeat it to compare.  [default: native, or the one that has the device]",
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
@options.placement
@click.option(
    "--seconds", type=options.POSITIVE, default=2.0, show_default=True, help="How long to time each case."
)
@options.event_count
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
@options.picture("--report", (".html",), "Write a page with plots")
@click.option("--max-p99-us", type=options.POSITIVE, help="Exit with status 3 if a p99 latency is higher.")
@click.option(
    "--min-rate", type=options.POSITIVE, help="Exit with status 3 if a case does fewer events a second."
)
@options.reading
def bench(
    bundle: str,
    source: str | None,
    count: int,
    all_layers: bool,
    json_path: str | None,
    report: Path | None,
    **given: Any,
) -> None:
    """Measure BUNDLE on a recording, or on a generated scene.

    \b
    Examples:
      farse-deploy bench yolo drive.raw --paced --deadline-us 1000
      farse-deploy bench yolo --packet 500 --backend native --backend openvino --report yolo.html
    """
    from farse_runtime.bundle import Bundle
    from farse_runtime.measure import bench as measuring
    from farse_runtime.measure.report import render

    opened = Bundle(bundle)
    reading = {name: given.pop(name) for name in ("fit", "input_sensor", "columns", "time_unit")}
    events = console.timed_events(source, opened.network.sensor, count, reading)
    settings = measuring.Settings(backlog=bool(report), **given)
    found = measuring.bench(opened, events, source or "a generated scene", settings, console.say)

    console.report(render(found, all_layers), asdict(found) | {"reading": reading}, json_path)
    if report:
        from farse_runtime.pictures.page import write_page

        write_page(found, report)
    for failure in found.failures:
        console.say(f"Limit missed: {failure}")
    if found.failures:
        raise SystemExit(console.CHECK_FAILED)
