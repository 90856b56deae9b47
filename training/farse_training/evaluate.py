"""Scores a bundle through the deployed runtime."""

import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from tqdm import tqdm

from farse_runtime.model import Model
from farse_runtime.output import join
from farse_runtime.tables import table
from farse_training.data.matching import Matcher
from farse_training.data.sample import DataSet, Entry
from farse_training.metrics import (
    TIME_POINTS,
    Accuracy,
    EarlyAnswers,
    Matches,
    Precision,
    Votes,
    judge,
    score,
    score_early,
)

_MOST_CLASSES_SHOWN = 16


@dataclass(frozen=True)
class RuleScore:
    dropout_rule: str | None
    streamed: bool
    mflop_per_event: float
    without_output: int
    scores: Accuracy | Precision
    early: list[EarlyAnswers]  # for a model with a stability score


@dataclass(frozen=True)
class Evaluation:
    data: str
    backend: str
    device: str
    precision: str
    classes: tuple[str, ...]
    samples: int
    empty_samples: list[str]
    rules: list[RuleScore]


def evaluate(model: Model, data: DataSet, threads: int = 1) -> Evaluation:
    """Under the model's own Temporal Dropout rule and, if no stream can follow that, as a stream too."""
    network, matcher, local = model.network, Matcher(data, model.network), threading.local()
    wholes = [True, *[False] * network.looks_ahead]

    def run(entry: Entry) -> tuple[int, list[tuple[Votes | Matches, int, bool]]]:
        sample, results = matcher.load(entry), []
        stream = local.stream = getattr(local, "stream", None) or model.stream()
        for whole in wholes:
            if whole:
                output = stream.run_sample(sample.events)
            else:
                stream.reset()
                output = join([stream.push(sample.events), stream.flush()], network)
            results.append((judge(sample, output), stream.flops, not len(output)))
        return len(sample.events), results

    pool = ThreadPoolExecutor(threads)
    try:
        done = list(
            tqdm(
                pool.map(run, data.entries),
                total=len(data.entries),
                unit=" samples",
                leave=False,
                disable=None,
            )
        )
    finally:
        pool.shutdown(cancel_futures=True)
    events, scores = max(1, sum(count for count, _ in done)), []
    for index, whole in enumerate(wholes):
        judged, flops, silent = zip(*(results[index] for _, results in done), strict=True)
        scores.append(
            RuleScore(
                network.rule(whole),
                not (whole and network.looks_ahead),
                sum(flops) / events / 1e6,
                sum(silent),
                score(judged, len(network.classes)),
                score_early(judged) if network.has_stability else [],
            )
        )
    empty = [entry.name for entry, (count, _) in zip(data.entries, done, strict=True) if not count]
    return Evaluation(
        data.name, model.backend, model.device, model.precision, network.classes, len(done), empty, scores
    )


def render(evaluation: Evaluation) -> str:
    site = f"{evaluation.backend}, {evaluation.device}, {evaluation.precision}"
    heading = f"{evaluation.samples:,} samples of {evaluation.data}, on {site}"
    if empty := evaluation.empty_samples:
        heading += f"\n{len(empty):,} have no events and count as misses, such as {empty[0]}"
    return "\n\n".join(
        [heading, *(part for rule in evaluation.rules for part in _sections(rule, evaluation.classes))]
    )


def title(rule: RuleScore) -> str:
    how = "streamed" if rule.streamed else "looking ahead"
    return (
        (f"Dropout rule {rule.dropout_rule} ({how})" if rule.dropout_rule else how.capitalize())
        + f", {rule.mflop_per_event:.3f} MFLOP/event"
        + f", {rule.without_output:,} samples with no output" * (rule.without_output > 0)
    )


def _sections(rule: RuleScore, classes: tuple[str, ...]) -> Iterator[str]:
    scores = rule.scores
    if isinstance(scores, Precision):
        rows = [
            [name, "no objects" if each is None else f"{each:.3f}"]
            for name, each in zip(classes, scores.average_precision, strict=True)
        ]
        yield table(f"{title(rule)}\nmAP {scores.mean_average_precision:.3f}", ["class", "AP"], rows)
        return
    last, common = scores.accuracy, scores.most_common_accuracy
    yield f"{title(rule)}\nAccuracy {last:.2%} by the last answer, {common:.2%} by the most common one"
    parts = [f"{part / TIME_POINTS:.0%}" for part in range(1, TIME_POINTS + 1)]
    yield table(
        "Over time",
        ["of the sample", *parts],
        [["accuracy", *(f"{each:.1%}" for each in scores.accuracy_over_time)]],
    )
    if rule.early:
        rows = [
            [
                f"{each.min_stability:g}",
                f"{each.accuracy:.2%}",
                f"{each.mean_ms:.1f}",
                f"{each.never_stable:.1%}",
            ]
            for each in rule.early
        ]
        yield table("At the first stable answer", ["stability", "accuracy", "mean ms", "never stable"], rows)
    if len(classes) <= _MOST_CLASSES_SHOWN:
        rows = [
            [name, *(f"{count:,}" for count in counts)]
            for name, counts in zip(classes, scores.confusion, strict=True)
        ]
        yield table("Confusion", ["true \\ predicted", *classes, "no output"], rows)
