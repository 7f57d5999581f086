"""Finding the images that are one picture. Thumbnails propose them, and fine detail confirms."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from math import prod

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from headstart.data.decoding import THUMBNAIL, Picture, Pixels
from headstart.data.detail import COMPARED_SIDE, greys, is_made_from, mismatch
from headstart.data.lookalikes import (
    Rows,
    in_one_pose,
    in_parts,
    levelled,
    lookalikes,
    turned,
    turns_of,
)

Pair = tuple[int, int]
WHOLE = 10**6  # a short side at which nothing is decoded smaller than it is
MOST_CHANGED = 0.2  # of the pixels, by saving a file again just as it was saved
MOST_TRIES, SPARE_PIXELS = 3, 50_000_000
HOPELESS = 4  # times the mismatch that compression and resizing usually leave


def linked(count: int, pairs: Iterable[tuple[int, int]]) -> NDArray[np.int64]:
    """For each of `count` rows, the first row that a chain of these pairs links it to."""
    from scipy.sparse import coo_array  # slow to import
    from scipy.sparse.csgraph import connected_components

    ends = np.array([*pairs], np.int64).reshape(-1, 2).T
    _, sets = connected_components(coo_array((np.ones(len(ends[0])), ends), (count, count)))
    return np.unique(sets, return_index=True)[1][sets]


def equal_pairs(values: Iterable[object]) -> Iterable[tuple[int, int]]:
    firsts: dict[object, int] = {}
    for row, value in enumerate(values):
        if value is not None and firsts.setdefault(value, row) != row:
            yield firsts[value], row


def pixel_sample(image: Image.Image) -> Pixels:
    """Single pixels, which keep the noise that a thumbnail averages away."""
    return np.asarray(image.resize((THUMBNAIL, THUMBNAIL), Image.Resampling.NEAREST).convert("L"))


@dataclass
class CopyFinder:
    thumbnails: np.ndarray
    picture: Callable[[int, int], Picture]  # of a row, with at least this short side
    # Both are None where the files are out of reach. No copy is then sought within a crowd.
    pixel_samples: np.ndarray | None = None
    savings: np.ndarray | None = None  # equal for files of one size and compression

    def __post_init__(self) -> None:
        self.picture = lru_cache(4)(self.picture)
        self._crowded = np.empty(0, np.int64)

    def _mismatch(self, pair: Pair) -> float:
        return mismatch(*greys(*(self.picture(row, COMPARED_SIDE // 2).image for row in pair)))

    def are_equal(self, pair: Iterable[int]) -> bool:
        first, second = (self.picture(row, WHOLE).image for row in pair)
        return first.size == second.size and first.tobytes() == second.tobytes()

    def _are_copies(self, pair: Pair, *, in_crowd: bool) -> bool:
        """Among lookalikes, it is not enough that two pictures show no difference."""
        if (found := self._mismatch(pair)) < 1 and not in_crowd:
            return True
        if found > HOPELESS or self.savings is None:
            return False
        first, second = (self.picture(row, WHOLE) for row in pair)
        return is_made_from(first, second) or is_made_from(second, first)

    def _in_crowds(self, pairs: Rows) -> Iterator[Pair]:
        if (samples := self.pixel_samples) is None or self.savings is None:
            return
        saved_alike = self.savings[pairs[:, 0]] == self.savings[pairs[:, 1]]
        changed = [(samples[some[:, 0]] != samples[some[:, 1]]).mean(1) for some in in_parts(pairs)]
        resaved = pairs[saved_alike & (np.concatenate(changed) < MOST_CHANGED)]
        yield from self._nearest_first(resaved, 1, 0)
        yield from self._nearest_first(pairs[~saved_alike], MOST_TRIES, SPARE_PIXELS)

    def _nearest_first(self, pairs: Rows, most_tries: int, spare_pixels: int) -> Iterator[Pair]:
        """Once the spare work is done, an image gets only so many tries: the time stays linear."""
        tries, matched = Counter[int](), set[int]()
        for first, second in pairs.tolist():
            if {first, second} <= matched:
                continue
            if min(tries[first], tries[second]) >= most_tries:
                if spare_pixels <= 0 or matched & {first, second}:
                    continue
                spare_pixels -= prod(self.picture(first, COMPARED_SIDE // 2).stored_size)
            tries.update((first, second))
            if self._are_copies((first, second), in_crowd=True):
                matched |= {first, second}
                yield first, second

    def copies(self, rows: Rows, matters: Callable[[Pair], bool] = bool) -> list[Pair]:
        """The same picture, saved again or resized."""
        pairs, in_crowd = lookalikes(self.thumbnails.__getitem__, rows)
        self._crowded = np.unique(pairs[in_crowd])
        alone = filter(matters, map(tuple, pairs[~in_crowd].tolist()))
        found = [pair for pair in alone if self._are_copies(pair, in_crowd=False)]
        return [*found, *self._in_crowds(pairs[in_crowd])]

    def possible_copies(self, rows: Rows, matters: Callable[[Pair], bool]) -> list[Pair]:
        """These show no difference, which within a crowd does not prove them to be copies."""
        pairs = filter(
            matters, map(tuple, lookalikes(self.thumbnails.__getitem__, rows)[0].tolist())
        )
        return [pair for pair in pairs if self._mismatch(pair) < 1]

    def variants(self, rows: Rows, matters: Callable[[Pair], bool]) -> Iterator[Pair]:
        """The same picture, mirrored, turned by right angles, brighter or darker. None is sought
        within a crowd, so what `copies` found in one is passed over."""
        if len(rows := np.setdiff1d(rows, self._crowded)) < 2:
            return
        pairs, in_crowd = lookalikes(lambda some: in_one_pose(self.thumbnails[some]), rows)
        for pair in filter(matters, map(tuple, pairs[~in_crowd].tolist())):
            pictures = [np.asarray(self.picture(row, COMPARED_SIDE // 2).image) for row in pair]
            posed = [
                Image.fromarray(turned(picture[None], turns)[0])
                for picture, turns in zip(
                    pictures, turns_of(self.thumbnails[np.array(pair)]), strict=True
                )
            ]
            if mismatch(*levelled(np.stack(greys(*posed)))) < 1:
                yield pair
