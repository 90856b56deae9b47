"""Writes results as they come, as .npz, .csv or .jsonl."""

import csv
import io
import json
import shutil
import tempfile
import zipfile
from abc import ABC, abstractmethod
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from farse_runtime.network.network import Network
from farse_runtime.output import Output

_BOX_NUMBERS = "score", "x", "y", "width", "height"


class Writer(ABC):
    def __init__(self, file: IO[bytes], network: Network, scratch: Path | None) -> None:
        self.file, self.network = file, network

    @abstractmethod
    def write(self, output: Output) -> None: ...

    def finish(self) -> None:
        """Complete the file."""
        self.file.flush()

    def close(self) -> None:  # noqa: B027
        """Let go of anything but the file."""


class _Npz(Writer):
    """An array's length comes before its data, so the data waits on disk until the length is known."""

    def __init__(self, file: IO[bytes], network: Network, scratch: Path | None) -> None:
        super().__init__(file, network, scratch)
        self._layouts = {"t": (np.int64, ()), "logits": (np.float32, (network.outputs,))}
        self._layouts |= {"stability": (np.float32, ())} if network.has_stability else {}
        self._spools = {name: tempfile.TemporaryFile(dir=scratch, buffering=0) for name in self._layouts}  # noqa: SIM115
        self._count = 0

    def write(self, output: Output) -> None:
        for name, spool in self._spools.items():
            content = memoryview(getattr(output, name).tobytes())
            while content:
                content = content[spool.write(content) :]
        self._count += len(output)

    def finish(self) -> None:
        with zipfile.ZipFile(self.file, "w") as archive:
            for name, (dtype, row) in self._layouts.items():
                header = {"descr": np.dtype(dtype).str, "fortran_order": False, "shape": (self._count, *row)}
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    np.lib.format.write_array_header_1_0(member, header)
                    self._spools[name].seek(0)
                    shutil.copyfileobj(self._spools[name], member)

    def close(self) -> None:
        for spool in self._spools.values():
            spool.close()


class _Csv(Writer):
    """A row for each answer of a classifier, or for each box of a detector."""

    def __init__(self, file: IO[bytes], network: Network, scratch: Path | None) -> None:
        super().__init__(file, network, scratch)
        self._names = [_cell(name) for name in network.classes]
        logits = (f"logit_{index}" for index in range(network.outputs))
        numbers = _BOX_NUMBERS if network.box_grid else (*_scores(network), *logits)
        self._row = "%d,%s" + (",%.6g" if network.box_grid else ",%.9g") * len(numbers) + "\n"
        file.write(",".join(("t", "class", *numbers)).encode() + b"\n")

    def write(self, output: Output) -> None:
        if self.network.box_grid:
            boxes = output.boxes()
            t, classes, numbers = boxes["t"], boxes["class_id"], _box_numbers(boxes)
        else:
            t, classes = output.t, output.classes
            numbers = _class_numbers(output)
        rows = zip(t.tolist(), classes.tolist(), numbers.tolist(), strict=True)
        self.file.write("".join(self._row % (t, self._names[best], *row) for t, best, row in rows).encode())
        self.file.flush()


def _cell(name: str) -> str:
    """A name as a CSV field that a spreadsheet shows as text, and never runs as a formula."""
    line = io.StringIO()
    csv.writer(line, lineterminator="").writerow(
        ["'" + name if name.lstrip().startswith(tuple("=+-@")) else name]
    )
    return line.getvalue()


def _scores(network: Network) -> list[str]:
    return ["probability", *["stability"] * network.has_stability]


def _class_numbers(output: Output) -> NDArray[Any]:
    """The scores, then the logits."""
    stability = [] if output.stability is None else [output.stability]
    return np.column_stack([output.probabilities.max(axis=1), *stability, output.logits])


def _box_numbers(boxes: NDArray[np.void]) -> NDArray[Any]:
    return np.column_stack([boxes[name] for name in _BOX_NUMBERS])


class JsonLines(Writer):
    """An object for each answer. Filling templates is several times faster than `json.dumps`."""

    def __init__(self, file: IO[bytes], network: Network, scratch: Path | None) -> None:
        super().__init__(file, network, scratch)
        self._names = [json.dumps(name) for name in network.classes]
        self._box = '{"class": %s' + "".join(f', "{name}": %.6g' for name in _BOX_NUMBERS) + "}"
        logits = ", ".join(["%.9g"] * network.outputs)
        scores = "".join(f'"{name}": %.9g, ' for name in _scores(network))
        self._answer = '{"t": %d, "class": %s, ' + scores + '"logits": [' + logits + "]}\n"

    def write(self, output: Output) -> None:
        self.file.write(
            "".join(self._detections(output) if self.network.box_grid else self._classes(output)).encode()
        )
        self.file.flush()

    def _classes(self, output: Output) -> Iterator[str]:
        columns = output.t, output.classes, _class_numbers(output)
        for t, best, numbers in zip(*(column.tolist() for column in columns), strict=True):
            yield self._answer % (t, self._names[best], *numbers)

    def _detections(self, output: Output) -> Iterator[str]:
        boxes = output.boxes()
        rows = zip(boxes["class_id"].tolist(), _box_numbers(boxes).tolist(), strict=True)
        texts = [self._box % (self._names[best], *numbers) for best, numbers in rows]
        edges = np.searchsorted(boxes["output"], np.arange(len(output) + 1)).tolist()
        for index, t in enumerate(output.t.tolist()):
            yield f'{{"t": {t}, "boxes": [{", ".join(texts[edges[index] : edges[index + 1]])}]}}\n'


WRITERS: dict[str, type[Writer]] = {".npz": _Npz, ".csv": _Csv, ".jsonl": JsonLines}
