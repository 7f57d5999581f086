"""Images of over 8 bits, and those with further pages and bands."""

import logging
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image

import headstart
from builders import run
from headstart.data.decoding import UNREADABLE, decode, read
from scenes import packed, photo, save_classes, study_of

pytestmark = pytest.mark.usefixtures("workdir")


def texture(seed, bands=1):
    """From 0 to 1."""
    return np.squeeze(np.asarray(photo(seed, (32, 32)))[..., :bands] / 255)


def write_set(write, suffix="tif"):
    """`write` takes a path and a seed."""
    for seed in range(20):
        (path := Path(f"set/{'ab'[seed % 2]}/{seed}.{suffix}")).parent.mkdir(
            parents=True, exist_ok=True
        )
        write(path, seed)
    pack, audit = packed("set", crop=True)
    return {int(Path(name).stem): pack.image(row) for row, name in enumerate(pack.names)}, audit


def assert_shows(pixels, expected):
    assert np.corrcoef(pixels.ravel(), expected.ravel())[0, 1] > 0.999
    assert np.ptp(pixels) > 180


def hot(values):
    values[3:6, 3:6], values[5, 20], values[:, 8] = 61_234, 40_000, 0


def border(value):
    return lambda values: values[:12].fill(value)


@pytest.mark.parametrize(
    ("kind", "spoil"),
    [
        (np.uint16, hot),
        (np.uint16, border(0)),
        (np.uint16, border(65_535)),
        (np.int16, border(-32_768)),
        (np.float32, border(-9999)),
        (np.float32, border(np.nan)),
        (np.float32, border(-np.inf)),
        (np.float64, border(np.finfo(np.float64).min)),
    ],
)
def test_no_data_and_hot_pixels_do_not_flatten_the_picture(kind, spoil):
    def write(path, seed):
        spoil(values := (7000 + 300 * texture(seed)).astype(kind))
        tifffile.imwrite(path, values)

    for seed, pixels in write_set(write)[0].items():
        assert_shows(pixels[12:, 9:, 0], texture(seed)[12:, 9:])


def test_one_odd_frame_does_not_flatten_the_others_and_is_named():
    def write(path, seed):
        offset = 50_000 if seed == 3 else 7000
        tifffile.imwrite(path, (offset + 300 * texture(seed)).astype(np.uint16))

    images, audit = write_set(write)
    assert_shows(images[4][..., 0], texture(4))
    assert list(audit.remarks.values()) == [["b/3.tif"]]


WRITERS = {
    "png": imagecodecs.png_encode,
    "jp2": lambda values: imagecodecs.jpeg2k_encode(values, reversible=True),
    "ppm": lambda values: b"P6 32 32 65535\n" + values.astype(">u2").tobytes(),
    "tif": lambda values: imagecodecs.tiff_encode(values, compression="lzw", photometric="rgb"),
}


@pytest.mark.parametrize("suffix", WRITERS)
def test_ten_bit_colour_keeps_its_contrast_and_its_colours(suffix):
    def write(path, seed):
        path.write_bytes(WRITERS[suffix]((1023 * texture(seed, 3)).astype(np.uint16)))

    for seed, pixels in write_set(write, suffix)[0].items():
        assert np.abs(pixels - 255 * texture(seed, 3)).max() < 3


@pytest.mark.parametrize("layout", [{}, {"planarconfig": "separate"}, {"imagej": True}])
def test_pages_are_colours_and_a_faint_one_is_not_flattened(layout):
    def write(path, seed):
        pages = np.moveaxis(texture(seed, 3) * [40_000, 200, 9000], 2, 0).astype(np.uint16)
        tifffile.imwrite(path, pages, photometric="minisblack", **layout)

    assert_shows(write_set(write)[0][5], texture(5, 3))


def test_every_page_of_a_stack_shows_and_what_is_left_out_is_named():
    stack = np.zeros((9, 32, 32), np.uint8)
    stack[8] = 255 * texture(0)
    tifffile.imwrite("stack.tif", stack, photometric="minisblack")
    picture = read(Path("stack.tif"), 32, {})
    assert np.array_equal(np.asarray(picture.image)[..., 2], stack[8] // 3)
    assert "averaged" in picture.remark
    for name in ("pages.tif", "frames.gif"):
        photo(0).save(name, save_all=True, append_images=[photo(1)])
        assert "only the first page" in read(Path(name), 32, {}).remark


@pytest.mark.parametrize("kind", [np.uint8, np.uint16, np.float32])
def test_a_fourth_band_is_named_and_washes_nothing_out(kind):
    def write(path, seed):
        infrared = (1.2 * texture(seed + 50)).clip(0, 1)  # saturated here and there
        values = (255 * np.dstack([texture(seed, 3), infrared])).round().astype(kind)
        tifffile.imwrite(path, values, photometric="rgb", extrasamples=["unassalpha"])

    images, audit = write_set(write)
    assert_shows(images[5], texture(5, 3))
    assert any("In 20 images a last band" in finding for finding in audit.findings())


def test_a_cut_out_lies_over_white_unless_it_is_white_itself():
    mask = Image.fromarray(np.tri(32, dtype=bool))
    for image, behind in ((photo(0, (32, 32)), 255), (Image.new("RGB", (32, 32), "white"), 0)):
        shown = np.where(np.array(mask)[..., None], image, behind)
        image.putalpha(mask)
        assert np.array_equal(decode(image, 32), shown)


def test_a_tiff_that_is_cut_short_anywhere_is_unreadable():
    tifffile.imwrite(path := Path("a.tif"), np.float32(texture(0)))
    whole = path.read_bytes()
    for end in (*range(4, 200, 2), len(whole) - 1):
        path.write_bytes(whole[:end])
        with pytest.raises(UNREADABLE):
            decode(path, 8)


def test_a_deep_image_is_upright():
    tifffile.imwrite("a.tif", np.float32(texture(0)), extratags=[(274, "H", 1, 6)])
    assert_shows(decode(Path("a.tif"), 32)[..., 0], np.rot90(texture(0), -1))


def frame(label, random, warmer=0):
    level = {"cold": 8000, "hot": 8400}[label] + warmer
    return Image.fromarray((level + 200 * texture(random)).astype(np.uint16))


def test_the_model_keeps_the_training_images_range(caplog):
    save_classes("set/train", {"cold": 6, "hot": 6}, frame)
    save_classes("set/test", {"cold": 5, "hot": 5}, frame)
    save_classes("set/test/", {"hot": 1}, lambda label, random: frame(label, random, 9000))
    content = study_of("set") | {"export": True}
    content["experiments"]["main"]["methods"] = "probe"
    assert run(content, "model")["accuracy"].item() == 100
    model = headstart.load("results/mini/model")
    assert model.card.preprocessing.levels["integers"] == [pytest.approx((8000, 8600), abs=10)]
    assert "black to white is 8" in Path("results/mini/model/README.md").read_text()
    with caplog.at_level(logging.WARNING):
        assert [label for _, label, _ in model.predict("set/test")] == ["cold"] * 5 + ["hot"] * 5
    assert "outside the training images' range" in caplog.text
    assert model.predict(Image.open("set/test/cold/1.png"))[0].label == "cold"
    model.predict(photo(0))
    assert "only 8 bits" in caplog.text
