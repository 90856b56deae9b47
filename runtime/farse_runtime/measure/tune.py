"""Finds the fastest place for each layer, by timing the choices on this machine."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

from farse_runtime.backends import NATIVE
from farse_runtime.backends.backend import Backend, describe_work
from farse_runtime.backends.devices import list_devices
from farse_runtime.backends.placement import Place, Placement, everywhere, new_place
from farse_runtime.bundle import Bundle
from farse_runtime.measure.feeds import Feed
from farse_runtime.measure.latency import Timing, time_calls
from farse_runtime.measure.layers import time_layers
from farse_runtime.stream import Stream
from farse_runtime.tables import table
from farse_runtime.verify import verify

_MIN_ROWS = 1024, 256, 64, 16, 4, 1
_GAIN = 1.05  # how much faster a choice must be, not to be taken for noise
_HOPELESS = 2.0  # a layer that is so much slower than its best would only lose by thinner calls
_PATIENCE = 4  # a trial may take so many times as long as the native backend


@dataclass(frozen=True)
class Tuning:
    placement: Placement
    native_us: dict[str, float]  # by layer, for each input event
    best_us: dict[str, float]
    native: Timing  # of the whole network
    placed: Timing


def tune(
    bundle: Bundle,
    feed: Feed,
    devices: tuple[str, ...],
    threads: int,
    seconds: float,
    say: Callable[[str], None],
) -> Tuning:
    """Tries the named `devices`, or else all those present that keep the bundle's precision."""
    native = Backend(bundle, {}, threads)
    calls = time_calls(Stream(native), feed, seconds).latency_us.count
    feed = replace(feed, calls=feed.calls[:calls], sizes=feed.sizes[:calls])  # the same work for every trial
    native_us = _time_layers(native, feed, seconds)
    best_us, chosen = dict(native_us), {}
    for place in _candidates(native, threads, devices, say):
        hopeful = list(native_us)
        for min_rows in _MIN_ROWS:
            say(f"{place.backend} on {place.device}: timing calls of {min_rows} rows or more")
            trial = dict.fromkeys(hopeful, place.model_copy(update={"min_rows": min_rows}))
            for name, us in _time_layers(Backend(bundle, trial, threads, native), feed, seconds).items():
                if us * _GAIN < best_us[name]:
                    best_us[name], chosen[name] = us, trial[name]
                elif us > _HOPELESS * best_us[name]:
                    hopeful.remove(name)
            if not hopeful:
                break

    # With Python between the layers, a sum of gains can still lose to the native backend's single call.
    say("Timing the whole network")
    plain = _time_whole(native, feed, seconds)
    placed = _time_whole(Backend(bundle, chosen, threads, native), feed, seconds) if chosen else plain
    if not chosen or _us(placed) * _GAIN >= _us(plain):
        return Tuning({}, native_us, native_us, plain, plain)
    return Tuning(chosen, native_us, best_us, plain, placed)


def render(tuning: Tuning, packet: str) -> str:
    rows = []
    for name, us in tuning.native_us.items():
        place = tuning.placement.get(name)
        where = [f"{place.backend}, {place.device}", str(place.min_rows)] if place else [NATIVE, ""]
        rows.append([name, *where, f"{us:.3f}", f"{tuning.best_us[name]:.3f}"])
    header = ["layer", "runs on", "from rows", "native µs", "placed µs"]
    verdict = (
        f"{_us(tuning.placed):.2f} µs per event, against {_us(tuning.native):.2f} on native alone"
        if tuning.placement
        else f"Nothing here beats native, at {_us(tuning.native):.2f} µs per event"
    )
    title = f"Packets of {packet}, in µs per input event"
    return "\n".join([table(title, header, rows, 2), "", verdict, *describe_work(tuning.placed.work)])


def _candidates(
    native: Backend, threads: int, devices: tuple[str, ...], say: Callable[[str], None]
) -> list[Place]:
    """A device that gives wrong answers is left out, however fast it is."""
    bundle, present = native.bundle, [each for each in list_devices() if each.backend != NATIVE]
    places = [Place(backend=each.backend, device=each.name) for each in present]
    if devices:
        named = [new_place(None, device) for device in devices]
        on_cpu = any(place.backend == NATIVE for place in named)
        places = [place for place in places if on_cpu and place.device == "CPU"]
        places += [place for place in named if place.backend != NATIVE]
    kept = []
    for place in places:
        title, placement = f"{place.backend} on {place.device}", everywhere(bundle.network, place)
        say(f"{title}: checking its answers")
        try:
            (site,) = Backend(bundle, placement, threads, native).sites
        except ValueError as error:
            if devices:
                raise
            say(f"{title} is left out: {error}")
            continue
        if site.precision == "float16" != bundle.manifest.precision and not devices:
            say(f"{title} is left out, as it computes in float16. To try it, pass --device {place.device}")
        elif verify(bundle, placement, native).failures:
            say(f"{title} is left out, as it fails `farse-deploy verify`")
        else:
            kept.append(place)
    return kept


def _time_layers(backend: Backend, feed: Feed, seconds: float) -> dict[str, float]:
    """The better of two passes, for the layers whose place took some of their work."""
    stream = Stream(backend)
    times: dict[str, float] = {}
    for layer in (each for _ in range(2) for each in time_layers(stream, feed, _PATIENCE * seconds)):
        if layer.placed_rows if backend.placement else layer.name in backend.weights:
            us = layer.routing_us + layer.arithmetic_us
            times[layer.name] = min(us, times.get(layer.name, math.inf))
    return times


def _time_whole(backend: Backend, feed: Feed, seconds: float) -> Timing:
    stream = Stream(backend)
    return min((time_calls(stream, feed, seconds) for _ in range(3)), key=_us)


def _us(timing: Timing) -> float:
    return timing.seconds / timing.events * 1e6
