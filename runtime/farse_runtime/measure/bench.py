"""Runs every measurement for every backend, thread count and packet size that was asked for."""

import gc
import itertools
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from farse_runtime.backends.backend import Backend
from farse_runtime.backends.placement import Placement, choose_placement, new_place
from farse_runtime.bundle import Bundle
from farse_runtime.events.rules import Events
from farse_runtime.measure import machine
from farse_runtime.measure.feeds import Feed, make_feed
from farse_runtime.measure.latency import Latency, time_calls
from farse_runtime.measure.layers import LayerTime, time_layers
from farse_runtime.measure.paced import Replay, highest_rate, replay
from farse_runtime.model import Model
from farse_runtime.stream import Stream

_FIRST_PACKET = 64


@dataclass(frozen=True)
class Settings:
    backends: tuple[str, ...] = ()  # with no placement either, the device chooses
    placement: str | None = None
    threads: tuple[int, ...] = (1,)
    packets: tuple[str, ...] = ("step", "500", "5000")
    device: str = "CPU"
    seconds: float = 2.0
    paced: bool = False
    rate: float | None = None
    deadline_us: float | None = None
    pin: tuple[int, ...] = ()
    max_p99_us: float | None = None
    min_rate: float | None = None
    backlog: bool = False  # replay for the page alone, so that the limits keep their meaning


@dataclass(frozen=True)
class Case:
    """One packet size, with calls back to back. Latencies are those of whole calls."""

    packet: str
    events: int
    seconds: float
    us_per_event: float
    events_per_second: float
    mflop_per_event: float
    gflops: float
    peak_gflops: float
    share_of_peak: float
    latency_us: Latency
    warm_up_us: Latency
    layers: list[LayerTime]
    work: dict[str, int]  # FLOPs by where they ran
    tail_us: list[float]  # for the page


@dataclass(frozen=True)
class Setup:
    """One backend, or the placement, with one thread count."""

    backend: str
    device: str
    precision: str
    threads: int
    load_s: float
    first_result_s: float | None  # from the start of loading; None if the input gives no result
    model_mb: float  # how much the process grew by, up to the first result
    state_mb: float  # after a pass over the input
    process_mb: float
    cases: list[Case]
    paced: Replay | None
    highest_rate: Replay | None


@dataclass(frozen=True)
class Report:
    bundle: dict[str, Any]
    input: dict[str, Any]
    machine: dict[str, Any]
    settings: Settings
    timer_cost_ns: float
    setups: list[Setup]
    failures: list[str]


def bench(
    bundle: Bundle, events: Events, input_name: str, settings: Settings, say: Callable[[str], None]
) -> Report:
    network = bundle.network
    names = settings.backends or (() if settings.placement else (new_place(None, settings.device).backend,))
    placements = {name: choose_placement(network, name, settings.device, None) for name in names}
    if settings.placement:
        device = "CPU" if names else settings.device
        placements["placement"] = choose_placement(network, None, device, settings.placement)
    if settings.pin:
        machine.pin(settings.pin)
    feeds, peak = [make_feed(name, events) for name in settings.packets], machine.Peak()
    # The feeds are many small objects, and a collection that walked them would be timed as the model's.
    gc.collect()
    gc.freeze()
    try:
        setups = [
            _measure_setup(bundle, name, placements[name], threads, events, feeds, peak, settings, say)
            for name, threads in itertools.product(placements, settings.threads)
        ]
    finally:
        gc.unfreeze()
    manifest = bundle.manifest
    return Report(
        bundle={
            "path": str(bundle.path),
            "fingerprint": manifest.fingerprint,
            "random_weights": manifest.random_weights,
        },
        input={
            "name": input_name,
            "events": len(events),
            "seconds": (int(events["t"][-1]) - int(events["t"][0])) / 1e6,
        },
        machine=machine.describe_machine(),
        settings=replace(settings, backends=names),
        timer_cost_ns=machine.timer_cost_ns(),
        setups=setups,
        failures=[failure for setup in setups for failure in _failures(setup, settings)],
    )


