"""The measurements that `farse-deploy bench` does not make. See `python tests/benchmarks.py --help`."""

import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import click
import h5py
import hdf5plugin
import numpy as np
import psutil

import encoders
import farse_deploy as fd
from farse_runtime.events.rules import concatenate
from farse_runtime.events.scenes import generate_scene
from farse_runtime.size import Size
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


if __name__ == "__main__":
    main()
