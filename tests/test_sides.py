"""The test set stays, whatever else happens to a dataset."""

import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from builders import noise
from headstart.data.sides import held_out
from scenes import pack_step, photo, save, save_classes, study_of


def sides(path="set", name="mini"):
    """By content."""
    pack, _ = pack_step(study_of(path, name))
    return dict(zip(pack.contents.tolist(), pack.is_test.tolist(), strict=True)), pack


def assert_stay(before, after):
    assert len(kept := before.keys() & after.keys()) > 20
    assert {key: after[key] for key in kept} == {key: before[key] for key in kept}


@pytest.fixture
def first(workdir):
    save_classes("set", {"a": 18, "b": 23}, lambda _, random: photo(random, (16, 16)))
    return sides()


def test_no_image_changes_sides(first):
    before, pack = first
    assert Counter(np.array(pack.labels)[pack.is_test]) == {"a": 4, "b": 5}
    for row in (pack.is_test.argmax(), pack.is_test.argmin(), 30):
        Path("set", pack.names[row]).unlink(missing_ok=True)
    assert_stay(before, sides()[0])

    Path("set/a").rename("set/z")
    for number, path in enumerate(sorted(Path("set/b").iterdir())):
        path.rename(path.with_stem(f"renamed {50 - number}"))
    for number in range(20):
        save(photo(number, (16, 16)), f"set/b/new {number}.png")
    after, pack = sides(name="another study")
    assert_stay(before, after)
    assert Counter(np.array(pack.labels)[pack.is_test])["b"] == 8

    shutil.move("set", "moved")
    save(photo(99, (16, 16)), "moved/z/new.png")
    assert_stay(after, sides("moved", "another study")[0])


def test_an_edited_image_keeps_its_side(first):
    _, before = first
    for row in np.flatnonzero(before.is_test):
        save(photo(int(row), (16, 16)), Path("set", before.names[row]))
    assert sides()[1].is_test.tolist() == before.is_test.tolist()


def test_a_new_folder_holds_out_the_same_images_under_other_names(first):
    shutil.rmtree("results")
    Path("set/a").rename("set/z")
    assert sides()[0] == first[0]


def test_rows_of_an_array_keep_their_sides(workdir):
    images = np.stack([noise(8, 8, seed) for seed in range(40)])
    np.savez("set.npz", x_train=images, y_train=np.arange(40) % 2)
    before, _ = sides("set.npz")
    np.savez("set.npz", x_train=images[3:], y_train=np.arange(3, 40) % 2)
    assert_stay(before, sides("set.npz")[0])


def test_groups_that_are_named_later_each_take_one_side(first):
    rows = [f"{name},{name[0]},{place // 4}" for place, name in enumerate(first[1].names)]
    Path("set/labels.csv").write_text("\n".join(["path,label,group", *rows]))
    _, audit = pack_step(study_of("set/labels.csv"))
    assert audit.leaks == []
    assert all(0 < tested <= 8 for _, tested in audit.counts.values())


@given(st.lists(st.tuples(st.sampled_from("abc"), st.integers(0, 30)), min_size=40, max_size=80))
def test_units_stay_whole_as_a_dataset_grows(images):
    labels, units = zip(*images, *((label, label) for label in "abc"), strict=True)
    contents = np.random.default_rng(0).integers(2**62, size=len(labels)).tolist()
    contents, known = contents[::-1], [None] * len(labels)
    known[20:] = held_out(labels[20:], [*range(20, len(labels))], contents[20:], known[20:])
    after = held_out(labels, [*units[:20], *range(100, 80 + len(labels))], contents, known)
    assert after[20:] == known[20:]
    assert len(set(zip(units[:20], after, strict=False))) == len(set(units[:20]))
    assert {label for label, side in zip(labels, after, strict=True) if not side} == set("abc")
