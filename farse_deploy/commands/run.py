import sys
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import farse_deploy as fd
from farse_deploy.commands import console, options

if TYPE_CHECKING:
    from collections.abc import Callable, Iterable

    from farse_runtime.events.rules import Events

_SIGNALLED = 128


@click.command()
@click.argument("bundle")
@click.argument("source", metavar="INPUT")
@click.option(
    "-o",
    "--output",
    metavar="FILE",
    help="A .npz, .csv or .jsonl file, or - for JSON lines on standard output.",
)
@options.backend
@options.device
@options.placement
@options.threads
@click.option(
    "--window-ms",
    type=click.FloatRange(0.001, 1e12),
    help="Run each window of this length as a sample of its own.",
)
@click.option(
    "--until-stable",
    "min_stability",
    type=click.FloatRange(0, 1),
    metavar="SCORE",
    help="Stop at a SlideGCN's first answer with this stability, such as 0.99.",
)
@options.video
@click.option(
    "--frame-ms",
    type=options.POSITIVE,
    default=20,
    show_default=True,
    help="The events of one frame.",
)
@options.reading
@click.option(
    "--drop/--no-drop",
    default=None,
    help="Drop the oldest live events when the model falls behind.  [default: only for a camera]",
)
def run(
    bundle: str,
    source: str,
    output: str | None,
    backend: str | None,
    device: str,
    placement: str | None,
    threads: int,
    window_ms: float | None,
    min_stability: float | None,
    video: Path | None,
    frame_ms: float,
    **reading: Any,
) -> None:
    """Stream INPUT through BUNDLE.

    INPUT is a recording, - for RAW or CSV on standard input, or the word camera. Live input is answered on
    standard output unless -o names a file.

    \b
    Examples:
      farse-deploy run cars recording.dat
      farse-deploy run yolo drive.raw --fit scale -o boxes.csv --video boxes.mp4
    """
    from farse_runtime.running import loop
    from farse_runtime.running.destination import STDOUT, open_results
    from farse_runtime.running.summary import summarize

    console.check_apart(output, source)
    model = fd.load(bundle, backend, device, threads, placement)
    tally = loop.Tally()
    with fd.read_events(source, sensor=model.sensor, **reading) as recording:
        output = output or (STDOUT if recording.live else None)
        window_us = None if window_ms is None else round(window_ms * 1000)
        packets: Iterable[Events] = recording if output == STDOUT else console.with_progress(recording)
        with loop.stopping_on_signals(tally), ExitStack() as files:
            writers: list[Callable[[fd.Output], None]] = []
            if video:
                from farse_runtime.pictures.video import open_video

                film = files.enter_context(open_video(video, model.network, frame_ms, window_us or 0))
                packets, writers = film.watching(packets), [film.add_answers]
            writers.append(files.enter_context(open_results(output, model.network)))
            loop.run(model, packets, window_us, writers, tally, min_stability)
    click.echo(summarize(model, tally, recording.dropped, recording.live), err=output == STDOUT)
    if tally.stopped_by:
        sys.exit(_SIGNALLED + tally.stopped_by)
