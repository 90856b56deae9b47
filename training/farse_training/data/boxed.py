"""Recordings with boxes, as Gen1 has them: NAME_td.dat or NAME.EXT beside NAME_bbox.npy or NAME_bbox.csv."""

import csv
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from farse_runtime.events.reading import read_events
from farse_runtime.npz import reading_arrays
from farse_training.data.recordings import read_span, recordings_in
from farse_training.data.sample import TRUE_BOX, Boxes, DataSet, Entry, Sample

WINDOW_US = 100_000
_SUFFIX = "_bbox"


def open_boxed(folder: Path) -> DataSet | None:
    """Each labelled moment is a sample, made of the 100 ms before it."""
    files = recordings_in(folder)
    tables = [path for path in files if path.stem.endswith(_SUFFIX)]
    if not tables:
        return None
    recordings = {path.stem.removesuffix("_td"): path for path in files}
    entries, classes = [], 1
    for table in tables:
        name = table.stem.removesuffix(_SUFFIX)
        if name not in recordings:
            raise ValueError(f"{table} has no recording named {name} or {name}_td beside it")
        boxes = _read_boxes(table)
        classes = max(classes, int(boxes["class_id"].max(initial=0)) + 1)
        for moment in filter(len, np.split(boxes, np.flatnonzero(np.diff(boxes["t"])) + 1)):
            entries.append(
                Entry(
                    f"{recordings[name]} at {moment['t'][0]}",
                    partial(_load, recordings[name], moment),
                    group=name,
                )
            )
    with read_events(recordings[name]) as recording:
        return DataSet(str(folder), "detection", tuple(map(str, range(classes))), entries, recording.sensor)


def _load(path: Path, boxes: Boxes) -> Sample:
    t = int(boxes["t"][0])
    return Sample(read_span(path, t - WINDOW_US, t + 1), boxes=boxes)


def _read_boxes(path: Path) -> Boxes:
    """The file gives each box's top left corner."""
    try:
        columns = _columns(path)
        t = columns["t" if "t" in columns else "ts"]
        x, y, width, height, kind = (
            np.asarray(columns[name], np.float64) for name in ("x", "y", "w", "h", "class_id")
        )
        if not (
            np.isfinite([x, y, width, height]).all()
            and np.all((kind >= 0) & (kind < 10_000) & (kind % 1 == 0))
        ):
            raise ValueError(
                "a box has a value that is not finite, or a class_id that is not 0, 1, 2 and so on"
            )
        boxes = np.empty(len(t), TRUE_BOX)
        boxes["t"], boxes["class_id"] = np.asarray(t).astype(np.int64), kind
    except KeyError as error:
        raise ValueError(f"{path} needs the fields t, x, y, w, h and class_id, but has no {error}") from None
    except (TypeError, ValueError) as error:
        raise ValueError(f"{path}: {error}") from None
    boxes["x"], boxes["y"], boxes["width"], boxes["height"] = x + width / 2, y + height / 2, width, height
    boxes = boxes[np.minimum(width, height) > 0]
    return boxes[np.argsort(boxes["t"], kind="stable")]


def _columns(path: Path) -> dict[str, Any]:
    if path.suffix.lower() == ".npy":
        with reading_arrays(path):
            array = np.load(path)
        return {name: array[name] for name in array.dtype.names or ()}
    with path.open(newline="", encoding="utf-8-sig") as file:
        table = csv.DictReader(file, skipinitialspace=True)
        rows = [row for row in table if any(row.values())]
        return {name.strip().lower(): [row[name] for row in rows] for name in table.fieldnames or ()}
