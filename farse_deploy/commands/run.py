import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import farse_deploy as fd
from farse_deploy.commands import options

if TYPE_CHECKING:
    from farse_runtime.events.reading import Recording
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
@click.option("--backend", type=options.BACKEND, default="native", show_default=True)
@options.device
@click.option("--threads", type=options.THREADS, default=1, show_default=True)
@click.option(
    "--window-ms",
    type=click.FloatRange(0.001, 1e12),
    help="Run each window of this length as a sample of its own.",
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
    backend: str,
    device: str,
    threads: int,
    window_ms: float | None,
    **reading: Any,
) -> None:
    """Stream INPUT through BUNDLE.

    INPUT is a recording, - for RAW or CSV on standard input, or the word camera. Live input is answered on
    standard output unless -o names a file.

    \b
    Examples:
      farse-deploy run cars recording.dat
      farse-deploy run yolo drive.raw --fit scale -o boxes.csv
    """
    from farse_runtime.running import loop
    from farse_runtime.running.destination import STDOUT, open_results
    from farse_runtime.running.summary import summarize

    if output and Path(output).exists() and Path(source).exists() and Path(output).samefile(source):
        raise ValueError(f"the output {output} is the input: choose another name")
    model = fd.load(bundle, backend, device, threads)
    tally = loop.Tally()
    with fd.read_events(source, sensor=model.sensor, **reading) as recording:
        output = output or (STDOUT if recording.live else None)
        window_us = None if window_ms is None else round(window_ms * 1000)
        with loop.stopping_on_signals(tally), open_results(output, model.network) as write:
            packets = _with_progress(recording) if sys.stderr.isatty() and output != STDOUT else recording
            loop.run(model, packets, window_us, write, tally)
    click.echo(summarize(model, tally, recording.dropped, recording.live), err=output == STDOUT)
    if tally.stopped_by:
        sys.exit(_SIGNALLED + tally.stopped_by)


def _with_progress(recording: "Recording") -> Iterator["Events"]:
    from tqdm import tqdm

    with tqdm(unit=" events", unit_scale=True, leave=False, delay=0.3) as bar:
        for packet in recording:
            yield packet
            if total := recording.estimated_events:
                bar.total = max(total, bar.n + len(packet))
            bar.update(len(packet))
