"""Scores, the same for validation during training and for `eval`."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from farse_runtime.output import Output
from farse_training.data.sample import Sample

TIME_POINTS = 10
MATCH_IOU = 0.5
STABILITY_LEVELS = 0.5, 0.7, 0.8, 0.9, 0.95, 0.99
_MISS = -1
_SHAPE = "x", "y", "width", "height"


@dataclass(frozen=True)
class Votes:
    """A classifier's answers to one sample. No output is a miss."""

    label: int
    most_common: int
    over_time: list[int]  # the newest answer after each tenth of the sample
    early: list[tuple[int, int, bool]] = field(
        default_factory=list
    )  # by level: class, µs, and if it was stable


@dataclass(frozen=True)
class Matches:
    """A detector's boxes for one sample, and how many objects of each class there were."""

    class_id: NDArray[np.int64]
    score: NDArray[np.float32]
    right: NDArray[np.bool_]
    objects: NDArray[np.int64]


@dataclass(frozen=True)
class Accuracy:
    accuracy: float
    most_common_accuracy: float
    accuracy_over_time: list[float]
    confusion: list[list[int]]  # [true class][predicted class], with a last column for no output


@dataclass(frozen=True)
class EarlyAnswers:
    """Stopping at a sample's first answer with this stability. If there is none, its last answer counts."""

    min_stability: float
    accuracy: float
    mean_ms: float  # from the sample's first event
    never_stable: float


@dataclass(frozen=True)
class Precision:
    mean_average_precision: float
    average_precision: list[float | None]  # None for a class with no objects


def judge(sample: Sample, output: Output) -> Votes | Matches:
    if output.network.box_grid:
        return _match(sample, output)
    if not len(output):
        return Votes(sample.label, _MISS, [_MISS] * TIME_POINTS, [(_MISS, 0, False)] * len(STABILITY_LEVELS))
    first, last = sample.events["t"][[0, -1]].tolist()
    moments = [first + (last - first) * part // TIME_POINTS for part in range(1, TIME_POINTS + 1)]
    answers = np.concatenate([[_MISS], output.classes])[np.searchsorted(output.t, moments, side="right")]
    early = []
    for level in STABILITY_LEVELS if output.stability is not None else ():
        start, stable = output.until_stable(level)
        early.append((int(start[-1].classes[0]), int(start.t[-1]) - first, stable))
    return Votes(sample.label, int(np.bincount(output.classes).argmax()), answers.tolist(), early)


def score_early(judged: Sequence[Any]) -> list[EarlyAnswers]:
    classes, us, stable = np.array([each.early for each in judged]).T
    right = classes == [each.label for each in judged]
    columns = (each.mean(axis=1).tolist() for each in (right, us / 1000, 1 - stable))
    return [EarlyAnswers(*row) for row in zip(STABILITY_LEVELS, *columns, strict=True)]


def score(judged: Sequence[Any], classes: int) -> Accuracy | Precision:
    if isinstance(judged[0], Matches):
        return _precision(judged, classes)
    labels, over_time = (
        np.array([each.label for each in judged]),
        np.array([each.over_time for each in judged]),
    )
    confusion = np.zeros((classes, classes + 1), np.int64)
    np.add.at(confusion, (labels, over_time[:, -1]), 1)
    curve = (over_time == labels[:, None]).mean(axis=0).tolist()
    return Accuracy(
        curve[-1],
        float(np.mean([each.most_common == each.label for each in judged])),
        curve,
        confusion.tolist(),
    )


def overlap(one: NDArray[Any], two: NDArray[Any]) -> NDArray[Any]:
    """Intersection over union of boxes `[..., (x, y, width, height)]`, given by their centres."""
    sides = (one[..., 2:] + two[..., 2:]) / 2 - abs(one[..., :2] - two[..., :2])
    shared = np.clip(sides, 0, np.minimum(one[..., 2:], two[..., 2:])).prod(axis=-1)
    return shared / np.maximum(one[..., 2:].prod(axis=-1) + two[..., 2:].prod(axis=-1) - shared, 1e-12)


def _match(sample: Sample, output: Output) -> Matches:
    """As in PASCAL VOC: best first, a box is right if it first claims the object that it overlaps most."""
    kinds, scores, right = [], [], []
    for moment in np.unique(sample.boxes["t"]):
        truth = sample.boxes[sample.boxes["t"] == moment]
        newest = int(np.searchsorted(output.t, moment, side="right"))
        boxes = output[max(0, newest - 1) : newest].boxes(min_score=0)
        shapes = (
            np.stack([each[name] for name in _SHAPE], axis=-1) for each in (boxes[:, None], truth[None])
        )
        overlaps = overlap(*shapes) * (boxes["class_id"][:, None] == truth["class_id"])
        claimed: set[int] = set()
        for nearest, amount in zip(
            overlaps.argmax(axis=1).tolist(), overlaps.max(axis=1).tolist(), strict=True
        ):
            right.append(amount >= MATCH_IOU and nearest not in claimed)
            claimed.update([nearest] * right[-1])
        kinds += boxes["class_id"].tolist()
        scores += boxes["score"].tolist()
    objects = np.bincount(sample.boxes["class_id"], minlength=len(output.network.classes))
    return Matches(
        np.array(kinds, np.int64), np.array(scores, np.float32), np.array(right, np.bool_), objects
    )


def _precision(judged: Sequence[Matches], classes: int) -> Precision:
    """The mean of the best precision at recall 0, 0.1, ..., 1."""
    kinds, scores, right = (
        np.concatenate([getattr(each, name) for each in judged]) for name in ("class_id", "score", "right")
    )
    objects = np.sum([each.objects for each in judged], axis=0)
    averages: list[float | None] = []
    for kind in range(classes):
        hits = np.cumsum(right[kinds == kind][np.argsort(-scores[kinds == kind], kind="stable")])
        precision = hits / np.arange(1, len(hits) + 1)
        levels = [precision[10 * hits >= tenths * objects[kind]].max(initial=0) for tenths in range(11)]
        averages.append(float(np.mean(levels)) if objects[kind] else None)
    return Precision(float(np.mean([each for each in averages if each is not None] or [0])), averages)
