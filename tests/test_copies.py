"""Copies are found, different pictures are kept, and nothing that was learnt from is scored."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageDraw, ImageEnhance, ImageOps

from builders import run
from headstart.errors import InputError
from scenes import pack_step, packed, photo, save, save_classes, study_of

pytestmark = pytest.mark.usefixtures("workdir")


def belt(label, random):
    """A fixed camera: only noise, and a thin crack, tell its frames apart."""
    image = photo(0, (160, 120))
    if label == "cracked":
        x, y = random.integers(20, 100, 2)
        ImageDraw.Draw(image).line((x, y, x + 9, y + 5), "black")
    noisy = np.asarray(image) + random.normal(0, 3, (120, 160, 3))
    return Image.fromarray(noisy.clip(0, 255).astype(np.uint8))


def form(label, random):
    draw = ImageDraw.Draw(image := Image.new("L", (300, 400), "white"))
    draw.rectangle((10, 10, 290, 50), 70)
    for y in range(70, 380, 30):
        draw.line((20, y + 14, 280, y + 14), 0)
    draw.text((200, 70), str(random.integers(10**5)), 0)
    draw.text((30, 100), "x" if label == "cracked" else "", 0)
    return image


def copied(audit):
    return sorted(sorted(name for name, _, _ in copies) for copies in audit.copies)


@pytest.mark.parametrize("suffix", ["png", "jpg"])
@pytest.mark.parametrize("draw", [belt, form])
def test_pictures_of_one_scene_are_all_kept_and_their_copies_are_found(draw, suffix):
    save_classes("set", {"whole": 10, "cracked": 10}, draw, suffix)
    _, audit = packed("set", 8)
    assert (audit.counts, audit.copies) == ({"cracked": (8, 2), "whole": (8, 2)}, [])

    first, second = (Image.open(f"set/cracked/{number}.{suffix}") for number in (0, 1))
    first.save("set/cracked/again.jpg", quality=85)
    second.resize((second.width // 2, second.height // 2)).save("set/cracked/half.png")
    assert copied(packed("set")[1]) == [
        [f"cracked/0.{suffix}", "cracked/again.jpg"],
        [f"cracked/1.{suffix}", "cracked/half.png"],
    ]


def photos(folder="set", count=10):
    save_classes(folder, {"a": count, "b": count}, lambda _, random: photo(random, (96, 72)))


def test_a_flaw_too_small_for_a_thumbnail_makes_another_picture():
    photos()
    ImageDraw.Draw(flawed := Image.open("set/a/0.png")).line((40, 40, 46, 44), "black", 2)
    flawed.save("set/b/flawed.png")
    assert packed("set")[1].copies == []


def test_two_lossy_versions_are_copies_without_their_original():
    photos()
    photo(5).save("set/a/first.jpg", quality=40)
    photo(5).resize((200, 150)).save("set/a/second.webp")
    assert copied(packed("set")[1]) == [["a/first.jpg", "a/second.webp"]]


def test_turned_and_darker_versions_share_a_side_whatever_their_names():
    photos()
    for path in [*Path("set").glob("*/*")]:
        image = Image.open(path)
        darker, turned = ImageEnhance.Brightness(image).enhance(0.7), image.rotate(90, expand=True)
        for number, version in enumerate([ImageOps.mirror(image), turned, darker], 1):
            version.save(path.with_stem(f"{100 * number + int(path.stem)}"))
    pack, audit = packed("set")
    sides = pd.Series(pack.is_test).groupby([pack.labels, [name[-5] for name in pack.names]])
    assert set(sides.nunique()) == {1}
    assert audit.counts == {"a": (32, 8), "b": (32, 8)}


def test_a_mirror_image_under_another_label_is_another_picture():
    photos()
    ImageOps.mirror(Image.open("set/a/0.png")).save("set/b/mirrored.png")
    pack, audit = packed("set")
    assert (len(set(pack.units)), audit.conflicts) == (21, [])


def with_source(learnt):
    """The source's images have their own labels and another size."""
    photos("set/train")
    photos("set/test", 4)
    photos("archive/train")
    photos("archive/test", 2)
    for number, name in enumerate(learnt):
        image = Image.open(f"set/test/{name}")
        if number % 2:
            save(image.resize((64, 48)), f"archive/train/b/copy{number}.jpg", quality=90)
        else:
            shutil.copyfile(f"set/test/{name}", f"archive/train/b/copy{number}.png")
    content = study_of("set", image_size=24)
    content["datasets"]["low"] = {"path": "archive"}
    content["sources"]["own"]["pretrain"]["recipe"]["image_size"] = 32
    return content


def test_test_images_that_a_source_learnt_from_do_not_count(capsys):
    [fit] = run(with_source(["a/0.png", "a/1.png", "b/3.png"]), "table2").itertuples()
    scored = pd.read_csv(Path("results/mini", fit.predictions))["image"]
    assert [name[5:8] for name in scored] == ["a/2", "a/3", "b/0", "b/1", "b/2"]
    assert "is pretrained on them: 3 of 8 test images" in capsys.readouterr().out
    assert "3 images are not counted" in Path("results/mini/tables/table2.md").read_text()


def test_a_target_that_a_source_has_seen_whole_is_refused_before_any_training():
    content = with_source([f"{label}/{number}.png" for label in "ab" for number in range(4)])
    with pytest.raises(InputError, match="pretrained on all 8 of its test images"):
        run(content)
    assert not Path("results/mini/work/pretrain").exists()


def test_exact_finds_only_equal_pixels():
    photos()
    Image.open("set/a/0.png").save("set/a/same.bmp")
    Image.open("set/a/1.png").save("set/a/near.jpg")
    content = study_of("set")
    content["datasets"]["high"]["duplicates"] = "exact"
    assert copied(pack_step(content)[1]) == [["a/0.png", "a/same.bmp"]]
