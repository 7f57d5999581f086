"""A model recognises the labelled images that it was made from, also once they are saved again.

It keeps a sketch of each, which is its colours on a grid of 4 × 4 and shows nobody anything.
"""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from headstart.data.lookalikes import COARSE, coarse_colours, in_parts
from headstart.storage import read_arrays

if TYPE_CHECKING:
    from headstart.data.packed import PackedImages

# A copy's sketch is so near: by 1.2 levels of 255, and beside that of any other picture.
MOST_REACH, NEARER = 1.2 * (3 * COARSE**2) ** 0.5, 4
UNKNOWN = NOT_TESTED = -1


def sketches_of(thumbnails: np.ndarray) -> np.ndarray:
    parts = [coarse_colours(thumbnails[rows]) for rows in in_parts(np.arange(len(thumbnails)))]
    return np.concatenate(parts).reshape(len(thumbnails), -1).astype(np.float16)


class Known(NamedTuple):
    sketches: np.ndarray
    reaches: np.ndarray
    learnt: np.ndarray  # whether it, or another of its group, was trained on
    predicted: np.ndarray  # the class that the model gave a test image

    @classmethod
    def read(cls, path: Path) -> "Known | None":
        return cls(**read_arrays(path)) if path.exists() else None

    @classmethod
    def of(cls, pack: "PackedImages", learnt: list[int], predicted: dict[int, int]) -> "Known":
        """`learnt` are rows of the pack, as are the keys of `predicted`."""
        from scipy.spatial import KDTree

        sketches, (pictures, of_row) = (
            sketches_of(pack.thumbnails),
            np.unique(pack.copies, return_inverse=True),
        )
        tree, furthest = KDTree(sketches[pictures]), NEARER * MOST_REACH
        others = tree.query(sketches[pictures], [2], eps=1, distance_upper_bound=furthest)[0][:, 0]
        return cls(
            sketches,
            (others.clip(max=furthest)[of_row] / NEARER).astype(np.float32),
            np.isin(pack.units, pack.units[learnt]),
            np.array([predicted.get(row, NOT_TESTED) for row in range(len(sketches))], np.int32),
        )

    def finder(self) -> Callable[[np.ndarray], np.ndarray]:
        """It gives each sketch the known image that it copies or mirrors, or else UNKNOWN."""
        from scipy.spatial import KDTree

        tree, reaches = KDTree(self.sketches), np.append(self.reaches, -1)

        def rows_of(sketches: np.ndarray) -> np.ndarray:
            rows = np.full(len(sketches), UNKNOWN)
            for view in (sketches.reshape(-1, COARSE)[:, ::-1].reshape(sketches.shape), sketches):
                distances, nearest = tree.query(view, eps=1, distance_upper_bound=3 * MOST_REACH)
                rows = np.where(distances <= reaches[nearest], nearest, rows)
            return rows

        return rows_of

    def were_learnt(self, sketches: np.ndarray) -> np.ndarray:
        rows = self.finder()(sketches)
        return (rows != UNKNOWN) & self.learnt[rows]
