from pathlib import Path
from typing import Any

import click

from farse_deploy.commands import console, options


@click.command()
@click.argument("bundle")
@click.argument("source", metavar="[INPUT]", required=False)
@click.option(
    "-o", "--output", metavar="FILE", callback=options.writable, help="[default: BUNDLE.placement.yaml]"
)
@click.option(
    "--packet",
    default="500",
    show_default=True,
    metavar="SIZE",
    help="What your program pushes, as for bench.",
)
@click.option("--device", "devices", multiple=True, help="Try only this one. Repeat it for more.")
@options.threads
@click.option(
    "--seconds", type=options.POSITIVE, default=0.3, show_default=True, help="The length of a trial."
)
@options.event_count
@options.reading
def tune(
    bundle: str,
    source: str | None,
    output: str | None,
    packet: str,
    devices: tuple[str, ...],
    threads: int,
    seconds: float,
    count: int,
    **reading: Any,
) -> None:
    """Find the fastest backend and device for each layer.

    It times BUNDLE on a recording or a generated scene, and writes a placement.

    \b
    Example:
      farse-deploy tune yolo drive.raw --packet 5ms
      farse-deploy run yolo drive.raw --placement yolo.placement.yaml
    """
    from farse_runtime.backends.placement import write_placement
    from farse_runtime.bundle import Bundle
    from farse_runtime.measure import tune as tuning
    from farse_runtime.measure.feeds import make_feed

    opened = Bundle(bundle)
    console.check_apart(output, source)
    feed = make_feed(packet, console.timed_events(source, opened.network.sensor, count, reading))
    found = tuning.tune(opened, feed, devices, threads, seconds, console.say)
    path = Path(output or f"{opened.path.resolve()}.placement.yaml")
    write_placement(path, opened.network, found.placement)
    click.echo(f"{tuning.render(found, feed.name)}\nWrote {path}. Use it with --placement")
