"""Cuts a run into frames, and encodes them as they come, so that memory does not grow with the run."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import av
import numpy as np

from farse_runtime.atomic import atomic_file
from farse_runtime.events.rules import MAX_LATE_US, Events, concatenate
from farse_runtime.network.network import Network
from farse_runtime.output import Output, join
from farse_runtime.pictures.frames import PALETTE, Painter

FRAMES_PER_SECOND = 25
_ENCODINGS = {"gif": ("gif", "pal8"), "mp4": ("libx264", "yuv420p")}


class Film:
    """A frame has the events of its span and the newest answer at its end. Spans with no events are left out.

    Answers may come up to `lag_us` after their events.
    """

    def __init__(
        self, network: Network, frame_us: int, lag_us: int, show: Callable[[Events, Output, float], None]
    ) -> None:
        self._network, self._frame_us, self._lag_us, self._show = network, frame_us, lag_us, show
        self._events: list[Events] = []
        self._answers: list[Output] = []
        self._start: int | None = None
        self.frames = 0

    def watching(self, packets: Iterable[Events]) -> Iterator[Events]:
        for packet in packets:
            self.add_events(packet)
            yield packet

    def add_answers(self, output: Output) -> None:
        self._answers.append(output)

    def add_events(self, packet: Events) -> None:
        """The network has had every packet before this one."""
        if not len(packet):
            return
        if self._events:
            newest = int(self._events[-1]["t"][-1])
            if packet["t"][-1] < newest - MAX_LATE_US:  # the clock has jumped back
                self.finish()
                packet = packet[np.argmin(packet["t"]) :]
            elif newest - 2 * self._lag_us >= self._frame_end(self._events[0]["t"][0]):
                # Waiting twice the lag draws half of what is kept, so nothing is copied again and again.
                self._draw(newest - self._lag_us)
        self._start = int(packet["t"][0]) if self._start is None else self._start
        self._events.append(packet)

    def finish(self) -> None:
        """Draw all that is left. Even a run with no events gets one frame."""
        self._draw(None)
        if not self.frames:
            self._show(concatenate([]), join([], self._network), 0)
        self._answers, self._start = [], None

    def _frame_end(self, t: int) -> int:
        return int(t) + self._frame_us - (int(t) - (self._start or 0)) % self._frame_us

    def _draw(self, known: int | None) -> None:
        events, answers = concatenate(self._events), join(self._answers, self._network)
        t, done = np.maximum.accumulate(events["t"]), 0
        while done < len(t) and ((end := self._frame_end(t[done])) <= (end if known is None else known)):
            last = min(end - 1, int(t[-1]))
            stop, given = (int(np.searchsorted(each, last, side="right")) for each in (t, answers.t))
            answers = answers[max(0, given - 1) :]
            self._show(events[done:stop], answers[: min(1, given)], (last + 1 - (self._start or 0)) / 1e6)
            done, self.frames = stop, self.frames + 1
        self._events, self._answers = [events[done:]] * (done < len(t)), [answers]


@contextmanager
def open_video(path: Path, network: Network, frame_ms: float, lag_us: int = 0) -> Iterator[Film]:
    kind, painter = path.suffix.lower()[1:], Painter(network)
    codec, pixels = _ENCODINGS[kind]
    colours = np.resize(np.array(PALETTE) | 0xFF000000, 256).astype(">u4").view(np.uint8).reshape(256, 4)
    with atomic_file(path) as target, av.open(target.file, "w", kind) as container:
        track: Any = container.add_stream(
            codec, FRAMES_PER_SECOND, {"preset": "veryfast"} if kind == "mp4" else {}
        )
        track.width, track.height, track.pix_fmt = painter.width, painter.height, pixels

        def show(events: Events, answer: Output, seconds: float) -> None:
            picture: Any = painter.draw(events, answer, seconds), colours
            container.mux(track.encode(av.VideoFrame.from_ndarray(picture, "pal8")))

        film = Film(network, max(1, round(frame_ms * 1000)), lag_us, show)
        yield film
        film.finish()
        container.mux(track.encode())
