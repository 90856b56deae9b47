"""Recognises a data set's layout, and splits a validation set off its training set."""

import re
from collections import defaultdict
from pathlib import Path

from farse_runtime.size import Size
from farse_training.data.boxed import open_boxed
from farse_training.data.class_folders import open_class_folders
from farse_training.data.generated import KINDS, open_generated
from farse_training.data.gestures import open_gestures
from farse_training.data.recordings import visible
from farse_training.data.sample import DataSet

_SPLIT_FOLDER = re.compile(r"(?:^|[-_ ])(train|test|val)(?:ing|idation)?$", re.IGNORECASE)
_RUNS = 4  # of consecutive files, for each class


def is_generated(data: str) -> bool:
    return data.partition(":")[0] in KINDS


def open_data(data: str, split: str, sensor: Size | None) -> DataSet:
    """The "train", "val" or "test" part of a folder, or all of a folder that has no such parts."""
    if is_generated(data):
        if sensor is None:
            raise ValueError("generated scenes take their size from the network: give it a `sensor`")
        return open_generated(data, split, sensor)
    folder = Path(data)
    if not folder.is_dir():
        raise ValueError(f"{data} is neither a folder nor a kind of generated data ({', '.join(KINDS)})")
    if gestures := open_gestures(folder, split):
        return gestures
    if parts := _split_folders(folder):
        if split not in parts:
            raise ValueError(
                f"{folder} has the parts {', '.join(parts)}, but no {split}: name one of its folders"
            )
        folder = parts[split]
    found = open_boxed(folder) or open_class_folders(folder)
    if found is None or not found.entries:
        raise ValueError(
            f"{folder} is no data set: expected a folder of recordings for each class, "
            "recordings beside NAME_bbox.npy files, or DVS128 Gesture's trials_to_train.txt"
        )
    return found


def _split_folders(folder: Path) -> dict[str, Path]:
    """A class may be called `train` too, so it takes two such names, or no other folder."""
    folders = [path for path in visible(folder) if path.is_dir()]
    parts = {match[1].lower(): path for path in folders if (match := _SPLIT_FOLDER.search(path.name))}
    return parts if len(parts) > 1 or len(parts) == len(folders) else {}


def open_for_training(data: str, sensor: Size | None, share: float) -> tuple[DataSet, DataSet]:
    """The training and validation sets. The test part is never touched."""
    whole = open_data(data, "train", sensor)
    if not share:
        return whole, whole.with_entries([])
    if is_generated(data):
        held = max(1, round(share * len(whole.entries)))
        return whole.with_entries(whole.entries[held:]), whole.with_entries(whole.entries[:held])
    if "val" in _split_folders(Path(data)):
        return whole, open_data(data, "val", sensor)
    chosen = _held_out(whole, share)
    train, validation = (
        [entry for index, entry in enumerate(whole.entries) if (index in chosen) == side]
        for side in (False, True)
    )
    return whole.with_entries(train), whole.with_entries(validation)


def _held_out(whole: DataSet, share: float) -> set[int]:
    """Whole groups, or runs of consecutive files in each class, since neighbours are often alike."""
    strata: dict[int, dict[object, list[int]]] = defaultdict(lambda: defaultdict(list))
    for index, entry in enumerate(whole.entries):
        strata[-1 if entry.group else entry.label][entry.group or index].append(index)
    chosen: set[int] = set()
    for groups in (list(stratum.values()) for stratum in strata.values()):
        held = min(len(groups) - 1, max(1, round(share * len(groups))))
        for run in range(_RUNS):
            end, length = len(groups) * (run + 1) // _RUNS, held * (run + 1) // _RUNS - held * run // _RUNS
            chosen.update(index for group in groups[max(0, end - length) : end] for index in group)
    return chosen
