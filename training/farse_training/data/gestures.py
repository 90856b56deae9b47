"""DVS128 Gesture: long recordings, each with a table of the gestures in it."""

import csv
from functools import partial
from pathlib import Path

from farse_runtime.size import Size
from farse_training.data.recordings import read_span
from farse_training.data.sample import DataSet, Entry, Sample

_CLASSES = (
    *(
        "hand_clapping",
        "right_hand_wave",
        "left_hand_wave",
        "right_arm_clockwise",
        "right_arm_counter_clockwise",
    ),
    *(
        "left_arm_clockwise",
        "left_arm_counter_clockwise",
        "arm_roll",
        "air_drums",
        "air_guitar",
        "other_gestures",
    ),
)


def open_gestures(folder: Path, split: str) -> DataSet | None:
    listing = folder / f"trials_to_{split}.txt"
    if not listing.is_file():
        return None
    entries = []
    for name in listing.read_text("utf-8-sig").split():
        path, table = folder / name, folder / f"{Path(name).stem}_labels.csv"
        with table.open(newline="", encoding="utf-8-sig") as file:
            for line, row in enumerate(csv.DictReader(file), 2):
                try:
                    number, start, stop = (
                        int(row[key]) for key in ("class", "startTime_usec", "endTime_usec")
                    )
                    label = range(1, len(_CLASSES) + 1).index(number)
                except (KeyError, TypeError, ValueError):
                    raise ValueError(
                        f"{table}, line {line}: expected class (1 to 11), startTime_usec and endTime_usec"
                    ) from None
                # A validation split then holds whole people, as the test split does.
                entries.append(
                    Entry(
                        f"{path} at {start}",
                        partial(_load, path, start, stop, label),
                        label,
                        name.partition("_")[0],
                    )
                )
    return DataSet(str(folder), "classification", _CLASSES, entries, Size(128, 128))


def _load(path: Path, start: int, stop: int, label: int) -> Sample:
    return Sample(read_span(path, start, stop), label)
