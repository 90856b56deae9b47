import tempfile
from pathlib import Path

import click

import farse_deploy as fd
from farse_deploy.commands import console, options


@click.command()
@options.video
def demo(video: Path | None) -> None:
    """Detect shapes in a generated scene.

    It exports a small trained detector and streams the scene through it, with no download and no PyTorch.

    \b
    Examples:
      farse-deploy demo
      farse-deploy demo --video demo.gif
    """
    from farse_runtime.running.demo import demonstrate

    console.say("Exporting farse-shapes...")
    with tempfile.TemporaryDirectory() as folder:
        report = fd.export("farse-shapes", Path(folder, "bundle"))
        console.say(f"Every layer matches the float64 reference to {report.worst.error:.1e} of its scale.")
        model = fd.load(report.path)
    if not video:
        click.echo(demonstrate(model))
        return
    from farse_runtime.pictures.video import open_video

    with open_video(video, model.network, frame_ms=40) as film:
        click.echo(demonstrate(model, film))
