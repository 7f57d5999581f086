"""How many images each pack and split will have, without decoding or fetching a dataset."""

import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image

from headstart.data.decoding import UNREADABLE, Origin, decode
from headstart.data.packing import listing_of
from headstart.data.sides import with_seeded_test_side, within_limit
from headstart.errors import InputError
from headstart.jobs.specs import Pack, Split
from headstart.jobs.workspace import Workspace
from headstart.study.catalogue import catalogue
from headstart.study.fields import images_in

SAMPLE = 20


@dataclass(frozen=True)
class PackSize:
    train: list[int]  # for each class
    test: int
    bytes_each: float
    seconds_each: float

    @property
    def images(self) -> int:
        return sum(self.train) + self.test


def decoding_cost(origins: list[Origin], side: int) -> tuple[float, float]:
    started, sizes = time.perf_counter(), []
    for origin in origins:
        try:
            sizes.append(decode(origin, side).nbytes)
        except UNREADABLE:
            sizes.append(0)  # the pack rule names it
    return float(np.mean(sizes)), (time.perf_counter() - started) / len(origins)


def _from_manifest(job: Pack, side: int) -> PackSize:
    assert job.catalogue is not None
    listed = catalogue().datasets[job.catalogue]
    counts = listed.counts
    classes = len(job.classes) if job.classes else counts.classes
    train, test = (min(n / counts.classes, job.limit or n) for n in (counts.train, counts.test))
    with TemporaryDirectory() as folder:
        path = Path(folder, "typical.jpg")
        Image.effect_noise(listed.typical_size, 10).convert("RGB").save(path)
        costs = decoding_cost([path] * SAMPLE, side)
    return PackSize([round(train)] * classes, round(test * classes), *costs)


def pack_size(job: Pack, side: int, workspace: Workspace) -> PackSize:
    if job.catalogue:
        return _from_manifest(job, side)
    if job.download and not workspace.folder(job.download).exists():
        raise InputError(
            f"the size of the dataset '{job.dataset}' is unknown until it is downloaded. "
            "Run the study with --until download first."
        )
    (entries, _), has_tests = listing_of(job, workspace)
    entries = entries if has_tests else with_seeded_test_side(entries)  # as many as packing takes
    entries = [entries[row] for row in within_limit(entries, job.limit)]
    train = Counter(entry.label for entry in entries if not entry.is_test)
    sample = [entry.origin for entry in entries[:: max(1, len(entries) // SAMPLE)]]
    return PackSize(
        list(train.values()), len(entries) - train.total(), *decoding_cost(sample, side)
    )


def split_size(job: Split, pack: PackSize) -> tuple[int, int]:
    """The numbers of images that it trains on and that it is scored on."""
    held = [images_in(job.validation, size) if job.validation else 0 for size in pack.train]
    available = [size - own for size, own in zip(pack.train, held, strict=True)]
    train = sum(images_in(job.spc, size) for size in available)
    scored = {"test": pack.test, "validation": sum(held), "unused": sum(available) - train}
    return train, scored[job.score_on]
