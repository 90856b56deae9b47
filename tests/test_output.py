import numpy as np
import pytest

from farse_runtime.output import Output
from support import CLASSIFIER, DETECTOR, trained_at_random


def detections(*boxes):
    """One answer on the 4×3 grid of 8-pixel cells. A box is row, column, slot, five values and a class."""
    cells = np.full((3, 4, 12), -20, np.float32)
    for row, column, slot, values, kind in boxes:
        values = np.array(values)
        cells[row, column, 5 * slot : 5 * slot + 5] = np.log(values / (1 - values))
        cells[row, column, 10 + kind] = 1
    return Output(np.array([7]), cells.reshape(1, -1), trained_at_random(DETECTOR).network)


def test_a_box_decodes_to_pixels():
    (box,) = detections((2, 1, 1, [0.25, 0.75, 0.5, 0.25, 0.9], 1)).boxes()
    assert box.tolist() == pytest.approx((0, 7, 1, 0.9, 10, 22, 32 / 4, 24 / 16), abs=1e-4)


def test_suppression_crosses_classes_but_not_answers():
    out = detections(
        (1, 1, 0, [0.9, 0.5, 0.7, 0.7, 0.7], 0),
        (1, 2, 0, [0.1, 0.5, 0.7, 0.7, 0.8], 1),
        (1, 2, 1, [0.1, 0.5, 0.2, 0.2, 0.6], 1),
        (0, 0, 0, [0.5, 0.5, 0.1, 0.1, 0.4], 0),
    )
    twice = Output(np.array([7, 8]), np.repeat(out.logits, 2, axis=0), out.network)
    assert twice.boxes()["score"].tolist() == pytest.approx([0.8, 0.6] * 2)
    assert twice[-1].boxes()["t"].tolist() == [8, 8]
    assert len(out.boxes(iou=0.9)) == 3
    assert len(out.boxes(min_score=0, iou=1)) == 24
    assert len(out[:0].boxes()) == 0


def test_a_classifiers_answers():
    logits = np.array([[1000, 1000 - np.log(3)], [0, 2]], np.float32)
    out = Output(np.array([1, 2]), logits, trained_at_random(CLASSIFIER).network)
    assert out.probabilities[0].tolist() == pytest.approx([0.75, 0.25], abs=1e-4)
    assert (out.classes.tolist(), out.prediction, out[:0].prediction) == ([0, 1], "dog", None)
    with pytest.raises(ValueError, match="classifier"):
        out.boxes()
    with pytest.raises(ValueError, match="detector"):
        _ = detections().classes
