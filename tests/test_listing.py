from collections import Counter

import numpy as np
import pytest

from builders import list_images, save_pictures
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
        ({"x_train": np.zeros((300, 8, 8))}, "x_train must be uint8"),
        ({"x_train": np.zeros((300, 3, 8, 8), np.uint8)}, "x_train must be N × height"),
        ({"y_test": np.zeros(99)}, "y_test needs one label for each of the 100"),
        ({"y_train": np.full(300, 0.5)}, "y_train must hold whole numbers"),
        ({"classes": np.array(["a", "b"])}, "y_train must run from 0 to 1"),
        ({"classes": np.array([{}])}, "not object"),
    ],
)
def test_a_faulty_npz_names_the_array(tmp_path, digits, change, message):
    np.savez(tmp_path / "d.npz", **{**digits, **change})
    with pytest.raises(InputError, match=message):
        list_images(tmp_path / "d.npz")
