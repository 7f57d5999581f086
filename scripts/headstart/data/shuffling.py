"""Seeded orders for the images of one class."""

import zlib

import numpy as np


def shuffled(count: int, *seeds: int | str) -> list[int]:
    """A permutation that depends on nothing else, such as which other classes there are."""
    entropy = [zlib.crc32(str(seed).encode()) for seed in seeds]
    return np.random.default_rng(entropy).permutation(count).tolist()
