import tempfile
from pathlib import Path

import click

import farse_deploy as fd
from farse_deploy.commands.options import say


@click.command()
def demo() -> None:
    """Export a small trained detector, and stream a generated scene through it.

    It needs no download and no PyTorch.

    \b
    Example:
      farse-deploy demo
    """
    from farse_runtime.running.demo import demonstrate

    say("Exporting farse-shapes...")
    with tempfile.TemporaryDirectory() as folder:
        report = fd.export("farse-shapes", Path(folder, "bundle"))
        say(f"Every layer matches the float64 reference to {report.worst.error:.1e} of its scale.")
        model = fd.load(report.path)
    click.echo(demonstrate(model))
