"""Writes a bundle, and keeps it only if its graphs agree with the reference."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, fields, is_dataclass
from pathlib import Path
from typing import Any

import numpy as np

from farse_export.onnx_graphs import build_graph
from farse_export.weights import Trained
from farse_runtime.atomic import atomic_folder
from farse_runtime.backends.placement import Place, everywhere
from farse_runtime.bundle import MANIFEST, PROBE, Bundle, write_manifest
from farse_runtime.graphs import ANY_ROWS, MAX_ROWS
from farse_runtime.network.families import family_module
from farse_runtime.network.network import Network
from farse_runtime.verify import LayerError, verify

LAYERS = "layers.json"
MAX_STATIC_SIZES = 16
_RUNTIMES = {"onnx": "onnxruntime", "openvino": "openvino"}
_PRECISIONS = {"fp32": "float32", "fp16": "float16"}


@dataclass(frozen=True)
class ExportReport:
    path: Path
    network: Network
    worst: LayerError
    tolerance: float
    precision: str
    rows: tuple[int, ...]


def write_bundle(
    trained: Trained, path: Path, format: str = "onnx", precision: str = "fp32", rows: Sequence[int] = ()
) -> ExportReport:
    for name, value, choices in ("format", format, _RUNTIMES), ("precision", precision, _PRECISIONS):
        if value not in choices:
            raise ValueError(f"there is no {name} {value!r}; choose from {', '.join(choices)}")
    network, dtype, sizes = trained.network, _PRECISIONS[precision], _static_sizes(rows)
    _check_replaceable(path)
    formats = tuple(dict.fromkeys(["onnx", format]))
    with atomic_folder(path) as folder:
        _write_graphs(trained, folder, dtype, sizes, "openvino" in formats)
        probe = family_module("farse_export", network.description.family, "probe").make_probe(trained)
        np.savez(folder / PROBE, **probe)
        (folder / LAYERS).write_text(_list_layers(network), "utf-8")
        write_manifest(
            folder, network, precision=dtype, rows=sizes, formats=formats, random_weights=trained.random
        )

        places = (Place(backend=_RUNTIMES[each]) for each in formats)
        # The graph runtimes take the static graphs where there are any, and native reads the dynamic ones.
        placements = [*(everywhere(network, place) for place in places), *[{}] * bool(sizes)]
        verdicts = [verify(Bundle(folder), placement) for placement in placements]
        for verdict in verdicts:
            for failed in verdict.failures:
                raise ValueError(
                    f"the export check failed, so nothing was written: on {failed.backend}, {failed.layer} "
                    f"differs from the float64 reference by {failed.error:.1e} of its scale, "
                    f"and the limit is {verdict.tolerance:.0e}"
                )
    worst = max(layer for verdict in verdicts for layer in verdict.layers)
    return ExportReport(path, network, worst, verdicts[0].tolerance, dtype, sizes)


def _static_sizes(rows: Any) -> tuple[int, ...]:
    sizes = np.unique(rows).tolist()
    if len(sizes) > MAX_STATIC_SIZES or not all(
        type(size) is int and 1 <= size <= MAX_ROWS for size in sizes
    ):
        raise ValueError(
            f"rows takes up to {MAX_STATIC_SIZES} whole numbers from 1 to {MAX_ROWS:,}, not {str(rows)[:80]}"
        )
    return tuple(sizes)


def _write_graphs(trained: Trained, folder: Path, dtype: str, sizes: tuple[int, ...], with_ir: bool) -> None:
    (folder / "graphs").mkdir()
    for layer in trained.network.layers:
        for graph, constants in zip(layer.graphs, trained.constants(layer), strict=True):
            for rows in ANY_ROWS, *sizes:
                content = build_graph(graph, constants, dtype, rows).SerializeToString()
                (folder / graph.file("onnx", rows)).write_bytes(content)
                if with_ir:
                    _write_ir(content, folder / graph.file("xml", rows))


def _list_layers(network: Network) -> str:
    """A line for each layer with its sizes worked out, for programs that have no farse-deploy."""

    def plain(value: Any) -> Any:
        if not is_dataclass(value):
            return value
        named: Any = value
        derived = [name for name in ("padding", "tap_groups") if hasattr(value, name)]
        return {name: plain(getattr(value, name)) for name in [each.name for each in fields(named)] + derived}

    layers = (
        {
            "kind": type(layer).__name__,
            **plain(layer),
            "graphs": [graph.file("onnx") for graph in layer.graphs],
        }
        for layer in network.layers
    )
    return "[\n" + ",\n".join(map(json.dumps, layers)) + "\n]\n"


def _write_ir(model: bytes, path: Path) -> None:
    import openvino  # slow to import, and only this format needs it

    try:
        openvino.save_model(openvino.Core().read_model(model), path, compress_to_fp16=False)
    except RuntimeError as error:
        raise OSError(f"OpenVINO could not write {path.name}: {' '.join(str(error).split())}") from error


def _check_replaceable(path: Path) -> None:
    """An export replaces an earlier bundle, but never anything else of the user's."""
    if not path.exists():
        return
    if not path.is_dir():
        raise ValueError(f"{path} is a file, and a bundle is a folder: choose another path")
    files = {file.relative_to(path).as_posix() for file in path.rglob("*") if not file.is_dir()}
    ours = {MANIFEST, PROBE, LAYERS} | {
        name for name in files if name.startswith("graphs/") and name.endswith((".onnx", ".xml", ".bin"))
    }
    is_bundle = MANIFEST in files and b"farse-deploy-bundle" in (path / MANIFEST).read_bytes()
    for name in sorted(files - ours if is_bundle else files):
        raise ValueError(
            f"{path} holds {name}, which is not part of a bundle: move it, or choose another path"
        )
