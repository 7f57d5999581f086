from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from builders import list_images, noise, save_pictures
from headstart.data.decoding import decode
from headstart.data.official import list_official
from headstart.data.packed import read_pack
from headstart.data.packing import Packing, write_pack
from headstart.errors import InputError


def sides(entries):
    return Counter((entry.label, entry.is_test) for entry in entries)


def test_a_pack_keeps_each_images_shape_and_pixels(tmp_path):
    save_pictures(tmp_path / "set", ["=a <b>", "bé $"], 5)
    entries = list_images(tmp_path / "set")
    write_pack(tmp_path, entries, Packing(12, threads=2))
    pack = read_pack(tmp_path)
    assert pack.labels == ["=a <b>"] * 5 + ["bé $"] * 5
    assert len(set(pack.digests)) == 10
    for name, start, (height, width) in zip(pack.names, pack.offsets, pack.shapes, strict=True):
        stored = pack.pixels[start : start + height * width].reshape(height, width, 3)
        assert np.array_equal(stored, Image.open(tmp_path / "set" / name))


def test_all_unreadable_files_are_named_in_one_message(tmp_path):
    save_pictures(tmp_path / "set", ["a", "b"], 3)
    whole = (tmp_path / "set/a/0.png").read_bytes()
    faulty = {"a/cut.png": whole[:200], "a/empty.jpg": b"", "b/notes.txt": b"hello"}
    for name, content in faulty.items():
        (tmp_path / "set" / name).write_bytes(content)
    with pytest.raises(InputError) as error:
        write_pack(tmp_path, list_images(tmp_path / "set"), Packing(8))
    assert all(name in str(error.value) for name in faulty)


def test_the_short_side_is_resized_and_the_aspect_kept():
    assert decode(noise(40, 100), 10).shape == (10, 25, 3)
    assert decode(noise(8, 4)[..., 0], 8).shape == (16, 8, 3)


def test_exif_rotation_is_applied(tmp_path):
    picture, exif = noise(8, 12), Image.Exif()
    exif[0x0112] = 6  # to be turned clockwise
    Image.fromarray(picture).save(tmp_path / "a.png", exif=exif)
    assert np.array_equal(decode(tmp_path / "a.png", 8), np.rot90(picture, -1))


@pytest.mark.parametrize(("name", "dtype"), [("a.png", np.uint16), ("a.tiff", np.float32)])
def test_deep_greyscale_keeps_its_contrast(tmp_path, name, dtype):
    ramp = np.arange(256).reshape(16, 16)
    Image.fromarray((1000 + 16 * ramp).astype(dtype)).save(tmp_path / name)
    assert np.array_equal(decode(tmp_path / name, 16)[..., 0], ramp)


@pytest.mark.parametrize(
    ("mode", "colour", "kind", "expected"),
    [
        ("RGBA", (0, 0, 0, 0), "PNG", [255, 255, 255]),
        ("CMYK", (255, 0, 0, 0), "TIFF", [0, 255, 255]),
        ("RGB", (255, 0, 0), "GIF", [255, 0, 0]),
    ],
)
def test_images_are_read_by_content_as_a_viewer_shows_them(tmp_path, mode, colour, kind, expected):
    Image.new(mode, (8, 8), colour).save(tmp_path / "a.jpg", kind)
    assert decode(tmp_path / "a.jpg", 8)[0, 0].tolist() == expected


def test_the_catalogues_digits():
    assert sides(list_official("digits", Path())) == {
        (str(digit), is_test): 100 if is_test else 400
        for digit in range(10)
        for is_test in (False, True)
    }
