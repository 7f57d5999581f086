from collections import Counter

import numpy as np
import pytest

from builders import list_images, save_pictures
from headstart.data import listing
from headstart.errors import InputError


def sides(entries):
    return Counter((entry.label, entry.is_test) for entry in entries)


@pytest.mark.parametrize(
    ("parts", "train", "test"),
    [(["Train", "Test"], 2, 2), (["train", "valid"], 2, 2), (["train", "val", "test"], 4, 2)],
)
def test_split_folders_are_recognised_and_litter_is_ignored(tmp_path, parts, train, test):
    for part in parts:
        save_pictures(tmp_path / part, ["a", "b", ".ipynb_checkpoints", "__MACOSX"], 2)
        for litter in (".DS_Store", "._0.png", "Thumbs.db"):
            (tmp_path / part / "a" / litter).write_text("litter")
    expected = {(name, side): n for name in "ab" for side, n in ((False, train), (True, test))}
    assert sides(list_images(tmp_path)) == expected


def test_a_folder_without_a_split_holds_out_a_fifth_of_each_class(tmp_path):
    save_pictures(tmp_path, ["car", "train"], 10)
    entries = list_images(tmp_path)
    assert sides(entries) == {
        (c, t): 2 if t else 8 for c in ("car", "train") for t in (False, True)
    }
    assert entries == list_images(tmp_path)


def test_a_stray_folder_beside_train_is_not_taken_for_a_class(tmp_path):
    for part in ("train", "extra"):
        save_pictures(tmp_path / part, ["a", "b"], 1)
    with pytest.raises(InputError, match="'extra' beside it"):
        list_images(tmp_path)


def test_train_and_test_folders_without_classes_are_not_taken_for_classes(tmp_path):
    save_pictures(tmp_path, ["train", "test"], 2)
    with pytest.raises(InputError, match="no images in class folders"):
        list_images(tmp_path)


def test_an_accent_stored_apart_from_its_letter_names_the_same_class(tmp_path):
    save_pictures(tmp_path / "train", ["cafe\u0301"], 1)
    save_pictures(tmp_path / "test", ["caf\u00e9"], 1)
    assert {entry.label for entry in list_images(tmp_path)} == {"caf\u00e9"}


def test_npz_labels_follow_the_class_names(tmp_path, digits):
    np.savez(tmp_path / "d.npz", **digits, classes=list("abcdefghij"))
    entries = list_images(tmp_path / "d.npz")
    labels = [*digits["y_train"], *digits["y_test"]]
    assert [entry.label for entry in entries] == ["abcdefghij"[label] for label in labels]
    assert [entry.is_test for entry in entries] == [False] * 300 + [True] * 100


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"x_train": np.zeros((300, 8, 8), complex)}, "x_train must hold real numbers"),
        ({"x_train": np.zeros((300, 20, 20, 20), np.uint8)}, "x_train must be N × height"),
        ({"y_test": np.zeros(99)}, "y_test needs one label for each of the 100"),
        ({"y_train": np.full(300, 0.5)}, "y_train must hold whole numbers"),
        ({"classes": np.array(["a", "b"])}, "y_train must run from 0 to 1"),
        ({"y_train": np.ones((300, 2))}, "y_train marks 2 labels in row 0"),
        ({"y_train": np.full(300, b"\xe9")}, "y_train holds bytes in another encoding"),
        ({"X_train": np.zeros(1)}, "x_train and X_train could each be the images"),
        ({"classes": np.array([{}])}, "not object"),
    ],
)
def test_a_faulty_npz_names_the_array(tmp_path, digits, change, message):
    np.savez(tmp_path / "d.npz", **{**digits, **change})
    with pytest.raises(InputError, match=message):
        list_images(tmp_path / "d.npz")


PIXELS = np.arange(2 * 5 * 6 * 3, dtype=np.uint8).reshape(2, 5, 6, 3)


def arrays(folder, **content):
    np.savez(folder / "d.npz", **content)
    return listing.list_images(folder / "d.npz")


@pytest.mark.parametrize(
    ("x", "y"),
    [("X_{}", "Y_{}"), ("{}_images", "{}_labels"), ("{}X", "{}Y"), ("{}_set_x", "{}_set_y")],
)
def test_arrays_are_paired_by_their_names(tmp_path, x, y):
    parts = ("train", "val", "test")
    content = {x.format(p): PIXELS for p in parts} | {y.format(p): [[0], [1]] for p in parts}
    entries, notes = arrays(tmp_path, **content, ages=[{}])
    assert [(e.name, e.label, e.is_test) for e in entries] == [
        (f"{x.format(part)}[{row}]", str(row), part == "test") for part in parts for row in (0, 1)
    ]
    assert notes[-1].endswith(": ages.")


def test_test_images_without_labels_are_named_and_patients_are_groups(tmp_path):
    entries, notes = arrays(
        tmp_path, images=PIXELS, labels=[0, 1], patient_id=[7, 7], x_test=PIXELS
    )
    assert [(entry.is_test, entry.group) for entry in entries] == [(False, "7")] * 2
    assert notes[-1].endswith(": x_test.")


@pytest.mark.parametrize(
    "content",
    [{"y": ["é".encode(), b"a"]}, {"y": [[0.0, 1.0], [1.0, 0.0]], "class_names": ["a", "é"]}],
)
def test_labels_may_be_bytes_or_one_hot(tmp_path, content):
    assert [e.label for e in arrays(tmp_path, x=PIXELS, **content).entries] == ["é", "a"]


def test_deep_images_with_their_channels_first_keep_their_values(tmp_path):
    entries = arrays(tmp_path, x=PIXELS.transpose(0, 3, 1, 2) / 7, y=[0, 1]).entries
    assert np.array_equal(entries[1].origin, PIXELS[1] / 7)
