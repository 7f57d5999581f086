"""Generated pictures of the kinds that people really have, and packing them as a study does."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from builders import noise, plan_of, study
from headstart.data.audit import AUDIT_FILE, Audit
from headstart.data.packed import read_pack
from headstart.step import run_job

COLOURS = {"red": (220, 40, 40), "green": (40, 200, 60), "blue": (50, 60, 230)}


def photo(seed, size=(320, 240)):
    return Image.fromarray(noise(6, 8, seed)).resize(size, Image.Resampling.BICUBIC)


def save(image, name, **settings):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    image.save(name, **settings)


def save_classes(folder, counts, draw, suffix="png", **settings):
    """`draw` takes a class and a random generator."""
    for place, (label, count) in enumerate(counts.items()):
        for number in range(count):
            random = np.random.default_rng([place, number, *str(folder).encode()])
            save(draw(label, random), f"{folder}/{label}/{number}.{suffix}", **settings)


def ground(random, size):
    shades = random.integers(70, 190, (5, 5), np.uint8)
    return Image.fromarray(shades).resize(size, Image.Resampling.BICUBIC).convert("RGB")


def disc(label, random, across=(0.45, 0.55), size=(96, 48)):
    """Of the class's colour, somewhere within this part of the width."""
    image, radius = ground(random, size), size[1] / 6
    x = radius + random.uniform(*across) * (size[0] - 2 * radius)
    ImageDraw.Draw(image).circle((x, size[1] * random.uniform(0.4, 0.6)), radius, COLOURS[label])
    return image


def chevron(label, random):
    image, (x, y) = ground(random, (32, 32)), random.integers(12, 20, 2)
    tip = {"left": -7, "right": 7}[label]
    ImageDraw.Draw(image).line([(x - tip, y - 9), (x + tip, y), (x - tip, y + 9)], "white", 4)
    return image


def study_of(path, name="mini", **recipe):
    content = study(spc="all") | {"name": name}
    content["datasets"]["high"] = {"path": str(path)}
    base = content["experiments"]["main"]["recipe"]
    content["experiments"]["main"]["recipe"] = {**base, "flip": "auto", "balance": True, **recipe}
    return content


def pack_step(content, dataset="high"):
    """The pack, and its audit."""
    plan = plan_of(content)
    [job] = [job for job in plan.jobs.values() if job.step == "pack" and job.dataset == dataset]
    run_job(job, plan.context)
    folder = plan.workspace.folder(job.id)
    return read_pack(folder), Audit.read(folder / AUDIT_FILE)


def packed(path, size=32, **recipe):
    return pack_step(study_of(path, image_size=size, **recipe))
