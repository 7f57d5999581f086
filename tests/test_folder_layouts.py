"""Folders and zips, as published datasets lay them out."""

from pathlib import Path
from zipfile import ZipFile

import pytest

from headstart.data.listing import list_images
from headstart.errors import InputError
from little_sets import ROOT, classes_in, groups, listing, notes, read, write

pytestmark = pytest.mark.usefixtures("workdir")


@pytest.mark.parametrize(
    ("trained", "tested"),
    [
        (["training_set"], "test_set"),
        (["Training"], "Testing"),
        (["TrainData"], "testset"),
        (["train2017"], "val2017"),
        (["train/train"], "test/test"),
        (["seg_train/seg_train"], "seg_test/seg_test"),
        (["train/images"], "valid/images"),
        (["train", "dev"], "eval"),
        (["train", "val"], "hold-out"),
        (["leaves_train"], "test"),
        (["val"], "test"),
        (["train/train", "train/val"], "test"),
    ],
)
def test_split_folders_are_never_classes(trained, tested):
    write(*classes_in(*trained, tested))
    assert read() == {
        name: name.split("/")[-2] + "*" * name.startswith(tested)
        for name in classes_in(*trained, tested)
    }
    assert f"The test set is the images in {tested.partition('/')[0]}." in notes()


@pytest.mark.parametrize(
    "classes",
    [
        ("train", "car"),
        ("train", "test_tube", "bus"),
        ("valid", "invalid"),
        ("mask", "no_mask"),
        ("face", "face_mask"),
        ("cat_images", "dog_images"),
        ("ALL", "hem"),
        ("control", "test"),
        ("label", "cap", "unknown"),
    ],
)
@pytest.mark.parametrize("form", ["{label}", "{part}/{label}", "{label}/{part}", "{label}/images"])
def test_a_class_may_have_a_name_that_splits_and_masks_have(classes, form):
    expected = {
        f"{form.format(label=label, part=part)}/{number}.png": label
        + "*" * (part == "test" and "part" in form)
        for label in classes
        for part in ("train", "test")
        for number in (1, 2)
    }
    write(*expected)
    assert read() == expected


@pytest.mark.parametrize("folder", ["test", "test1", "test/test", "test/images", "test/unknown"])
def test_a_test_folder_without_classes_is_left_out(folder):
    write(*classes_in("train", "val"), f"{folder}/7.png", "pred/8.png")
    assert sorted(read().values()) == ["elm", "elm*", "oak", "oak*"]
    assert f"Left out 2 files in no class folder: pred/8.png, {folder}/7.png." in notes()


def test_loose_images_and_other_files_are_counted_and_named():
    loose = [f"{number}.png" for number in range(5)]
    texts = {"README.md": "", "elm/1.xml": "", "boxes/1.xml": ""}
    write("elm/1.png", "oak/1.png", "unlabeled/1.png", *loose, tables=texts)
    assert read() == {"elm/1.png": "elm", "oak/1.png": "oak"}
    assert listing().notes == [
        "Left out 6 files in no class folder: 0.png, 1.png, 2.png and 3 more.",
        "Left out 3 files other than images: README.md, boxes/1.xml, elm/1.xml.",
    ]


def test_folders_that_only_share_out_the_images_are_not_classes():
    write(*classes_in("images_1", "images_2"))
    assert list(read().values()) == ["elm", "oak"] * 2


def test_an_archive_that_holds_itself_again_is_read_once():
    write(*classes_in("train", "test", "again/train", "again/test"))
    assert set(read()) == set(classes_in("train", "test"))
    assert "Left out 4 files that repeat" in notes()


def test_the_outer_of_two_levels_is_the_classes_and_a_note_says_so():
    write(*classes_in("north", "south"))
    assert set(read().values()) == {"north", "south"}
    assert "not the folders elm, oak" in notes()


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["train/elm.1.png", "train/oak.1.png", "test1/1.png"], "train has no images in class"),
        (["train_images/1.png", "test_images/1.png"], "train_images has no images in class"),
        (["images/1.png", "masks/1.png!"], "set has no images in class folders"),
        (["skin_images_part_1/1.png", "skin_images_part_2/2.png"], "does not look like a class"),
        (["elm/1.png", "oak/1.png", "test/1.png"], "'test' in set does not look like a class"),
        (classes_in("Original", "Augmented"), "'Augmented' in set does not look like a class"),
        (["elm/2.png", "oak/2.png", *classes_in("output")], "'output' in set does not look"),
        (classes_in("a/train", "a/test", "b/train", "b/test"), "whole datasets.* such as set/a"),
        ([*classes_in("trees/train", "trees/test"), "logo/1.png"], "such as set/trees"),
        ([*classes_in("train"), "test_tube/1.png", "car/1.png"], "'car' beside it"),
        (classes_in("fold1/train", "fold1/val", "fold2/train", "fold2/val"), "such as set/fold1"),
        (classes_in("all", "test"), "'all' beside it must be named"),
    ],
)
def test_an_ambiguous_folder_is_refused_with_the_cause(names, message):
    write(*names)
    with pytest.raises(InputError, match=message):
        read()


