"""The look that all plots share, and how they are saved."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from farse_runtime.atomic import atomic_file

_STYLE: Any = {
    "text.parse_math": False,  # a $ in a user's name is a dollar sign
    "svg.fonttype": "none",
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlelocation": "left",
    "axes.axisbelow": True,
    "grid.color": "#e3e6ea",
    "legend.frameon": False,
}


@contextmanager
def drawing(width: float, height: float) -> Iterator[Figure]:
    """A figure of so many inches. Save it inside the block."""
    with matplotlib.rc_context(_STYLE):
        yield Figure((width, height), layout="constrained")


def save(figure: Figure, path: Path) -> None:
    with atomic_file(path) as target:
        figure.savefig(target.file, format=path.suffix.lower()[1:], dpi=130)


def inline_svg(figure: Figure) -> str:
    text = io.StringIO()
    figure.savefig(text, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    return "<svg" + text.getvalue().partition("<svg")[2]
