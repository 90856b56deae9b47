"""`export`, which joins the sources of weights to the bundle writer."""

from collections.abc import Sequence
from pathlib import Path

from farse_export import weights
from farse_export.writer import ExportReport, write_bundle
from farse_models import shipped
from farse_runtime.network.network import build_network
from farse_runtime.network.yaml_file import read_description


def export(
    model: str | Path,
    path: str | Path,
    *,
    config: str | Path | None = None,
    sensor: str | tuple[int, int] | None = None,
    classes: Sequence[str] | None = None,
    dropout_rule: str | None = None,
    format: str = "onnx",
    random_weights: bool = False,
) -> ExportReport:
    """Write `model` as a bundle at `path`, after checking every layer against a float64 reference.

    `model` is a checkpoint, with its YAML as `config`. With `random_weights`, it is a shipped network's name
    or a YAML file. `sensor`, `classes` and `dropout_rule` override the YAML and the checkpoint.
    """
    networks = shipped()
    source = networks.get(str(model), Path(model))
    if not source.is_file():
        raise ValueError(f"{model} is neither a file nor a shipped network ({', '.join(networks)})")
    described = source.suffix.lower() in (".yaml", ".yml")
    if described and not random_weights:
        raise ValueError(
            f"{model} describes a network, but has no trained weights: export a checkpoint with "
            f"--config {model}, or pass --random-weights to time it"
        )
    if described and config:
        raise ValueError(f"{model} is a network description already, so leave out --config")
    if not described and random_weights:
        raise ValueError("--random-weights takes a shipped network or a YAML file, not a checkpoint")
    if not described and not config:
        raise ValueError(f"a checkpoint does not record its layers: pass the YAML of {model} as --config")

    description = read_description(networks.get(str(config), Path(config)) if config else source)
    description = description.updated(sensor=sensor, classes=classes, dropout_rule=dropout_rule)
    if described:
        trained = weights.random_weights(build_network(description))
    else:
        from farse_training.checkpoint import read_checkpoint  # imports torch, which is an extra

        trained = read_checkpoint(source, description)
    return write_bundle(trained, Path(path), format)
