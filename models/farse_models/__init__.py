"""The networks that ship with farse-deploy."""

from pathlib import Path


def shipped() -> dict[str, Path]:
    """Each network's name, and the YAML file that describes it."""
    return {path.stem: path for path in sorted(Path(__file__).parent.glob("*.yaml"))}
