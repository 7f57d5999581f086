"""The images of one pack that another pack holds too, such as the one that a source learnt from."""

from collections.abc import Sequence

import numpy as np
from PIL import Image

from headstart.data.decoding import Picture
from headstart.data.duplicates import CopyFinder, Pair, equal_pairs, linked
from headstart.data.packed import PackedImages


class _Joined:
    """Two packs' thumbnails as one array, without reading them all."""

    def __init__(self, first: np.ndarray, second: np.ndarray) -> None:
        self._first, self._second = first, second

    def __getitem__(self, rows: np.ndarray) -> np.ndarray:
        count = len(self._first)
        first, second = self._first[rows.clip(max=count - 1)], self._second[(rows - count).clip(0)]
        return np.where((rows < count)[:, None, None, None], first, second)


def also_in(
    pack: PackedImages, other: PackedImages, other_rows: Sequence[int], *, in_doubt: bool = False
) -> np.ndarray:
    """For each image of `pack`: whether it, or another of its unit, is among these rows.
    `in_doubt` is the answer for one that cannot be told from a copy."""
    count = len(pack.names)

    def picture(row: int, _: int) -> Picture:
        pixels = pack.image(row) if row < count else other.image(row - count)
        return Picture(Image.fromarray(pixels))

    def is_across(pair: Pair) -> bool:
        return min(pair) < count <= max(pair)

    pairs = [
        *enumerate(np.concatenate([pack.units, other.units + count]).tolist()),
        *equal_pairs(np.concatenate([pack.contents, other.contents]).tolist()),
        *filter(is_across, equal_pairs(np.concatenate([pack.digests, other.digests]).tolist())),
    ]
    theirs = count + np.array(other_rows, np.int64)
    units = linked(count + len(other.names), pairs)
    rows = np.concatenate([np.flatnonzero(~np.isin(units[:count], units[theirs])), theirs])
    finder = CopyFinder(_Joined(pack.thumbnails, other.thumbnails), picture)  # type: ignore[arg-type]
    copies = finder.possible_copies if in_doubt else finder.copies
    pairs += [*copies(rows, is_across), *finder.variants(rows, is_across)]
    units = linked(len(units), pairs)
    return np.isin(units[:count], units[theirs])
