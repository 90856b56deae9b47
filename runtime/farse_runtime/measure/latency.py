"""Times calls back to back."""

import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from farse_runtime.measure.feeds import Feed
from farse_runtime.stream import Stream

# Shares of the calls, eight to a factor of ten, and finer among the quickest.
TAIL_SHARES = np.concatenate([[1, 0.99, 0.95, 0.9, 0.85], 10 ** (-np.arange(1, 57) / 8)])


@dataclass(frozen=True)
class Latency:
    """In µs. A percentile is a latency that really occurred, never one between two."""

    count: int
    mean: float
    p50: float
    p90: float
    p99: float
    p99_9: float
    max: float

    @classmethod
    def of(cls, nanoseconds: NDArray[Any]) -> "Latency":
        us = nanoseconds / 1000
        levels = np.percentile(us, [50, 90, 99, 99.9, 100], method="inverted_cdf")
        return cls(len(us), float(us.mean()), *levels.tolist())


@dataclass(frozen=True)
class Timing:
    events: int
    flops: int
    seconds: float
    latency_us: Latency
    work: dict[str, int]  # FLOPs by where they ran
    tail_us: list[float]  # the latency that each of TAIL_SHARES reached, as far as there were calls enough


def time_calls(stream: Stream, feed: Feed, seconds: float) -> Timing:
    """Pass after pass over the recording, each from a fresh state, for about `seconds` in all."""
    passes: list[NDArray[np.int64]] = []
    events, flops, left = 0, 0, round(seconds * 1e9)
    work: Counter[str] = Counter()

    def take_counts() -> None:
        nonlocal flops
        flops += stream.flops
        work.update(stream.work)

    while not passes or left > 0:
        stream.reset()
        if feed.whole_samples:
            nanoseconds = _time_samples(stream, feed, left, take_counts)
        else:
            nanoseconds = _time_pass(stream, feed, left)
            take_counts()
        passes.append(nanoseconds)
        events += sum(feed.sizes[: len(nanoseconds)])
        left -= max(int(nanoseconds.sum()), 200_000)  # a tiny input's resets take time too
    every = np.concatenate(passes)
    slowest = np.sort(every)[::-1]
    tail = slowest[(TAIL_SHARES[TAIL_SHARES * len(every) >= 1] * len(every)).astype(int) - 1] / 1000
    return Timing(events, flops, float(every.sum()) / 1e9, Latency.of(every), dict(work), tail.tolist())


def _time_pass(stream: Stream, feed: Feed, allowed_ns: int) -> NDArray[np.int64]:
    """One reading of the clock ends a call and starts the next, so nothing between calls goes uncounted."""
    call, clock = feed.method(stream), time.perf_counter_ns
    readings = [clock()]
    keep, deadline = readings.append, readings[0] + allowed_ns
    for arguments in feed.calls:
        call(*arguments)
        keep(now := clock())
        if now > deadline:
            break
    stream.flush()
    readings[-1] = clock()
    return np.diff(readings)


def _time_samples(
    stream: Stream, feed: Feed, allowed_ns: int, after: Callable[[], None]
) -> NDArray[np.int64]:
    nanoseconds = []
    for (sample,) in feed.calls:
        start = time.perf_counter_ns()
        stream.run_sample(sample)
        nanoseconds.append(time.perf_counter_ns() - start)
        after()
        if (allowed_ns := allowed_ns - nanoseconds[-1]) < 0:
            break
    return np.array(nanoseconds)
