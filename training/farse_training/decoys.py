"""Decoys: samples with the texture of an object but not its shape, which count as background."""

import numpy as np
from numpy.typing import NDArray

from farse_runtime.size import Size
from farse_training.data.sample import Sample
from farse_training.recipe import Decoys

_TILES = 3, 4  # along each side


def maybe_decoy(
    sample: Sample, how: Decoys, label: int, sensor: Size, generator: np.random.Generator
) -> Sample:
    """Turns a sample to either side, mirrors it top to bottom, or shuffles its tiles, all equally often.

    It stays where it was as far as the sensor allows, and loses what does not fit even then.
    """
    share = how.own_share if sample.label == label else how.share
    if not len(sample.events) or generator.random() >= share:
        return sample
    places = np.stack([sample.events["x"], sample.events["y"]])
    corner = places.min(axis=1, keepdims=True)
    x, y = places = places - corner
    kind = generator.integers(4)
    if kind == 3:
        places = _shuffled(places, generator)
    else:
        places = np.stack([(y.max() - y, x), (y, x.max() - x), (x, y.max() - y)][kind])
    sides = np.array(sensor)[:, None]
    places += np.clip(sides - 1 - places.max(axis=1, keepdims=True), 0, corner)
    events = sample.events.copy()
    events["x"], events["y"] = places
    return Sample(events.compress((places < sides).all(axis=0)), label)


def _shuffled(places: NDArray[np.int32], generator: np.random.Generator) -> NDArray[np.int32]:
    count = generator.choice(_TILES)
    size = places.max(axis=1, keepdims=True) // count + 1
    (column, row), within = np.divmod(places, size)
    tiles = generator.permutation(count * count)[row * count + column]
    return (np.stack(np.divmod(tiles, count)) * size + within).astype(np.int32)
