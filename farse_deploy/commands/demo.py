import tempfile
from pathlib import Path

import click

import farse_deploy as fd
from farse_deploy.commands.options import say

_EVENTS, _DURATION_US, _PACKET = 200_000, 2_000_000, 500


@click.command()
def demo() -> None:
    """Export the paper's detector, and stream a generated scene through it.

    It needs no download and no PyTorch.

    \b
    Example:
      farse-deploy demo
    """
    from farse_runtime.events.scenes import generate_scene
    from farse_runtime.running import loop
    from farse_runtime.running.summary import summarize

    say("Exporting farse-yolo with random weights...")
    with tempfile.TemporaryDirectory() as folder:
        report = fd.export("farse-yolo", Path(folder, "bundle"), random_weights=True)
        say(f"Every layer matches the float64 reference to {report.worst.error:.1e} of its scale.")
        model = fd.load(report.path)
    say(f"Streaming moving shapes on a {model.sensor} sensor, {_PACKET} events at a time...")
    events = generate_scene(model.sensor, _DURATION_US, _EVENTS).events
    tally = loop.Tally()
    packets = (events[start : start + _PACKET] for start in range(0, len(events), _PACKET))
    loop.run(model, packets, None, lambda output: None, tally)
    click.echo(summarize(model, tally))
