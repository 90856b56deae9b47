"""An evaluation as a picture, with a row of panels for each rule that was scored."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from farse_runtime.pictures.figures import drawing, save
from farse_training.evaluate import Evaluation, RuleScore, title
from farse_training.metrics import Accuracy, Precision

_MOST_NAMED, _LONGEST_NAME = 16, 20


def plot(evaluation: Evaluation, path: Path) -> None:
    names, first = [name[:_LONGEST_NAME] for name in evaluation.classes], evaluation.rules[0]
    panels = 1 if isinstance(first.scores, Precision) else 2 + bool(first.early)
    side = 4.4 if len(names) <= 6 else 6.5
    with drawing(max(7, side * panels), 0.85 * side * len(evaluation.rules)) as figure:
        rows = figure.subfigures(len(evaluation.rules), squeeze=False)[:, 0]
        for row, rule in zip(rows, evaluation.rules, strict=True):
            row.suptitle(f"{evaluation.samples:,} samples. {title(rule)}")
            axes = row.subplots(1, panels, squeeze=False)[0]
            if isinstance(rule.scores, Precision):
                _precision(axes[0], rule.scores, names)
                continue
            _confusion(axes[0], rule.scores, names)
            _over_time(axes[1], rule.scores)
            if rule.early:
                _early(axes[2], rule)
        save(figure, path)


def _confusion(axes: Axes, scores: Accuracy, names: list[str]) -> None:
    counts = np.array(scores.confusion)
    counts = counts if counts[:, -1].any() else counts[:, :-1]
    shares = counts / np.maximum(1, counts.sum(axis=1, keepdims=True))
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    axes.set(title="Confusion", xlabel="predicted", ylabel="true")
    if len(names) <= _MOST_NAMED:
        columns = [*names, "no output"][: counts.shape[1]]
        axes.set_xticks(range(len(columns)), columns, rotation=35, ha="right", rotation_mode="anchor")
        axes.set_yticks(range(len(names)), names)
        for (row, column), count in np.ndenumerate(counts):
            colour = "white" if shares[row, column] > 0.55 else "black"
            axes.text(column, row, f"{count:,}", ha="center", va="center", color=colour)


def _over_time(axes: Axes, scores: Accuracy) -> None:
    axes.plot(np.linspace(0, 1, len(scores.accuracy_over_time) + 1)[1:], scores.accuracy_over_time, "o-")
    axes.set(
        title=f"Accuracy over time, ending at {scores.accuracy:.1%}", xlabel="of the sample", xlim=(0, 1.04)
    )
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    _percentages(axes)


def _early(axes: Axes, rule: RuleScore) -> None:
    points = [(each.mean_ms, each.accuracy) for each in rule.early]
    axes.plot(*zip(*points, strict=True), "o-", color="C1")
    for each, point in zip(rule.early, points, strict=True):
        axes.annotate(f"{each.min_stability:g}", point, (4, -12), textcoords="offset points")
    axes.set(title="At the first answer of each stability", xlabel="mean ms to that answer")
    axes.margins(0.12)
    _percentages(axes)


def _percentages(axes: Axes) -> None:
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.grid()


def _precision(axes: Axes, scores: Precision, names: list[str]) -> None:
    bars = axes.barh(range(len(names)), [each or 0 for each in scores.average_precision])
    if len(names) <= _MOST_NAMED:
        axes.set_yticks(range(len(names)), names)
        labels = ["no objects" if each is None else f"{each:.3f}" for each in scores.average_precision]
        axes.bar_label(bars, labels, padding=4)
    axes.set(title=f"mAP {scores.mean_average_precision:.3f}", xlabel="average precision", xlim=(0, 1.08))
    axes.invert_yaxis()
