from typing import Any

import click

import farse_deploy as fd
from farse_deploy.commands.options import say

_LOOK_AHEAD = """\
These weights use the Temporal Dropout rule whole-sample, which looks ahead. predict and --window-ms keep it.
A stream cannot, so it uses the rule first, and may lose accuracy. train --init adapts the weights to it."""


@click.command()
@click.argument("model")
@click.option("-o", "--output", "path", required=True, metavar="BUNDLE", help="The folder to write.")
@click.option("--config", metavar="NET.yaml", help="The YAML that a checkpoint was trained with.")
@click.option("--sensor", metavar="WxH", help="The sensor size, if not the model's own.")
@click.option("--classes", metavar="A,B,...", help="Names for the classes, in order.")
@click.option(
    "--format",
    type=click.Choice(["onnx", "openvino"]),
    default="onnx",
    help="openvino adds its IR to the ONNX graphs.",
)
@click.option(
    "--dropout-rule",
    type=click.Choice(["first", "last", "whole-sample"]),
    help="Which events Temporal Dropout passes.",
)
@click.option("--random-weights", is_flag=True, help="Fill a network with random weights, to time it.")
def export(model: str, classes: str | None, **options: Any) -> None:
    """Write MODEL as a bundle, checked against a float64 reference.

    MODEL is a shipped model (farse-ncars or farse-shapes), a training run, or a checkpoint. With
    --random-weights it may be a YAML file, or farse-a, farse-b, farse-b-caltech or farse-yolo.

    \b
    Examples:
      farse-deploy export model.ckpt --config config.yaml -o cars
      farse-deploy export farse-yolo --random-weights -o yolo
    """
    say(f"Exporting {model} and checking each layer...")
    names = None if classes is None else [name.strip() for name in classes.split(",")]
    report = fd.export(model, classes=names, **options)
    network, worst = report.network, report.worst
    click.echo(
        f"Wrote {report.path}: {network.description.task} of {len(network.classes)} classes, "
        f"{network.sensor} sensor, float32, dropout rule {network.dropout_rule}"
        + ", random weights"
        * options["random_weights"]
    )
    click.echo(
        f"Largest error: {worst.error:.1e} of the layer's scale ({worst.layer} on {worst.backend}); "
        f"the limit is {report.tolerance:.0e}"
    )
    if network.dropout_rule != network.stream_rule:
        click.echo(_LOOK_AHEAD)
