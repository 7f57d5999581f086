"""Finding the images that are one picture, also where it was saved again or resized."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from headstart.data.decoding import THUMBNAIL

# Between two thumbnails of one picture: the most that they may differ, in levels of 255 and as a
# share of the picture's own contrast. The second keeps dark or flat pictures apart, and the limit
# on any one pixel keeps apart those that differ only in a small flaw.
MEAN_LEVELS, MEAN_SHARE = 6.0, 0.2
PIXEL_LEVELS, PIXEL_SHARE = 12.0, 0.4
NEIGHBOURS, DIRECTIONS, COARSE = 6, 12, 4
AT_ONCE = 2048


def linked(count: int, pairs: Iterable[tuple[int, int]]) -> NDArray[np.int64]:
    """For each of `count` rows, the first row that a chain of these pairs links it to."""
    from scipy.sparse import coo_array  # slow to import, like the tree below
    from scipy.sparse.csgraph import connected_components

    ends = np.array([*pairs], np.int64).reshape(-1, 2).T
    _, sets = connected_components(coo_array((np.ones(len(ends[0])), ends), (count, count)))
    return np.unique(sets, return_index=True)[1][sets]


def equal_pairs(values: Iterable[object]) -> Iterable[tuple[int, int]]:
    firsts: dict[object, int] = {}
    for row, value in enumerate(values):
        if value is not None and firsts.setdefault(value, row) != row:
            yield firsts[value], row


def _are_alike(first: NDArray[np.uint8], second: NDArray[np.uint8]) -> NDArray[np.bool_]:
    both = np.stack([first, second]).astype(np.float32).reshape(2, len(first), -1, 3)
    contrast = np.sqrt(both.var(2).mean(2)).min(0)
    apart = np.abs((both[0] - both[1]).mean(2))
    colours_apart = np.sqrt(np.square(both[0] - both[1]).mean((1, 2)))
    return (colours_apart < np.minimum(MEAN_LEVELS, MEAN_SHARE * contrast)) & (
        apart.max(1) < np.minimum(PIXEL_LEVELS, PIXEL_SHARE * contrast)
    )


def near_pairs(thumbnails: NDArray[np.uint8], rows: NDArray[np.int64]) -> list[tuple[int, int]]:
    """Among these rows. A tree finds each one's few nearest in a small space, which keeps the
    time near linear; the thumbnails then decide."""
    from scipy.spatial import KDTree

    side = THUMBNAIL // COARSE
    coarse = np.concatenate(
        [
            thumbnails[some].reshape(-1, COARSE, side, COARSE, side, 3).mean((2, 4), np.float32)
            for some in np.array_split(rows, len(rows) // AT_ONCE + 1)
        ]
    ).reshape(len(rows), -1)
    coarse -= coarse.mean(0)
    points = coarse @ np.linalg.eigh(coarse.T @ coarse)[1][:, -DIRECTIONS:]
    # Averaging and projecting only bring pictures closer, so this reach misses none.
    reach = MEAN_LEVELS * np.sqrt(coarse.shape[1])
    _, nearest = KDTree(points).query(points, NEIGHBOURS + 1, distance_upper_bound=reach, eps=1)
    own, place = np.nonzero((nearest < len(rows)) & (nearest != np.arange(len(rows))[:, None]))
    candidates = rows[np.unique(np.sort([own, nearest[own, place]], 0), axis=1).T]
    return [
        pair
        for some in np.array_split(candidates, len(candidates) // AT_ONCE + 1)
        if len(some)
        for pair in some[_are_alike(thumbnails[some[:, 0]], thumbnails[some[:, 1]])].tolist()
    ]
