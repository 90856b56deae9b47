"""Plain text tables."""

from collections.abc import Iterable


def table(title: str, header: list[str], rows: Iterable[list[str]], left: int = 1) -> str:
    """The first `left` columns are aligned left, and the rest right. With no rows it is empty."""
    lines = [header, *rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    aligned = (
        "  ".join(
            [*map(str.ljust, line[:left], widths), *map(str.rjust, line[left:], widths[left:])]
        ).rstrip()
        for line in lines
    )
    return "\n".join([title, *aligned]) if len(lines) > 1 else ""
