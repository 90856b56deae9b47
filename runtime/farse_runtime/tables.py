"""Plain text tables."""

from collections.abc import Iterable


def table(title: str, header: list[str], rows: Iterable[list[str]]) -> str:
    """The first column is aligned left, and the rest right. With no rows it is empty."""
    lines = [header, *rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    aligned = (
        "  ".join([line[0].ljust(widths[0]), *map(str.rjust, line[1:], widths[1:])]).rstrip()
        for line in lines
    )
    return "\n".join([title, *aligned]) if len(lines) > 1 else ""
