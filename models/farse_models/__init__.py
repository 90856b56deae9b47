"""The networks, trained models and recipes that ship with farse-deploy."""

from pathlib import Path

_FOLDER = Path(__file__).parent


def shipped() -> dict[str, Path]:
    """Each name, with the safetensors file of a trained model or the YAML file of a bare network."""
    return {path.stem: path for path in sorted([*_FOLDER.glob("*.yaml"), *_FOLDER.glob("*.safetensors")])}


def recipes() -> dict[str, Path]:
    return {path.stem: path for path in sorted(_FOLDER.glob("recipes/*.yaml"))}
