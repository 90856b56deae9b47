"""Replays events at the pace of a clock, so that a backlog counts as latency."""

import bisect
import math
import time
from dataclasses import dataclass

import numpy as np

from farse_runtime.events.rules import Events
from farse_runtime.measure.latency import Latency
from farse_runtime.stream import Stream

_LARGEST_PACKET = 8192
_FEWEST_EVENTS = _BACKLOG_POINTS = 200
_SLEEP_MARGIN_NS = 2_000_000
_SEARCH_RANGE, _SEARCH_STEPS = 256, 8


@dataclass(frozen=True)
class Replay:
    """Each event's latency runs from when it was due until the call that took it had returned."""

    events_per_second: float
    seconds: float
    calls: int
    latency_us: Latency
    final_backlog_us: float
    keeps_up: bool
    unfinished: int  # events that were still waiting when the replay gave up; their waits so far count
    backlog: list[tuple[float, float]]  # seconds into the replay, and the longest wait around then in µs


def replay(stream: Stream, events: Events, seconds: float, rate: float | None = None) -> Replay:
    """Up to `seconds` of the recording, on its own clock, or with the clock stretched to a mean of `rate`."""
    elapsed = (events["t"] - events["t"][0]).view(np.uint64) * 1000.0
    if rate is None:
        due = elapsed[: np.searchsorted(elapsed, seconds * 1e9, side="right")]
    else:
        due = elapsed[: max(_FEWEST_EVENTS, round(rate * seconds))]
        due = due * (len(due) / rate * 1e9 / due[-1]) if due[-1] else due
    if not due[-1]:
        raise ValueError("paced replay needs events with different timestamps within the time that it runs")
    stream.reset()
    ends, finished = _play(stream, events, due.tolist(), give_up_ns=2 * due[-1] + 1e8)
    done = np.repeat([*finished, finished[-1]], np.diff([0, *ends, len(due)]))
    waits = np.maximum(done - due, 0)
    # A burst at the very end is no failure to keep up: that takes a backlog that never clears.
    backlog = float(waits[-max(1, len(waits) // 10) :].min())
    keeps_up = ends[-1] == len(due) and backlog <= max(0.01 * due[-1], 1e6)
    starts = np.unique(np.searchsorted(due, np.linspace(0, due[-1], _BACKLOG_POINTS)))
    return Replay(
        len(due) / due[-1] * 1e9,
        due[-1] / 1e9,
        len(ends),
        Latency.of(waits),
        waits[-1] / 1000,
        bool(keeps_up),
        len(due) - ends[-1],
        list(
            zip(
                (due[starts] / 1e9).tolist(),
                (np.maximum.reduceat(waits, starts) / 1000).tolist(),
                strict=True,
            )
        ),
    )


def _play(stream: Stream, events: Events, due: list[float], give_up_ns: float) -> tuple[list[int], list[int]]:
    """Each call takes all that is due. That completes its newest timestamp, so it ends with a flush."""
    singles = events[: len(due)].tolist()
    ends, finished = [], []
    clock, position, now = time.perf_counter_ns, 0, 0
    start = clock()
    while position < len(due) and now < give_up_ns:
        if due[position] - now > _SLEEP_MARGIN_NS:
            time.sleep((due[position] - now - _SLEEP_MARGIN_NS) / 1e9)
        while (now := clock() - start) < due[position]:
            pass
        limit = due[min(position + _LARGEST_PACKET, len(due)) - 1]
        end = bisect.bisect_right(due, min(now, limit), position)
        if end == position + 1:
            stream.step(*singles[position])
        else:
            stream.push(events[position:end])
        stream.flush()
        position, now = end, clock() - start
        ends.append(end)
        finished.append(now)
    return ends, finished


def highest_rate(
    stream: Stream, events: Events, deadline_us: float, ceiling: float, seconds: float
) -> Replay | None:
    """The fastest replay that keeps up with its p99 inside the deadline, to about 2%, by bisection."""
    low, high, best = ceiling / _SEARCH_RANGE, ceiling, None
    for _ in range(_SEARCH_STEPS):
        rate = math.sqrt(low * high)
        trial = replay(stream, events, seconds, rate)
        if trial.keeps_up and trial.latency_us.p99 <= deadline_us:
            low, best = rate, trial
        else:
            high = rate
    return best
