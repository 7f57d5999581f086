"""Datasets of a few named files, and what listing makes of them."""

from pathlib import Path

import numpy as np
from PIL import Image

from headstart.data.listing import list_images
from headstart.study.labels import Columns

ROOT = Path("set")


def write(*names, tables=None):
    """A name that ends in ! gets a mask's pixels. Any other image is noise."""
    for seed, name in enumerate(names):
        pixels = np.random.default_rng(seed).integers(256, size=(8, 8), dtype=np.uint8)
        path = ROOT / name.removesuffix("!")
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels // 128 if name.endswith("!") else pixels).save(path, "PNG")
    for name, text in (tables or {}).items():
        (ROOT / name).parent.mkdir(parents=True, exist_ok=True)
        (ROOT / name).write_text(text, encoding="utf-8")


def classes_in(*folders):
    return [f"{folder}/{label}/1.png" for folder in folders for label in ("elm", "oak")]


def listing(name="", **columns):
    return list_images(ROOT / name, Columns(**columns))


def read(name="", **columns):
    """Each image's label, with a star if it is a test image."""
    return {e.name: e.label + "*" * e.is_test for e in listing(name, **columns).entries}


def notes(name="", **columns):
    return " ".join(listing(name, **columns).notes)


def groups(name="", **columns):
    members = {}
    for entry in listing(name, **columns).entries:
        members.setdefault(entry.group, []).append(entry.name)
    members.pop(None, None)
    return sorted(sorted(names) for names in members.values())
