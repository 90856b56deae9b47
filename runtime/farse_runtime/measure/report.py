"""A benchmark's figures as text."""

from collections.abc import Iterable, Iterator
from dataclasses import astuple

from farse_runtime.backends.backend import describe_work
from farse_runtime.measure.bench import Case, Report, Setup
from farse_runtime.measure.latency import Latency
from farse_runtime.tables import table

_LEVELS = ["mean", "p50", "p90", "p99", "p99.9", "max"]


def render(report: Report, all_layers: bool) -> str:
    machine, source = report.machine, report.input
    peaks = [case.peak_gflops for setup in report.setups for case in setup.cases]
    pinned = f", pinned to {', '.join(map(str, report.settings.pin))}" if report.settings.pin else ""
    heading = [
        f"Bundle  {report.bundle['path']}" + " (random weights)" * report.bundle["random_weights"],
        f"Input   {source['name']}: {source['events']:,} events over {source['seconds']:.3f} s",
        f"CPU     {machine['cpu']} ({machine['compiled_for']}, {machine['vector_bits']}-bit vectors){pinned}",
        f"Peak    {sum(peaks) / len(peaks):.1f} GFLOP/s, for a 1024³ float32 MatMul on one thread",
        f"Timer   {report.timer_cost_ns:.0f} ns a call, which the latencies include",
    ]
    cases = [(setup, case) for setup in report.setups for case in setup.cases]
    profiled = cases if all_layers else [(report.setups[0], largest_packets(report.setups[0]))]
    sections = [
        "\n".join(heading),
        _table(
            "Throughput",
            ["packet", "µs/event", "events/s", "MFLOP/event", "GFLOP/s", "share of peak"],
            _throughput(cases),
        ),
        _table("Latency of a call, in µs", ["packet", "calls", *_LEVELS, "warm-up max"], _latency(cases)),
        _table(
            "Paced replay: from when an event was due to its result, in µs",
            ["replay", "events/s", *_LEVELS, "keeps up"],
            _paced(report),
        ),
        _table(
            "Start-up and memory",
            ["device", "load s", "first result s", "model MB", "state MB", "process MB"],
            map(_start_up, report.setups),
        ),
        _table(
            "Where the work ran",
            ["packet", "site"],
            (
                [name(setup), case.packet, site]
                for setup, case in cases
                if len(case.work) > 1
                for site in describe_work(case.work)
            ),
        ),
        *(_layers(setup, case) for setup, case in profiled),
    ]
    return "\n\n".join(filter(None, sections))


def largest_packets(setup: Setup) -> Case:
    """The case whose layers to show: the timer weighs least there."""
    return min(setup.cases, key=lambda case: case.latency_us.count / case.events)


def _table(title: str, columns: list[str], rows: Iterable[list[str]]) -> str:
    return table(title, ["backend", *columns], rows)


def name(setup: Setup) -> str:
    return setup.backend + (f", {setup.threads} threads" if setup.threads > 1 else "")


def _levels(latency: Latency) -> list[str]:
    return [f"{value:,.1f}" if value < 1000 else f"{value:,.0f}" for value in astuple(latency)[1:]]


def _throughput(cases: list[tuple[Setup, Case]]) -> Iterator[list[str]]:
    for setup, case in cases:
        speed = f"{case.us_per_event:,.2f}", f"{case.events_per_second:,.0f}"
        yield [
            name(setup),
            case.packet,
            *speed,
            f"{case.mflop_per_event:.3f}",
            f"{case.gflops:.1f}",
            f"{case.share_of_peak:.1%}",
        ]


def _latency(cases: list[tuple[Setup, Case]]) -> Iterator[list[str]]:
    for setup, case in cases:
        yield [
            name(setup),
            case.packet,
            f"{case.latency_us.count:,}",
            *_levels(case.latency_us),
            _levels(case.warm_up_us)[-1],
        ]


def _paced(report: Report) -> Iterator[list[str]]:
    deadline = report.settings.deadline_us
    for setup in report.setups:
        replays = {"given rate" if report.settings.rate else "own clock": setup.paced} if setup.paced else {}
        for title, replay in (
            replays | ({f"fastest with p99 <= {deadline:g}": setup.highest_rate} if deadline else {})
        ).items():
            if replay is None:
                yield [name(setup), title, "none", *[""] * (len(_LEVELS) + 1)]
            else:
                verdict = "yes" if replay.keeps_up else "NO"
                yield [
                    name(setup),
                    title,
                    f"{replay.events_per_second:,.0f}",
                    *_levels(replay.latency_us),
                    verdict,
                ]


def _start_up(setup: Setup) -> list[str]:
    first = "none" if setup.first_result_s is None else f"{setup.first_result_s:.2f}"
    memory = (f"{size:,.1f}" for size in (setup.model_mb, setup.state_mb, setup.process_mb))
    return [name(setup), f"{setup.device} {setup.precision}", f"{setup.load_s:.2f}", first, *memory]


def _layers(setup: Setup, case: Case) -> str:
    rows = [
        [
            layer.name,
            *(f"{count:,}" for count in (layer.events_in, layer.steps, layer.calls)),
            f"{layer.routing_us:.3f}",
            f"{layer.arithmetic_us:.3f}",
        ]
        for layer in case.layers
    ]
    totals = (sum(getattr(layer, name) for layer in case.layers) for name in ("routing_us", "arithmetic_us"))
    rows.append(["total", "", "", "", *(f"{total:.3f}" for total in totals)])
    title = f"Layers on {setup.backend}, packets of {case.packet}, in µs per input event"
    return table(title, ["layer", "events in", "steps", "calls", "routing", "arithmetic"], rows)
