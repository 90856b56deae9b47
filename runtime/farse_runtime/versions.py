"""The check that every kind of saved file makes of its format version."""

from pathlib import Path


def check_version(path: Path, kind: str, found: int, newest: int) -> None:
    if found > newest:
        raise ValueError(
            f"{path} has {kind} format {found}, and this farse-deploy reads formats up to {newest}: "
            "upgrade farse-deploy"
        )
