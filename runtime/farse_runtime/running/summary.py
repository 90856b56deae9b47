"""The few lines that end a run."""

import signal
from collections.abc import Iterator

from farse_runtime.backends.backend import describe_work
from farse_runtime.model import Model
from farse_runtime.running.loop import Tally

_MOST_LISTED = 5


def summarize(model: Model, tally: Tally, overflowed: int = 0, live: bool = False) -> str:
    lines = [*_answer(model, tally), *_figures(model, tally, overflowed, live)]
    return "\n".join(f"{label:<11}{text}" for label, text in lines)


def _label(name: str) -> str:
    return f"class {name}" if name.isdecimal() else name


def _answer(model: Model, tally: Tally) -> Iterator[tuple[str, str]]:
    if model.bundle.manifest.random_weights:
        yield "Weights", "random, so the answers mean nothing; the timing is real"
    if tally.windows:
        kinds = ", ".join(
            f"{_label(name or 'no result')} in {count:,}"
            for name, count in tally.windows.most_common(_MOST_LISTED)
        )
        yield "Windows", f"{tally.windows.total():,}: {kinds}"
    if tally.newest is None:
        yield (
            "Result",
            "none: no event reached the last layer" if tally.events else "none: the input has no events",
        )
        return
    last = tally.newest[-1]
    if model.network.box_grid is None:
        yield (
            "Prediction",
            f"{_label(str(last.prediction))} ({last.probabilities.max():.1%}) at t = {last.t[0]} µs",
        )
        if last.stability is not None:
            ending = {True: ", so the run ended there", False: ", and no answer was stable enough", None: ""}
            yield "Stability", f"{last.stability[0]:.3f}{ending[tally.stable]}"
        return
    boxes = last.boxes()
    yield (
        "Boxes",
        f"{len(boxes)} at t = {last.t[0]} µs" + (f", the best {_MOST_LISTED}:" * (len(boxes) > _MOST_LISTED)),
    )
    for box in boxes[:_MOST_LISTED]:
        place = f"{box['width']:.0f}x{box['height']:.0f} around ({box['x']:.0f}, {box['y']:.0f})"
        yield "", f"{_label(model.classes[box['class_id']])} ({box['score']:.0%}), {place}"


def _figures(model: Model, tally: Tally, overflowed: int, live: bool) -> Iterator[tuple[str, str]]:
    yield "Events", f"{tally.events:,} over {tally.duration_us / 1e6:.3f} s, giving {tally.results:,} results"
    for count, what in (
        (tally.strays, "dropped: outside the sensor"),
        (overflowed, "dropped: the input outran the model"),
        (tally.late, "late: taken at the stream's current time"),
        (tally.resets, "reset(s): the clock jumped back"),
    ):
        if count:
            yield "", f"{count:,} {what}"
    if tally.events:
        each, pace = tally.seconds / tally.events * 1e6, tally.duration_us / 1e6 / tally.seconds
        speed = f"{each:.2f} µs per event, {pace:.3g}x real time"
        yield "Time", f"{tally.seconds:.3f} s" + (" with waits for input" if live else "") + f": {speed}"
    sites = describe_work(tally.work) if tally.work else model.sites
    yield "Ran on", f"{sites[0]}, {model.threads} thread(s)"
    yield from (("", site) for site in sites[1:])
    yield model.network.behaviour(whole_sample=tally.windows is not None)
    if tally.stopped_by:
        yield "Stopped", f"by {signal.Signals(tally.stopped_by).name}; every result so far was written"
