"""Where results go, and what becomes of them when a run fails."""

import sys
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from farse_runtime.atomic import atomic_file
from farse_runtime.network.network import Network
from farse_runtime.output import Output
from farse_runtime.running.writers import WRITERS, JsonLines

STDOUT = "-"


@contextmanager
def open_results(name: str | None, network: Network) -> Iterator[Callable[[Output], None]]:
    """A function that takes results. A file gets its name only once it is complete.

    If the input turns out bad partway, the results so far are kept under another name.
    """
    if name is None:
        yield lambda output: None
        return
    if name == STDOUT:
        yield JsonLines(sys.stdout.buffer, network, None).write
        return
    path = Path(name)
    if path.suffix.lower() not in WRITERS:
        raise ValueError(
            f"the output must end in {', '.join(WRITERS)}, or be - for standard output, not {name}"
        )
    written, failure = 0, None

    def write(output: Output) -> None:
        nonlocal written
        writer.write(output)
        written += len(output)

    with (
        atomic_file(path) as target,
        closing(WRITERS[path.suffix.lower()](target.file, network, path.parent)) as writer,
    ):
        try:
            yield write
        except ValueError as error:
            if not written or path.is_fifo():
                raise
            target.path = _unused(path)
            failure = ValueError(f"{error}. The {written:,} results before that are in {target.path}")
        writer.finish()
    if failure:
        raise failure


def _unused(path: Path) -> Path:
    names = (path.with_stem(f"{path.stem}.incomplete{number or ''}") for number in range(sys.maxsize))
    return next(name for name in names if not name.exists())
