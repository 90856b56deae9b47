"""An exported network: a folder with a manifest, graphs and a probe."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, Literal

import pydantic

from farse_runtime.graphs import MAX_ROWS
from farse_runtime.network.description import Spec, explain
from farse_runtime.network.families import AnyDescription, build_network
from farse_runtime.network.network import Network
from farse_runtime.versions import check_version

# Format 2 only adds to format 1: float16, static graphs, the list of layers, and families.
FORMAT_VERSION = 2
MANIFEST = "manifest.json"
PROBE = "probe.npz"
_MAX_MANIFEST_BYTES = 64 * 2**20


class _Header(pydantic.BaseModel):
    """The part of a manifest that every format version has."""

    format: Literal["farse-deploy-bundle"]
    format_version: int = pydantic.Field(ge=1)


class Manifest(_Header, Spec):
    network: AnyDescription
    precision: Literal["float32", "float16"]  # of the weights
    rows: tuple[Annotated[int, pydantic.Field(ge=1, le=MAX_ROWS)], ...] = ()  # of the static graphs
    random_weights: bool
    formats: tuple[Literal["onnx", "openvino"], ...]
    fingerprint: str
    files: dict[str, str]  # each file's SHA-256


def _fingerprint(network: Network, checksums: dict[str, str]) -> str:
    """Names the computation. Class names are left out, so that users may edit them."""
    described = network.description.model_dump(mode="json", exclude={"classes"}, exclude_defaults=True)
    weights = [checksums.get(graph.file("onnx")) for graph in network.graphs]
    return hashlib.sha256(
        json.dumps([described, len(network.classes), weights], sort_keys=True).encode()
    ).hexdigest()


def write_manifest(folder: Path, network: Network, **fields: Any) -> None:
    """Complete a folder that holds all the other files."""
    checksums = {
        path.relative_to(folder).as_posix(): hashlib.sha256(path.read_bytes()).hexdigest()
        for path in sorted(filter(Path.is_file, folder.rglob("*")))
    }
    manifest = Manifest(
        format="farse-deploy-bundle",
        format_version=FORMAT_VERSION,
        network=network.description,
        fingerprint=_fingerprint(network, checksums),
        files=checksums,
        **fields,
    )
    (folder / MANIFEST).write_text(manifest.model_dump_json(indent=2, exclude_defaults=True) + "\n", "utf-8")


class Bundle:
    """An opened bundle. Each file is checked against its checksum as it is read."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        if not (self.path / MANIFEST).is_file():
            problem = f"it has no {MANIFEST}" if self.path.is_dir() else "there is no such folder"
            raise ValueError(
                f"{self.path} is not a bundle: {problem}. "
                "To make one from a model or a training run: farse-deploy export MODEL -o BUNDLE"
            )
        with self.parsing(MANIFEST):
            if (self.path / MANIFEST).stat().st_size > _MAX_MANIFEST_BYTES:
                raise ValueError(f"it is larger than {_MAX_MANIFEST_BYTES // 2**20} MiB")
            content = json.loads((self.path / MANIFEST).read_bytes())
            version = _Header.model_validate(content).format_version
        check_version(self.path, "bundle", version, FORMAT_VERSION)
        with self.parsing(MANIFEST):
            self.manifest = Manifest.model_validate(content)
            self.network = build_network(self.manifest.network)
            if _fingerprint(self.network, self.manifest.files) != self.manifest.fingerprint:
                raise ValueError("it was changed after the export, and only class names may be")

    def read(self, name: str) -> bytes:
        if not (self.path / name).is_file():
            raise self.damaged(f"{name} is missing")
        content = (self.path / name).read_bytes()
        if hashlib.sha256(content).hexdigest() != self.manifest.files.get(name):
            raise self.damaged(f"{name} does not match its checksum")
        return content

    def damaged(self, problem: str) -> ValueError:
        return ValueError(f"the bundle {self.path} is damaged: {problem}. Copy or export it again")

    @contextmanager
    def parsing(self, name: str) -> Iterator[None]:
        """Report a library's complaint about one of the files. The runtimes' errors share no base class."""
        try:
            yield
        except pydantic.ValidationError as error:
            raise self.damaged(f"{name}: {explain(error)}") from None
        except Exception as error:
            raise self.damaged(f"{name}: {' '.join(str(error).split())}") from error
