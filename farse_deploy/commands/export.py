from typing import Any

import click

import farse_deploy as fd
from farse_deploy.commands import console, options

_LOOK_AHEAD = """\
These weights use the Temporal Dropout rule whole-sample, which looks ahead. predict and --window-ms keep it.
A stream cannot, so it uses the rule first, and may lose accuracy. train --init adapts the weights to it."""


@click.command()
@click.argument("model")
@click.option("-o", "--output", "path", required=True, metavar="BUNDLE", help="The folder to write.")
@options.config
@options.sensor
@click.option("--classes", metavar="A,B,...", help="Names for the classes, in order.")
@click.option(
    "--format",
    type=click.Choice(["onnx", "openvino"]),
    default="onnx",
    help="openvino adds its IR to the ONNX graphs.",
)
@click.option(
    "--precision",
    type=click.Choice(["fp32", "fp16"], case_sensitive=False),
    default="fp32",
    show_default=True,
    help="Of the weights.",
)
@click.option(
    "--rows", type=int, multiple=True, metavar="N", help="Add static graphs of N rows. Repeat it for more."
)
@click.option(
    "--dropout-rule",
    type=click.Choice(["first", "last", "whole-sample"]),
    help="Which events Temporal Dropout passes.",
)
@click.option("--tick-us", type=int, help="How often a SlideGCN answers; 0 is at every timestamp.")
@click.option("--random-weights", is_flag=True, help="Fill a network with random weights, to time it.")
def export(model: str, classes: str | None, **given: Any) -> None:
    """Write MODEL as a bundle, checked against a float64 reference.

    MODEL is a trained model of ours (farse-ncars, farse-shapes or slidegcn-ncars), a training run, or a
    checkpoint. With --random-weights it may be a YAML file, or farse-a, farse-b, farse-b-caltech, farse-yolo,
    slidegcn-nvs or slidegcn-evs.

    \b
    Examples:
      farse-deploy export model.ckpt --config config.yaml -o cars
      farse-deploy export farse-yolo --random-weights -o yolo
      farse-deploy export farse-ncars --precision fp16 --rows 1 --rows 64 --rows 1024 -o cars-npu
    """
    console.say(f"Exporting {model} and checking each layer...")
    names = None if classes is None else [name.strip() for name in classes.split(",")]
    report = fd.export(model, classes=names, **given)
    network, worst = report.network, report.worst
    facts = [
        network.summary(report.precision),
        *[f"static graphs of {', '.join(map(str, report.rows))} rows"] * bool(report.rows),
        *["random weights"] * given["random_weights"],
    ]
    click.echo(f"Wrote {report.path}: {', '.join(facts)}")
    click.echo(
        f"Largest error: {worst.error:.1e} of the layer's scale ({worst.layer} on {worst.backend}); "
        f"the limit is {report.tolerance:.0e}"
    )
    if network.looks_ahead:
        click.echo(_LOOK_AHEAD)
