"""Seeded orders for the images of one class, and dealing images into folds."""

import zlib
from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence

import numpy as np


def shuffled(count: int, *seeds: int | str) -> list[int]:
    """A permutation that depends on nothing else, such as which other classes there are."""
    entropy = [zlib.crc32(str(seed).encode()) for seed in seeds]
    return np.random.default_rng(entropy).permutation(count).tolist()


def some_of_each(
    labels: Mapping[int, str], contents: Sequence[int], total: int, least: int, most: int = 10**9
) -> list[int]:
    """About `total` of these rows, as many of each class, by the order of their contents. Of very
    many classes it takes twice the total, and then leaves the other classes out."""
    rows_of = defaultdict(list)
    for row in sorted(labels, key=contents.__getitem__):
        rows_of[labels[row]].append(row)
    each = min(most, max(least, total // max(1, len(rows_of))))
    return [row for rows in rows_of.values() for row in rows[:each]][: 2 * total]


def dealt(labels: Sequence[Hashable], units: Sequence[Hashable], hands: int) -> list[int]:
    """A hand for each image, so that classes are spread evenly and no unit is parted. Where each
    image is a unit of its own, and the classes come one after another, they are dealt in turn."""
    members = defaultdict[Hashable, list[Hashable]](list)
    for label, unit in zip(labels, units, strict=True):
        members[unit].append(label)
    held, sizes, hand_of = [Counter[Hashable]() for _ in range(hands)], [0] * hands, {}
    for unit in sorted(members, key=lambda unit: -len(members[unit])):
        own = members[unit]
        *_, hand = min((sum(held[h][label] for label in own), sizes[h], h) for h in range(hands))
        held[hand].update(own)
        sizes[hand] += len(own)
        hand_of[unit] = hand
    return [hand_of[unit] for unit in units]