def _measure_setup(
    bundle: Bundle,
    backend: str,
    placement: Placement,
    threads: int,
    events: Events,
    feeds: list[Feed],
    peak: machine.Peak,
    settings: Settings,
    say: Callable[[str], None],
) -> Setup:
    title = f"{backend}, {threads} thread(s)"
    say(f"{title}: loading")
    gc.collect()
    before_mb, start = machine.resident_mb(), time.perf_counter()
    model = Model(Backend(bundle, placement, threads))
    stream = model.stream()
    load_s = time.perf_counter() - start
    answered = any(
        len(stream.push(events[at : at + _FIRST_PACKET])) for at in range(0, len(events), _FIRST_PACKET)
    )
    first_result_s = time.perf_counter() - start if answered or len(stream.flush()) else None
    model_mb = machine.resident_mb() - before_mb

    cases, state_bytes = [], 0
    for feed in feeds:
        say(f"{title}: timing packets of {feed.name}")
        cases.append(_measure_case(stream, feed, peak, settings.seconds))
        state_bytes = max(state_bytes, stream.state_bytes)
    paced = fastest = None
    if settings.paced or settings.rate:
        say(f"{title}: paced replay")
        paced = replay(stream, events, settings.seconds, settings.rate)
    elif settings.backlog:
        say(f"{title}: paced replay")
        with suppress(ValueError):  # The input has no pace to replay at.
            paced = replay(stream, events, settings.seconds)
    if settings.deadline_us:
        say(f"{title}: searching for the highest rate")
        capacity = time_calls(stream, make_feed("5000", events), settings.seconds / 4)
        ceiling = 1.2 * capacity.events / capacity.seconds
        fastest = highest_rate(stream, events, settings.deadline_us, ceiling, settings.seconds / 2)
    memory = model_mb, state_bytes / 1e6, machine.resident_mb()
    return Setup(
        backend,
        model.device,
        model.precision,
        model.threads,
        load_s,
        first_result_s,
        *memory,
        cases,
        paced,
        fastest,
    )


def _measure_case(stream: Stream, feed: Feed, peak: machine.Peak, seconds: float) -> Case:
    """The peak is taken before and after, so that it sees the same clock speed as the network."""
    before = peak.flops_per_second()
    warm_up = time_calls(stream, feed, seconds / 4)
    timing = time_calls(stream, feed, seconds)
    peak_flops = (before + peak.flops_per_second()) / 2
    flops_per_second = timing.flops / timing.seconds
    return Case(
        packet=feed.name,
        events=timing.events,
        seconds=timing.seconds,
        us_per_event=timing.seconds / timing.events * 1e6,
        events_per_second=timing.events / timing.seconds,
        mflop_per_event=timing.flops / timing.events / 1e6,
        gflops=flops_per_second / 1e9,
        peak_gflops=peak_flops / 1e9,
        share_of_peak=flops_per_second / peak_flops,
        latency_us=timing.latency_us,
        warm_up_us=warm_up.latency_us,
        layers=time_layers(stream, feed, seconds / 2),
        work=timing.work,
        tail_us=timing.tail_us,
    )


def _failures(setup: Setup, settings: Settings) -> list[str]:
    """With paced replay, the p99 limit is for its events. Otherwise it is for each packet size's calls."""
    title, failures = f"{setup.backend}, {setup.threads} thread(s)", []
    paced = setup.paced if settings.paced or settings.rate else None
    latencies = {f"packets of {case.packet}": case.latency_us for case in setup.cases}
    for name, latency in ({"paced replay": paced.latency_us} if paced else latencies).items():
        if settings.max_p99_us is not None and latency.p99 > settings.max_p99_us:
            failures.append(f"{title}, {name}: p99 is {latency.p99:,.1f} µs, over {settings.max_p99_us:g}")
    if settings.max_p99_us is not None and paced and not paced.keeps_up:
        failures.append(f"{title}, paced replay: it does not keep up")
    for case in setup.cases:
        if settings.min_rate is not None and case.events_per_second < settings.min_rate:
            rate = f"{case.events_per_second:,.0f} events a second, under {settings.min_rate:,.0f}"
            failures.append(f"{title}, packets of {case.packet}: {rate}")
    return failures
