"""From a detector's logits to boxes."""

import numpy as np
from numpy.typing import NDArray

from farse_runtime.compiled.arrays import Longs, Matrix
from farse_runtime.compiled.jit import kernel
from farse_runtime.network.network import BOX_VALUES, BOXES_PER_CELL
from farse_runtime.size import Size

BOX = np.dtype(
    [("output", np.int64), ("t", np.int64), ("class_id", np.int64)]
    + [(name, np.float32) for name in ("score", "x", "y", "width", "height")]
)


def decode(
    t: Longs, logits: Matrix, sensor: Size, grid: Size, min_score: float, iou: float
) -> NDArray[np.void]:
    """Each output's boxes, best first. A box that overlaps a better one of any class is left out."""
    cells = logits.reshape(len(t), grid.height, grid.width, logits.shape[1] // grid.area)
    split = BOXES_PER_CELL * BOX_VALUES
    values = (0.5 + 0.5 * np.tanh(cells[..., :split] / 2)).reshape(
        *cells.shape[:3], BOXES_PER_CELL, BOX_VALUES
    )
    output, row, column, _ = chosen = np.nonzero((values[..., 4] > min_score) | (min_score <= 0))
    x, y, root_width, root_height, score = values[chosen].T

    boxes = np.empty(len(output), BOX)
    boxes["output"], boxes["t"], boxes["score"] = output, t[output], score
    boxes["class_id"] = cells[output, row, column, split:].argmax(axis=1)
    boxes["x"], boxes["width"] = (column + x) * sensor.width / grid.width, root_width**2 * sensor.width
    boxes["y"], boxes["height"] = (row + y) * sensor.height / grid.height, root_height**2 * sensor.height
    boxes = boxes[np.lexsort((-score, output))]

    kept = np.ones(len(boxes), np.bool_)
    shapes = np.stack([boxes[name] for name in ("x", "y", "width", "height")], axis=1)
    _suppress(boxes["output"].copy(), shapes, float(iou), kept)
    return boxes[kept]


@kernel
def _suppress(output: Longs, shapes: Matrix, iou: float, kept: NDArray[np.bool_]) -> None:
    for better in range(len(output)):
        worse = better + 1
        while kept[better] and worse < len(output) and output[worse] == output[better]:
            shared = 1.0
            for axis in range(2):
                one, two = shapes[better, 2 + axis], shapes[worse, 2 + axis]
                apart = abs(shapes[better, axis] - shapes[worse, axis])
                shared *= max(0.0, min((one + two) / 2 - apart, min(one, two)))
            areas = shapes[better, 2] * shapes[better, 3] + shapes[worse, 2] * shapes[worse, 3]
            if shared > iou * (areas - shared):
                kept[worse] = False
            worse += 1
