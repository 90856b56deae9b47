"""The ways to hand a recording to a stream: event by event, in packets, or as whole samples."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from farse_runtime.events.rules import Events
from farse_runtime.events.windows import windows
from farse_runtime.output import Output
from farse_runtime.stream import Stream

_MICROSECONDS = {"us": 1, "µs": 1, "ms": 1000, "s": 1_000_000}
_FORM = re.compile(r"step|sample|(?P<count>\d+)|(sample:)?(?P<time>\d+\.?\d*|\.\d+)\s*(?P<unit>us|µs|ms|s)")


@dataclass(frozen=True)
class Feed:
    """The arguments of each call, made beforehand so that making them is not timed."""

    name: str
    calls: list[tuple[Any, ...]]
    sizes: list[int]

    @property
    def whole_samples(self) -> bool:
        return self.name.startswith("sample")

    def method(self, stream: Stream) -> Callable[..., Output]:
        return (
            stream.step if self.name == "step" else stream.run_sample if self.whole_samples else stream.push
        )


def make_feed(name: str, events: Events) -> Feed:
    name = name.strip().lower()
    form = _FORM.fullmatch(name)
    amount = form and (
        int(form["count"] or 0) or round(float(form["time"] or 0) * _MICROSECONDS[form["unit"] or "us"])
    )
    if name == "step":
        return Feed(name, events.tolist(), [1] * len(events))
    if name == "sample":
        packets = [events]
    elif not (form and amount):
        raise ValueError(
            f"--packet takes step, a count, a duration such as 1ms, sample or sample:100ms, not {name!r}"
        )
    elif form["count"]:
        packets = [events[start : start + amount] for start in range(0, len(events), amount)]
    else:
        packets = list(windows([events], min(amount, 2**63)))
    return Feed(name, [(packet,) for packet in packets], [len(packet) for packet in packets])
