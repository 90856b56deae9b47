"""Writes a bundle, and keeps it only if its graphs agree with the reference."""

from dataclasses import dataclass
from pathlib import Path

from farse_export.onnx_graphs import build_graphs
from farse_export.probe import write_probe
from farse_export.weights import Trained
from farse_runtime.atomic import atomic_folder
from farse_runtime.bundle import MANIFEST, PROBE, Bundle, write_manifest
from farse_runtime.network.network import Network
from farse_runtime.verify import TOLERANCE, LayerError, replay_probe

_RUNTIMES = {"onnx": "onnxruntime", "openvino": "openvino"}


@dataclass(frozen=True)
class ExportReport:
    path: Path
    network: Network
    worst: LayerError
    tolerance: float = TOLERANCE


def write_bundle(trained: Trained, path: Path, format: str = "onnx") -> ExportReport:
    if format not in _RUNTIMES:
        raise ValueError(f"there is no format {format!r}; choose from {', '.join(_RUNTIMES)}")
    _check_replaceable(path)
    formats = tuple(dict.fromkeys(["onnx", format]))
    with atomic_folder(path) as folder:
        (folder / "graphs").mkdir()
        for graph, model in build_graphs(trained):
            (folder / graph.file("onnx")).write_bytes(model.SerializeToString())
            if "openvino" in formats:
                _write_ir(model.SerializeToString(), folder / graph.file("xml"))
        write_probe(trained, folder / PROBE)
        write_manifest(folder, trained.network, formats, trained.random)

        errors = [error for each in formats for error in replay_probe(Bundle(folder), _RUNTIMES[each])]
        for failed in (error for error in errors if error.error > TOLERANCE):
            raise ValueError(
                f"the export check failed, so nothing was written: on {failed.backend}, {failed.layer} "
                f"differs from the float64 reference by {failed.error:.1e} of its scale, "
                f"and the limit is {TOLERANCE:.0e}"
            )
    return ExportReport(path, trained.network, max(errors))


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
    ours = {MANIFEST, PROBE} | {
        name for name in files if name.startswith("graphs/") and name.endswith((".onnx", ".xml", ".bin"))
    }
    is_bundle = MANIFEST in files and b"farse-deploy-bundle" in (path / MANIFEST).read_bytes()
    for name in sorted(files - ours if is_bundle else files):
        raise ValueError(
            f"{path} holds {name}, which is not part of a bundle: move it, or choose another path"
        )
