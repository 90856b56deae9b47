"""Finds the network and weights that a user's MODEL stands for. It joins the packages that read each kind."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from farse_export import weights
from farse_export.weights import Trained
from farse_export.weights_file import RUN_WEIGHTS, load_weights
from farse_models import shipped
from farse_runtime.network.families import build_network
from farse_runtime.network.network import Network
from farse_runtime.network.yaml_file import read_description

if TYPE_CHECKING:
    from farse_export.writer import ExportReport
    from farse_training.module import EventModule


def export(
    model: "str | Path | EventModule",
    path: str | Path,
    *,
    config: str | Path | None = None,
    sensor: str | tuple[int, int] | None = None,
    classes: Sequence[str] | None = None,
    dropout_rule: str | None = None,
    tick_us: int | None = None,
    format: str = "onnx",
    precision: str = "fp32",
    rows: Sequence[int] = (),
    random_weights: bool = False,
) -> "ExportReport":
    """Write `model` as a bundle at `path`, after checking every layer against a float64 reference.

    `model` is a shipped model's name, a training run or one of its files, a module of ours, or the authors'
    checkpoint with its YAML as `config`. With `random_weights` it may be a network with no weights.
    `sensor`, `classes`, a FARSE-CNN's `dropout_rule` and a SlideGCN's `tick_us` override the model's own.
    `precision` is that of the weights, "fp32" or "fp16". `rows` adds static graphs with those row counts.
    """
    from farse_export.writer import write_bundle  # imports onnx and Numba, which `find_model` does without

    found = find_model(
        model, config, sensor=sensor, classes=classes, dropout_rule=dropout_rule, tick_us=tick_us
    )
    if random_weights:
        found = weights.random_weights(found.network if isinstance(found, Trained) else found)
    if isinstance(found, Network):
        raise ValueError(
            f"{model} describes a network, but has no trained weights: export a checkpoint with "
            f"--config {model}, or pass --random-weights to time it"
        )
    return write_bundle(found, Path(path), format, precision, rows)


def create_module(
    model: str | Path, *, config: str | Path | None = None, seed: int = 0, **overrides: Any
) -> "EventModule":
    """A `torch.nn.Module` with the weights of `model`, or with fresh ones if that is only a network.

    It takes the same models and overrides as `export`.
    """
    from farse_training.module import new_module  # imports torch, which is an extra

    return new_module(find_model(model, config, **overrides), seed)


def find_model(
    model: "str | Path | EventModule", config: str | Path | None = None, **overrides: Any
) -> Network | Trained:
    if not isinstance(model, str | Path):
        if not hasattr(model, "trained"):
            raise ValueError(
                f"expected a name, a path or a module from create_module, not {type(model).__name__}"
            )
        return model.trained().updated(**overrides)
    source = _locate(model)
    if source.suffix.lower() not in (".yaml", ".yml", ".safetensors"):
        from farse_training.checkpoint import read_checkpoint  # imports torch, which is an extra

        return read_checkpoint(source, read_description(_locate(config)) if config else None, overrides)
    if config:
        raise ValueError(f"{model} describes its own network, so leave out --config")
    if source.suffix.lower() == ".safetensors":
        return load_weights(source).updated(**overrides)
    return build_network(read_description(source).updated(**overrides))


def _locate(model: str | Path) -> Path:
    source = shipped().get(model, Path(model)) if isinstance(model, str) else model
    if source.is_dir() and not (source := source / RUN_WEIGHTS).is_file():
        raise ValueError(
            f"{model} is not a training run, or has not finished an epoch: it has no {RUN_WEIGHTS}"
        )
    if not source.is_file():
        raise ValueError(f"{model} is neither a file nor a shipped model ({', '.join(shipped())})")
    return source
