import tempfile
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import farse_deploy as fd
from farse_deploy.commands import console, options

if TYPE_CHECKING:
    from farse_runtime.engine import LayerCount


@click.command()
@click.argument("model", metavar="BUNDLE")
@click.argument("source", metavar="[INPUT]", required=False)
@options.config
@options.sensor
@options.json_path
@options.reading
def inspect(
    model: str,
    source: str | None,
    config: str | None,
    sensor: str | None,
    json_path: str | None,
    **reading: Any,
) -> None:
    """Show a network layer by layer.

    With INPUT it adds what each layer does with that recording. In place of BUNDLE it takes whatever export
    takes, and a network with no weights too.

    \b
    Examples:
      farse-deploy inspect farse-yolo
      farse-deploy inspect cars recording.dat
    """
    from farse_runtime.bundle import MANIFEST, Bundle
    from farse_runtime.measure import anatomy

    if Path(model, MANIFEST).exists():
        if config or sensor:
            raise ValueError(f"{model} is a bundle, whose network is fixed: leave out --config and --sensor")
        bundle = Bundle(model)
        network, precision = bundle.network, bundle.manifest.precision
        counts = _count(bundle.path, source, reading) if source else None
    else:
        from farse_deploy.models import find_model
        from farse_export.weights import Trained, random_weights

        found, precision, counts = find_model(model, config, sensor=sensor), "float32", None
        network = found.network if isinstance(found, Trained) else found
        if source:
            from farse_export.writer import write_bundle

            with tempfile.TemporaryDirectory() as folder:
                trained = found if isinstance(found, Trained) else random_weights(network)
                counts = _count(write_bundle(trained, Path(folder, "bundle")).path, source, reading)
    facts = anatomy.examine(network, precision, counts)
    console.report(anatomy.render(facts), asdict(facts), json_path)


def _count(bundle: Path, source: str, reading: dict[str, Any]) -> "list[LayerCount]":
    model = fd.load(bundle)
    stream = model.stream()
    with fd.read_events(source, sensor=model.sensor, **reading) as recording:
        for packet in console.with_progress(recording):
            stream.push(packet)
    stream.flush()
    return stream.layers
