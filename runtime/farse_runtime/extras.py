"""The error for an optional dependency that is not installed."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def needing(extra: str, purpose: str) -> Iterator[None]:
    """Put the extra's imports inside."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise ValueError(
            f"{purpose} needs {error.name}, from the {extra} extra: "
            f'in the farse-deploy folder, run pip install ".[{extra}]"'
        ) from None
