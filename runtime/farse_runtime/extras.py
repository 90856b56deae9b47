"""The error for an optional dependency that is not installed."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def needing(extra: str, purpose: str) -> Iterator[None]:
    """Put the extra's imports inside."""
    try:
        yield
    except ModuleNotFoundError as error:
        command = f'pip install "farse-deploy[{extra}]"'
        raise ValueError(f"{purpose} needs {error.name}, from the {extra} extra: {command}") from None
