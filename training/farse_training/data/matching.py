"""Fits a data set's samples to a network."""

from dataclasses import replace

from farse_runtime.events.rules import check_extent
from farse_runtime.network.network import Network
from farse_training.data.sample import DataSet, Entry, Sample


class Matcher:
    """Classes go by name where the network has all of the data's names, and otherwise by order."""

    def __init__(self, data: DataSet, network: Network) -> None:
        if data.task != network.description.task:
            raise ValueError(f"{data.name} is for {data.task}, but the model does {network.description.task}")
        self._sensor = network.sensor
        numbered = any(all(name.isdecimal() for name in side) for side in (data.classes, network.classes))
        fits = (
            len(data.classes) <= len(network.classes)
            if data.task == "detection"
            else len(data.classes) == len(network.classes)
        )
        if set(data.classes) <= set(network.classes):
            self._labels = [network.classes.index(name) for name in data.classes]
        elif numbered and fits:
            self._labels = list(range(len(data.classes)))
        else:
            theirs, ours = (", ".join(names[:12]) for names in (data.classes, network.classes))
            raise ValueError(f"the classes of {data.name} ({theirs}) are not the model's ({ours})")

    def load(self, entry: Entry) -> Sample:
        sample = entry.load()
        try:
            check_extent(sample.events, self._sensor)
        except ValueError as error:
            raise ValueError(
                f"{entry.name}: {str(error).partition(':')[0]}; "
                "give the network a larger `sensor`, or pass --sensor to train or export"
            ) from None
        if sample.label >= 0:
            return replace(sample, label=self._labels[sample.label])
        boxes = sample.boxes.copy()
        boxes["class_id"] = [self._labels[kind] for kind in boxes["class_id"]]
        return replace(sample, boxes=boxes)
