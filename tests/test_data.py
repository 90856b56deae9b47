"""Data sets, on files written here in their published layouts."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import encoders
from farse_runtime.events.rules import new_events
from farse_runtime.size import Size
from farse_training.augment import augment
from farse_training.data.layouts import open_data, open_for_training
from farse_training.data.matching import Matcher
from farse_training.data.sample import TRUE_BOX, Sample
from farse_training.decoys import maybe_decoy
from farse_training.recipe import Augmentation, Decoys
from support import CLASSIFIER, SENSOR, random_events, save_events, trained_at_random


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())


@pytest.mark.parametrize(
    ("train", "test", "name", "encode"),
    [
        ("n-cars_train", "n-cars_test", "obj_{}_td.dat", encoders.dat),
        ("Train", "Test", "{}.bin", encoders.five_bytes),
    ],
    ids=["n-cars", "n-mnist"],
)
def test_class_folders_with_an_official_split(tmp_path, train, test, name, encode):
    for part, count in (train, 40), (test, 3):
        for label in "10", "2":
            for number in range(count):
                write(tmp_path / part / label / name.format(number), encode(random_events(number + 1)))
    write(tmp_path / train / "2" / f"._{name.format(0)}", b"left by a file manager")
    tested = open_data(str(tmp_path), "test", None)
    assert (tested.classes, [entry.load().label for entry in tested.entries]) == (
        ("2", "10"),
        [0, 0, 0, 1, 1, 1],
    )
    training, validation = open_for_training(str(tmp_path), None, 0.2)
    assert [len(entry.load().events) for entry in validation.entries] == [9, 10, 19, 20, 29, 30, 39, 40] * 2
    assert (
        len({entry.name for entry in [*training.entries, *validation.entries]})
        == len(training.entries) + 16
        == 80
    )


def test_class_folders_of_any_recordings_with_no_split(tmp_path):
    """N-Caltech101 has this layout."""
    write(tmp_path / "dog" / "image_0001.bin", encoders.five_bytes(random_events(5)))
    write(tmp_path / "train" / "a.csv", encoders.csv(random_events(7)))
    data = open_data(str(tmp_path), "test", None)
    assert (data.classes, [len(entry.load().events) for entry in data.entries]) == (("dog", "train"), [5, 7])
    with pytest.raises(ValueError, match=r"\(dog, train\) are not the model's \(cat, dog\)"):
        Matcher(data, trained_at_random(CLASSIFIER).network)
    assert (
        Matcher(data, trained_at_random(CLASSIFIER | {"classes": ["train", "dog"]}).network)
        .load(data.entries[0])
        .label
        == 1
    )


def test_dvs128_gesture(tmp_path):
    events = new_events(np.arange(0, 100_000, 100), 3, 4, 1)
    for name in "user01_led", "user01_lab", "user02_led", "user24_led":
        write(tmp_path / f"{name}.aedat", encoders.aedat31(events))
        write(
            tmp_path / f"{name}_labels.csv",
            "class,startTime_usec,endTime_usec\r\n1,1000,2000\r\n11,50000,50500\r\n",
        )
    write(tmp_path / "trials_to_train.txt", "user01_led.aedat\nuser01_lab.aedat\nuser02_led.aedat\n\n")
    write(tmp_path / "trials_to_test.txt", "user24_led.aedat\n")
    data = open_data(str(tmp_path), "test", None)
    assert [
        (data.classes[each.label], len(each.events)) for each in (entry.load() for entry in data.entries)
    ] == [("hand_clapping", 10), ("other_gestures", 5)]
    training, validation = open_for_training(str(tmp_path), None, 0.3)
    assert [{entry.group for entry in part.entries} for part in (training, validation)] == [
        {"user01"},
        {"user02"},
    ]


@pytest.mark.parametrize("time", ["t", "ts"])
def test_gen1(tmp_path, time):
    events = random_events(200_000, (304, 240))
    fields = [
        (time, "<u8"),
        ("x", "<f4"),
        ("y", "<f4"),
        ("w", "<f4"),
        ("h", "<f4"),
        ("class_id", "u1"),
        ("confidence", "<f4"),
        ("track_id", "<u4"),
    ]
    boxes = np.array(
        [
            (50_000, 10, 20, 30, 40, 1, 1, 0),
            (9_000_000, 0, 0, 8, 8, 0, 1, 1),
            (9_000_000, 5, 5, 2, 2, 1, 1, 2),
        ],
        fields,
    )
    for part in "train", "val", "test":
        write(tmp_path / part / "17-03-30_td.dat", encoders.dat(events, (304, 240)))
        np.save(tmp_path / part / "17-03-30_bbox.npy", boxes)
    data, validation = open_for_training(str(tmp_path), None, 0.1)
    early, late = (entry.load() for entry in data.entries)
    assert (data.task, data.sensor, len(data.classes), len(validation.entries)) == (
        "detection",
        (304, 240),
        2,
        2,
    )
    assert early.boxes.tolist() == [(50_000, 1, 25, 40, 30, 40)]
    assert len(late.boxes) == 2
    np.testing.assert_array_equal(
        late.events, events[(events["t"] >= 8_900_000) & (events["t"] <= 9_000_000)]
    )


def test_any_recording_with_a_table_of_boxes(tmp_path):
    save_events(tmp_path / "walk.npz", random_events(100))
    write(tmp_path / "walk_bbox.csv", "\ufeffT, X, Y, W, H, class_id\r\n5000,1,2,4,6,0\r\n,,,,,\r\n")
    (entry,) = open_data(str(tmp_path), "test", None).entries
    assert entry.load().boxes.tolist() == [(5000, 0, 3, 5, 4, 6)]
    write(tmp_path / "walk_bbox.csv", "t,x,y,w,h\n5000,1,2,4,6\n")
    with pytest.raises(ValueError, match="has no 'class_id'"):
        open_data(str(tmp_path), "test", None)


@pytest.mark.parametrize(
    ("name", "message"),
    [("nowhere", "neither a folder"), ("shapes:x", "shapes:COUNT"), (None, "is no data set")],
)
def test_what_is_no_data_set_is_refused(tmp_path, name, message):
    with pytest.raises(ValueError, match=message):
        open_data(name or str(tmp_path), "train", Size(*SENSOR))


def test_generated_test_scenes_are_not_training_scenes_and_lie_in_their_boxes():
    train, test = (
        [entry.load() for entry in open_data("shapes:20", split, Size(64, 48)).entries]
        for split in ("train", "test")
    )
    assert not {each.boxes.tobytes() for each in train} & {each.boxes.tobytes() for each in test}
    for sample in test:
        events, boxes = (
            sample.events[sample.events["t"] > 280_000, None],
            sample.boxes[sample.boxes["t"] == 300_000],
        )
        inside = (abs(events["x"] - boxes["x"]) < boxes["width"] / 2 + 3) & (
            abs(events["y"] - boxes["y"]) < boxes["height"] / 2 + 3
        )
        assert inside.any(axis=1).mean() > 0.8


@given(
    seed=st.integers(0, 999), zoom=st.sampled_from([0, 0.4]), translate=st.sampled_from([0, 3, "anywhere"])
)
def test_augmentation_keeps_events_on_the_sensor_and_in_their_box(seed, zoom, translate):
    events = new_events(np.arange(4), [2, 10, 13, 29], [1, 5, 8, 20], 1)
    sample = Sample(events, boxes=np.array([(3, 0, 12, 7, 4, 4)], TRUE_BOX))
    moved = augment(
        sample,
        Augmentation(zoom=zoom, flip=True, translate=translate),
        Size(*SENSOR),
        np.random.default_rng(seed),
    )
    (box,) = moved.boxes
    for axis, extent, side in ("x", "width", 32), ("y", "height", 24):
        assert 0 <= moved.events[axis].min() <= moved.events[axis].max() < side
        assert (abs(moved.events[axis][1:3] + 0.5 - box[axis]) <= box[extent] / 2 + 0.5).all()
    assert events["x"].tolist() == [2, 10, 13, 29]


@given(seed=st.integers(0, 999), width=st.integers(4, 32), height=st.integers(4, 24))
def test_a_decoy_is_the_same_events_in_other_places_on_the_sensor(seed, width, height):
    x, y = np.indices((width, height)).reshape(2, -1)
    events = new_events(np.arange(len(x)), x + 32 - width, y + 24 - height, x % 2)
    sample, how = Sample(events.copy(), label=1), Decoys(label="any", share=0.999999)
    decoy = maybe_decoy(sample, how, 0, Size(*SENSOR), np.random.default_rng(seed))

    places = decoy.events[["x", "y"]].tolist()
    assert decoy.label == 0
    assert places != events[["x", "y"]].tolist()
    assert len(set(places)) == len(places)
    assert all(0 <= x < 32 and 0 <= y < 24 for x, y in places)
    assert decoy.events["p"].tolist() == events["p"][decoy.events["t"]].tolist()
    assert len(places) == len(events) or width > 24
    np.testing.assert_array_equal(sample.events, events)


@pytest.mark.parametrize(("label", "share"), [(0, 0.6), (1, 0.2)])
def test_decoys_come_at_the_share_asked_for(label, share):
    sample, generator = Sample(random_events(20, SENSOR), label), np.random.default_rng(0)
    how = Decoys(label="any", share=0.2, own_share=0.6)
    drawn = [maybe_decoy(sample, how, 0, Size(*SENSOR), generator) for _ in range(1000)]
    assert np.mean([each is not sample for each in drawn]) == pytest.approx(share, abs=0.05)


def test_a_window_has_the_length_asked_for():
    sample = Sample(new_events(np.arange(0, 300_000, 100), 1, 1, 1), label=1)
    windows = [
        augment(sample, Augmentation(window_ms=100), Size(*SENSOR), np.random.default_rng(seed)).events
        for seed in range(5)
    ]
    assert {len(window) for window in windows} == {1000}
    assert len({window["t"][0] for window in windows}) == 5