@pytest.mark.parametrize(
    ("image", "mask"),
    [
        ("{}/scan (1).png", "{}/scan (1)_mask_1.png"),
        ("{}/1.jpg", "{}/1_segmentation.png"),
        ("{}/image_1.png", "{}/mask_1.png!"),
        ("{}/images/1.png", "{}/masks/1.png"),
        ("{}/scans/1.png", "{}/lung masks/1.png!"),
        ("{}/1.png", "{}/GT/1.png!"),
        ("{}/1.png", "{}_masks/1.png!"),
        ("{}/1.png", "masks/{}/1.png!"),
        ("images/{}/1.png", "masks/{}/1.png"),
        ("train/{}/1.png", "ground_truth/{}/1_mask.png!"),
    ],
)
def test_masks_are_left_out(image, mask):
    write(*(form.format(label) for form in (image, mask) for label in ("elm", "oak")))
    entries = listing().entries
    assert [(e.origin, e.label) for e in entries] == [
        (ROOT / image.format(label), label) for label in ("elm", "oak")
    ]
    assert "Left out 2 files taken for segmentation masks" in notes()


def test_photographs_of_masks_are_kept():
    names = ["with_mask/1.png", "with_mask/1_mask.png", "bare/1.png", "bare/2_no_mask.png"]
    write(*names)
    assert set(read()) == set(names)


@pytest.mark.parametrize(
    "family",
    [
        [f"leaf_jpg.rf.{digit * 32}.jpg" for digit in "ab"],
        ["leaf.png", "leaf_aug1.png", "leaf_aug_2.png", "aug_leaf.png", "aug_3_leaf.png"],
        ["leaf.png", "leaf_flip.png", "leaf_rot90_hflip.png", "leaf-blur.png"],
        ["leaf_7_rot90.png", "leaf_7_rotated_180.png", "leaf_7_flip_horizontal.png"],
        ["leaf.png", "leaf - Copy.png", "leaf - Copy (2).png", "Copy of leaf.png"],
        ["leaf.png", "elm_original_leaf.png_0b1c2d3e-0000-4000-8000-0123456789ab.png"],
    ],
)
def test_augmented_copies_share_a_group_within_their_class(family):
    others = [
        "leaf (2).png",
        "leaf_2.png",
        "carrot1.png",
        "car.png",
        "a_dark_1.png",
        "a_dark_2.png",
    ]
    write(*(f"{label}/{name}" for label in ("elm", "oak") for name in [*family, *others]))
    assert groups() == [sorted(f"{label}/{name}" for name in family) for label in ("elm", "oak")]


def test_copies_are_grouped_across_splits_but_equal_numbers_are_not():
    write(*classes_in("train", "test"), "train/elm/1_flip.png")
    write("train/oak/5_flip.png", "test/oak/5.png")
    assert groups() == [
        ["test/oak/5.png", "train/oak/5_flip.png"],
        ["train/elm/1.png", "train/elm/1_flip.png"],
    ]


def test_a_class_of_numbered_augmentations_is_not_one_picture():
    write(*(f"{label}/tree_aug_{number}.png" for label in ("elm", "oak") for number in range(4)))
    assert groups() == []


def zipped():
    with ZipFile("set.zip", "w") as archive:
        archive.writestr("__MACOSX/set/._1.png", "litter")
        for path in sorted(ROOT.rglob("*"), reverse=True):
            archive.write(path)
    return list_images(Path("set.zip")).entries


def test_a_zip_is_read_as_its_folder():
    write(*classes_in("train", "test"), "train/érable/1.png")
    from_zip, from_folder = (
        [(e.name, e.label, e.is_test, e.origin.read_bytes()) for e in entries]
        for entries in (zipped(), listing().entries)
    )
    assert from_zip == from_folder
    assert len(from_zip) == 5


def test_a_table_inside_a_zip_gives_the_labels():
    write("images/a1.png", "images/a2.png", tables={"labels.csv": "id,label\na1,elm\na2,oak"})
    assert [(e.label, e.origin.read_bytes()) for e in zipped()] == [
        ("elm", (ROOT / "images/a1.png").read_bytes()),
        ("oak", (ROOT / "images/a2.png").read_bytes()),
    ]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("cut.zip", "a whole .zip"),
        ("set.tar.gz", "Unpack it"),
        ("coco.json", "not read from .json files. Save the labels as a CSV"),
    ],
)
def test_a_file_of_another_kind_is_refused_with_what_to_do(name, message):
    write(tables={name: "{}"})
    with pytest.raises(InputError, match=message):
        read(name)


def test_what_may_be_splits_under_other_names_is_read_only_if_vouched_for():
    write(*classes_in("lernen", "prüfen"), "lernen/elm/2.png", "lernen/oak/2.png")
    with pytest.raises(InputError, match=r"may be a split.*label: none"):
        read()
    assert set(read(label="none").values()) == {"lernen", "prüfen"}


def test_masks_that_differ_only_in_their_suffix_are_left_out():
    images = [f"{label}/{number}.jpg" for label in ("elm", "oak") for number in range(3)]
    write(*images, *(name.replace(".jpg", ".png!") for name in images))
    assert list(read()) == images


def test_a_folder_for_each_patient_is_a_group():
    write("ill/Patient 1/1.png", "ill/patient_2/1.png", "well/Patient 1/1.png", "well/day 1/1.png")
    assert [e.group for e in listing().entries] == ["patient 1", "patient_2", "patient 1", None]
    assert not any(entry.group for entry in listing(group="none").entries)
