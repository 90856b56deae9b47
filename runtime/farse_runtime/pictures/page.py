"""A benchmark as one page, which loads nothing from anywhere."""

import html
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, NullFormatter

from farse_runtime.atomic import atomic_file
from farse_runtime.measure import report as text
from farse_runtime.measure.bench import Report
from farse_runtime.measure.latency import TAIL_SHARES
from farse_runtime.pictures.figures import drawing, inline_svg

_WIDTH = 9
_DASHES = "-", "--", ":", "-."
_PAGE = """\
<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title>
<style>
body {{ font: 16px/1.5 system-ui, sans-serif; color: #1c2330; background: #fff; max-width: 58rem; }}
body {{ margin: 2rem auto; padding: 0 1rem; }}
h1 {{ font-size: 1.6rem; overflow-wrap: anywhere; }}
h2 {{ margin: 2.2rem 0 0; font-size: 1.2rem; }}
p {{ margin: .2rem 0 .6rem; color: #4b5565; }}
pre {{ font-size: .8rem; background: #f4f6f8; padding: 1rem; overflow-x: auto; }}
svg {{ width: 100%; height: auto; }}
</style>
<h1>{title}</h1>
<pre>{heading}</pre>
{sections}
<h2>Every figure</h2>
<pre>{tables}</pre>
</html>
"""


def write_page(report: Report, path: Path) -> None:
    heading, _, tables = text.render(report, all_layers=False).partition("\n\n")
    page = _PAGE.format(
        title=html.escape(f"farse-deploy bench: {report.bundle['path']}"),
        heading=html.escape("\n".join([heading, *(f"Limit missed: {each}" for each in report.failures)])),
        sections="\n".join(
            f"<h2>{html.escape(title)}</h2>\n<p>{html.escape(note)}</p>\n{picture}"
            for title, note, picture in _sections(report)
        ),
        tables=html.escape(tables),
    )
    with atomic_file(path) as target:
        target.file.write(page.encode(errors="replace"))


def _sections(report: Report) -> Iterator[tuple[str, str, str]]:
    yield (
        "Backends compared",
        "Throughput with calls back to back, and the mean time for each event.",
        _throughput(report),
    )
    yield (
        "Latency distribution",
        "How long a call took. The lower a curve goes, the rarer such a call.",
        _latency(report),
    )
    if any(setup.paced for setup in report.setups):
        pace = (
            f"{report.settings.rate:,.0f} events a second"
            if report.settings.rate
            else "the input's own clock"
        )
        note = f"The longest wait from an event to its result, at {pace}. A rising line falls behind."
        yield "Backlog over time", note, _backlog(report)
    yield (
        "Time per layer",
        "For each setup's largest packets, with Python between the layers.",
        _layers(report),
    )


def _logarithmic(axes: Axes, side: str, pattern: str = "{:,g}") -> None:
    """The default labels of a logarithmic axis are formulas, and those are turned off."""
    axes.set(**{f"{side}scale": "log"})
    axis = axes.xaxis if side == "x" else axes.yaxis
    axis.set_major_formatter(
        FuncFormatter(lambda value, place: pattern.format(value) if value < 1e5 else f"{value:,.0f}")
    )
    axis.set_minor_formatter(NullFormatter())


def _throughput(report: Report) -> str:
    count, packets = len(report.setups), [case.packet for case in report.setups[0].cases]
    with drawing(_WIDTH, 1 + 0.32 * len(packets) * (count + 0.5)) as figure:
        axes = figure.subplots()
        for number, setup in enumerate(report.setups):
            places = np.arange(len(packets)) * (count + 0.5) + number
            bars = axes.barh(
                places, [case.events_per_second for case in setup.cases], 0.9, label=text.name(setup)
            )
            labels = [
                f"{case.us_per_event:,.2f} µs, {case.share_of_peak:.0%} of peak" for case in setup.cases
            ]
            axes.bar_label(bars, labels, padding=4)
        axes.set_yticks(np.arange(len(packets)) * (count + 0.5) + (count - 1) / 2, packets)
        axes.set(xlabel="events a second", ylabel="packet")
        axes.xaxis.set_major_formatter("{x:,.0f}")
        axes.margins(x=0.3)
        axes.invert_yaxis()
        figure.legend(loc="outside upper center", ncols=min(4, count))
        return inline_svg(figure)


def _latency(report: Report) -> str:
    with drawing(_WIDTH, 3.8) as figure:
        axes = figure.subplots()
        for number, setup in enumerate(report.setups):
            for place, case in enumerate(setup.cases):
                style, label = (
                    f"C{number % 10}{_DASHES[place % len(_DASHES)]}",
                    f"{text.name(setup)}, {case.packet}",
                )
                axes.plot(case.tail_us, 100 * TAIL_SHARES[: len(case.tail_us)], style, label=label)
        _logarithmic(axes, "x")
        _logarithmic(axes, "y", "{:g}%")
        axes.set(xlabel="µs for a call", ylabel="calls that took so long or longer")
        axes.grid()
        figure.legend(loc="outside right upper")
        return inline_svg(figure)


def _backlog(report: Report) -> str:
    with drawing(_WIDTH, 3.2) as figure:
        axes = figure.subplots()
        for number, setup in enumerate(report.setups):
            if setup.paced:
                axes.plot(*zip(*setup.paced.backlog, strict=True), f"C{number % 10}", label=text.name(setup))
        _logarithmic(axes, "y")
        axes.set(xlabel="seconds into the replay", ylabel="µs of backlog")
        axes.grid()
        figure.legend(loc="outside right upper")
        return inline_svg(figure)


def _layers(report: Report) -> str:
    cases = [text.largest_packets(setup) for setup in report.setups]
    names = [layer.name for layer in cases[0].layers]
    with drawing(_WIDTH, 1.3 + 0.22 * len(names)) as figure:
        panels = figure.subplots(1, len(cases), sharey=True, sharex=True, squeeze=False)[0]
        for axes, setup, case in zip(panels, report.setups, cases, strict=True):
            routing = [layer.routing_us for layer in case.layers]
            axes.barh(names, routing, color="#f2a541", label="routing")
            axes.barh(
                names,
                [layer.arithmetic_us for layer in case.layers],
                left=routing,
                color="#44546a",
                label="arithmetic",
            )
            axes.set(title=f"{text.name(setup)}, {case.packet}", xlabel="µs per input event")
            axes.grid(axis="x")
        panels[0].set_ylim(len(names) - 0.5, -0.5)
        figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=2)
        return inline_svg(figure)
