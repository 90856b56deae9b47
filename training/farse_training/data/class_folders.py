"""A folder of recordings for each class, as N-Cars, N-MNIST and N-Caltech101 have."""

from functools import partial
from pathlib import Path

from farse_runtime.events.reading import read_events
from farse_training.data.recordings import recordings_in, visible
from farse_training.data.sample import DataSet, Entry, Sample


def open_class_folders(folder: Path) -> DataSet | None:
    classes = {
        path.name: files for path in visible(folder) if path.is_dir() and (files := recordings_in(path))
    }
    if not classes:
        return None
    entries = [
        Entry(str(path), partial(_load, path, label), label)
        for label, files in enumerate(classes.values())
        for path in files
    ]
    return DataSet(str(folder), "classification", tuple(classes), entries)


def _load(path: Path, label: int) -> Sample:
    return Sample(read_events(path).read(), label)
