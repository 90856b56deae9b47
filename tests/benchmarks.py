"""The measurements that `farse-deploy bench` does not make. See `python tests/benchmarks.py --help`."""

import subprocess
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import click
import h5py
import hdf5plugin
import numpy as np
import psutil
import pytest

import encoders
import farse_deploy as fd
from farse_runtime.events.rules import concatenate
from farse_runtime.events.scenes import generate_scene
from farse_runtime.size import Size
from half_cells import QuickHalfPrecision
from simulated import install
from support import COMMAND, random_events, save_events


def seconds(work, repeats=1):
    """The median time of some calls."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return float(np.median(times))


def repeated(events, times):
    """The recording again and again, each time later."""
    for number in range(times):
        copy = events.copy()
        copy["t"] += number * (events["t"][-1] - events["t"][0] + 1)
        yield copy


def run_through(model, packets):
    stream = model.stream()
    for packet in packets:
        stream.push(packet)
    stream.flush()
    return stream


@click.group()
def main():
    pass


@main.command()
@click.argument("recordings", nargs=-1)
def readers(recordings):
    """Millions of events a second through read_events, for generated files and any RECORDINGS."""
    sensor = Size(240, 180)
    events = generate_scene(sensor, 5_000_000, 5_000_000).events
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for file, encode in (encoders.BINARY | {"events.csv": encoders.csv}).items():
            (folder / file).write_bytes(encode(events, sensor))
        np.save(folder / "events.npy", events)
        save_events(folder / "events.npz", events)
        with h5py.File(folder / "events.h5", "w") as file:
            file.update({f"events/{field}": events[field] for field in "txyp"})
        with h5py.File(folder / "blosc-zstd.h5", "w") as file:
            for field, kind in zip("txyp", ("u4", "u2", "u2", "u1"), strict=True):
                file.create_dataset(
                    f"events/{field}", data=events[field].astype(kind), **hdf5plugin.Blosc("zstd", 1)
                )
        late = events.copy()
        late["t"][1000::1000] -= np.minimum(late["t"][1000::1000], 500)
        (folder / "disordered.dat").write_bytes(encoders.dat(late))
        for path in *sorted(folder.iterdir()), *map(Path, recordings):
            count = sum(map(len, fd.read_events(path)))
            taken = seconds(lambda path=path: sum(map(len, fd.read_events(path))), repeats=3)
            print(f"{path.name:24} {count / taken / 1e6:6.1f} Mev/s")


@main.command()
@click.argument("bundle")
@click.argument("recording")
@click.option("--millions", default=100)
def soak(bundle, recording, millions):
    """Speed and memory over a long stream, whose timestamps pass 2**32 µs."""
    events, stream = fd.read_events(recording).read(), fd.load(bundle).stream()
    tenth = -(-millions * 100_000 // len(events))
    events["t"] += 2**32 - 5 * tenth * events["t"][-1]
    finite, start = True, time.perf_counter()
    for number, lap in enumerate(repeated(events, 10 * tenth), 1):
        for packet in np.array_split(lap, len(lap) // 5000):
            finite &= bool(np.isfinite(stream.push(packet).logits).all())
        if number % tenth == 0:
            each, start = (time.perf_counter() - start) / tenth / len(lap) * 1e6, time.perf_counter()
            megabytes = psutil.Process().memory_info().rss / 1e6
            speed = f"{each:.2f} µs, {megabytes:.1f} MB, finite {finite}"
            print(f"{stream.events:>12,} events, t = {lap['t'][-1]:,}: {speed}")
    if not fd.load(bundle).dropout_rule:  # A SlideGCN's answer depends on its window alone.
        drift = abs(stream.flush().logits[-1] - fd.load(bundle).predict(events).logits[-1]).max()
        print(f"the last answer differs from that after the first lap by {drift}")


@main.command()
@click.argument("bundle")
def crowds(bundle):
    """One timestamp, and one hot pixel, at two sizes."""
    model = fd.load(bundle)
    for kind in "one timestamp", "hot pixel":
        for count in 100_000, 1_000_000:
            events = random_events(count, model.sensor, shared=float(kind == "one timestamp"))
            if kind == "hot pixel":
                events["x"] = events["y"] = 50
            before, start = psutil.Process().memory_info().rss, time.perf_counter()
            stream = run_through(model, np.array_split(events, count // 5000))
            taken, grown = time.perf_counter() - start, psutil.Process().memory_info().rss - before
            print(f"{kind}, {stream.events:,} events: {taken:.2f} s, {grown / 1e6:.0f} MB")
            del stream


@main.command()
@click.argument("bundle")
@click.argument("recording")
@click.option("--laps", default=20)
def interfaces(bundle, recording, laps):
    """The whole `run` command against the API, and two streams on two threads against one."""
    model, events = fd.load(bundle), concatenate(repeated(fd.read_events(recording).read(), laps))
    packets = np.array_split(events, len(events) // 8192)
    api = seconds(lambda: run_through(model, packets))
    print(f"API: {len(events):,} events in {api:.2f} s")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "in.dat").write_bytes(encoders.dat(events))
        for output in "out.npz", "out.csv", "out.jsonl":
            command = [*COMMAND, "run", Path(bundle).resolve(), "in.dat", "-o", output]
            taken = seconds(
                lambda command=command: subprocess.run(command, cwd=folder, check=True, capture_output=True)
            )
            print(f"run -o {output}: {taken / api:.2f} times the API's time")
    with ThreadPoolExecutor(2) as threads:
        both = seconds(lambda: list(threads.map(run_through, [model] * 2, [packets] * 2)))
    print(f"two streams on two threads: {2 * api / both:.2f} times the events a second")


@main.command()
@click.argument("model")
@click.argument("folder", type=Path)
@click.option("--config")
@click.option("--samples", default=32)
def training(model, folder, config, samples):
    """A forward and backward pass over some of FOLDER's recordings, against the native runtime."""
    import torch

    torch.set_num_threads(1)
    paths = sorted(folder.rglob("*.dat"))
    events = [fd.read_events(path).read() for path in paths[:: len(paths) // samples][:samples]]
    module = fd.create_module(model, config=config)
    with tempfile.TemporaryDirectory() as bundle:
        native = fd.load(fd.export(module, bundle).path)
    running = seconds(lambda: list(map(native.predict, events)), repeats=3)
    batches = [events[start : start + 8] for start in range(0, samples, 8)]
    learning = seconds(
        lambda: [module(batch).logits.square().mean().backward() for batch in batches], repeats=3
    )
    each = learning / sum(map(len, events)) * 1e6
    print(f"{each:.1f} µs per event, {learning / running:.1f} times the runtime's")


@main.command()
@click.argument("model")
@click.argument("recording")
def sliding(model, recording):
    """A SlideGCN's `step` against its batch model, and its radius search against SciPy's k-d tree."""
    import torch
    from scipy.spatial import KDTree

    from farse_runtime import intake
    from farse_runtime.slidegcn.state import State

    torch.set_num_threads(1)
    with fd.read_events(recording) as opened:
        events, sensor = opened.read(), opened.sensor
    module = fd.create_module(model, sensor=sensor).eval()
    settings, t = module.network.description, events["t"]
    with tempfile.TemporaryDirectory() as bundle:
        stream = fd.load(fd.export(module, bundle, tick_us=0).path).stream()
    state, scale = (
        State(module.network, intake.new_queue(sensor)),
        np.array([1 / settings.us_per_pixel, 1, 1]),
    )

    def by_queues(live):
        state.reset()
        state.fill(live)

    def by_tree(points):
        return KDTree(points).query_pairs(settings.radius, output_type="ndarray")

    def newest_by_tree(points):
        return KDTree(points).query_ball_point(points[-1], settings.radius)

    totals = Counter()
    for end in np.linspace(len(events) / 10, len(events) - 500, 12).astype(int):
        live, following = (
            events[np.searchsorted(t, t[end] - settings.window_us) : end],
            events[end : end + 500].tolist(),
        )
        stream.reset()
        stream.push(live)
        before, start = stream.layers, time.perf_counter()
        totals["answers"] += sum(len(stream.step(*event)) for event in following)
        totals["step"] += time.perf_counter() - start
        for name in "flops", "batch_flops":
            totals[name] += sum(
                getattr(new, name) - getattr(old, name)
                for new, old in zip(stream.layers, before, strict=True)
            )
        points = np.column_stack([live[name] for name in "txy"]) * scale
        for work, given in (
            (module.answer, live),
            (by_queues, live),
            (by_tree, points),
            (newest_by_tree, points),
        ):
            totals[work.__name__] += seconds(partial(work, given), repeats=5)
        totals.update(windows=1, nodes=len(live))
    step, batch = totals["step"] / totals["answers"], totals["answer"] / totals["windows"]
    print(f"{totals['nodes'] / totals['windows']:,.0f} nodes in a window")
    print(
        f"an answer: step {step * 1e6:.0f} µs, batch {batch * 1e6:,.0f} µs, {batch / step:.0f} times as long"
    )
    flops = (totals[name] / totals["answers"] / 1e6 for name in ("flops", "batch_flops"))
    print(
        "MFLOP for an answer: sliding {:.2f}, batch {:.1f}".format(*flops),
        f"({totals['batch_flops'] / totals['flops']:.0f} times)",
    )
    queues, tree = (totals[name] / totals["nodes"] * 1e6 for name in ("by_queues", "by_tree"))
    anew = totals["newest_by_tree"] / totals["windows"] * 1e6
    print(
        f"µs for a node's edges: queues {queues:.2f}, one tree {tree:.2f}, a tree for each event {anew:.0f}"
    )


@main.command()
@click.argument("model")
@click.option("--data", help="Score this data set's test part.")
@click.option("--recording", help="Stream it again and again, and compare the logits with float32.")
@click.option("--millions", default=10)
def half(model, data, recording, millions):
    """What float16 weights do, and what float16 arithmetic and state do too, emulated."""
    install(QuickHalfPrecision, pytest.MonkeyPatch())
    with tempfile.TemporaryDirectory() as folder:
        full, halved = (
            fd.export(model, Path(folder, name), precision=name).path for name in ("fp32", "fp16")
        )
        models = fd.load(full), fd.load(halved), fd.load(halved, device="SIM")
    if data:
        from farse_training.data.layouts import open_data
        from farse_training.data.matching import Matcher
        from farse_training.metrics import judge, score

        test = open_data(data, "test", models[0].sensor)
        rows = [
            [judge(sample, each.predict(sample.events)) for each in models]
            for sample in map(Matcher(test, models[0].network).load, test.entries)
        ]
        for each, judged in zip(models, zip(*rows, strict=True), strict=True):
            accuracy = score(judged, len(each.network.classes)).accuracy
            changed = sum(
                votes.over_time[-1] != row[0].over_time[-1] for votes, row in zip(judged, rows, strict=True)
            )
            print(f"{each.precision}: {accuracy:.2%}, {changed} changed", flush=True)
    if recording:
        events = fd.read_events(recording, sensor=models[0].sensor, fit="crop").read()
        streams = [each.stream() for each in models]
        for lap in repeated(events, -(-millions * 10**6 // len(events))):
            exact, *others = (stream.push(lap).logits for stream in streams)
            errors = (
                f"mean {abs(each - exact).mean():.1e}, max {abs(each - exact).max():.1e}" for each in others
            )
            print(
                f"{streams[0].events:>12,} events, logits to {abs(exact).max():.1f}:",
                "; ".join(errors),
                flush=True,
            )


if __name__ == "__main__":
    main()
