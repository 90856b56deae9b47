import numpy as np
import pytest
import torch

from farse_runtime.events.rules import new_events
from farse_runtime.output import Output
from farse_training.data.sample import TRUE_BOX, Sample
from farse_training.losses import batch_loss
from farse_training.metrics import Matches, judge, score
from farse_training.module import Answers
from farse_training.recipe import Decoys, Recipe
from support import CLASSIFIER, DETECTOR, trained_at_random
from test_output import detections

RECIPE = Recipe(network="farse-a", epochs=1)
EVENTS = new_events([0, 1000], 0, 0, 1)


def test_a_classifier_is_scored_by_its_last_and_its_most_common_answer():
    network = trained_at_random(CLASSIFIER).network
    output = Output(np.array([150, 160, 950]), np.float32([[0, 1], [0, 1], [1, 0]]), network)
    scores = score([judge(Sample(EVENTS, 1), output), judge(Sample(EVENTS, 0), output[:0])], 2)
    assert (scores.accuracy, scores.most_common_accuracy) == (0, 0.5)
    assert scores.accuracy_over_time == [0, *[0.5] * 8, 0]
    assert scores.confusion == [[0, 0, 1], [1, 0, 0]]


def test_average_precision_has_eleven_points():
    matches = Matches(
        np.zeros(3, int), np.float32([0.9, 0.8, 0.7]), np.array([True, False, True]), np.array([4, 0])
    )
    scores = score([matches], 2)
    assert scores.average_precision == [pytest.approx((3 * 1 + 3 * 2 / 3) / 11), None]
    assert scores.mean_average_precision == scores.average_precision[0]


def test_a_box_needs_the_right_class_and_must_come_in_time():
    output = detections((2, 1, 1, [0.25, 0.75, 0.5, 0.5, 0.9], 1))

    def precision(t, kind, x):
        truth = np.array([(t, kind, x, 22, 8, 6)], TRUE_BOX)
        return score([judge(Sample(EVENTS, boxes=truth), output)], 2).mean_average_precision

    assert [
        precision(7, 1, 10),
        precision(9, 1, 12),
        precision(7, 1, 13),
        precision(7, 0, 10),
        precision(6, 1, 10),
    ] == [1, 1, 0, 0, 0]


def test_a_classifier_learns_at_four_evenly_spaced_outputs():
    logits = torch.zeros(13, 2, requires_grad=True)
    answers = Answers(np.arange(13), logits, [12, 12, 13], [])
    batch_loss(answers, [Sample(EVENTS, 0)] * 3, trained_at_random(CLASSIFIER).network, RECIPE).backward()
    assert np.flatnonzero(logits.grad[:, 0]).tolist() == [2, 5, 8, 11, 12]


def test_the_offset_of_decoys_moves_the_balance_away_from_their_class():
    network = trained_at_random(CLASSIFIER).network
    recipe = Recipe(epochs=1, decoys=Decoys(label=network.classes[1], offset=1.5))
    logits = torch.tensor([[0, -1.5]] * 2, requires_grad=True)
    samples = [Sample(EVENTS, 0), Sample(EVENTS, 1)]
    loss = batch_loss(Answers(np.arange(2), logits, [1, 2]), samples, network, recipe)
    loss.backward()
    assert loss.item() == pytest.approx(np.log(2))
    assert logits.grad.tolist() == [[-0.25, 0.25], [0.25, -0.25]]


def test_minimising_the_yolo_loss_gives_the_true_boxes():
    network = trained_at_random(DETECTOR).network
    truth = np.array([(5, 1, 10, 21, 8, 5), (5, 0, 27, 3, 6, 4)], TRUE_BOX)
    logits = torch.zeros(3, network.outputs, requires_grad=True)
    optimizer = torch.optim.Adam([logits], 0.1)
    for _ in range(200):
        optimizer.zero_grad()
        batch_loss(
            Answers(np.array([1, 4, 6]), logits, [3], []), [Sample(EVENTS, boxes=truth)], network, RECIPE
        ).backward()
        optimizer.step()
    boxes = np.sort(Output(np.array([1, 4, 6]), logits.numpy(force=True), network).boxes(), order="x")
    assert boxes["t"].tolist() == [4, 4]
    np.testing.assert_allclose(
        boxes[list(TRUE_BOX.names[1:])].tolist(), truth[list(TRUE_BOX.names[1:])].tolist(), atol=0.05
    )
