"""Whether cropping and mirroring keep the label, judged from a sample of training images.

Leaving either out costs little, and either can destroy the label. So each is done only where cheap
features see something of the classes, and show no sign of harm.
"""

from collections.abc import Iterable, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from headstart.data.decoding import Pixels, squeezed
from headstart.data.togetherness import are_told_apart, keeps_the_classes, likeness_of, togetherness

SIDE, PATCH, FILTERS = 48, 5, 16
CELLS = 4  # along each side of a picture
DRAWS, CHANCE = 1000, 0.01
LEAST_MARGIN = 0.05  # of a picture


class Features(NamedTuple):
    """Of one image, or with a row for each."""

    either_way: np.ndarray  # alike for a picture and its mirror image
    handedness: np.ndarray  # which mirroring negates
    centre: np.ndarray
    whole: np.ndarray


@cache
def _filters() -> np.ndarray:
    """Random patterns of brightness, their mirror images, and as many plain colours."""
    random = np.random.default_rng(0)
    patterns = random.normal(size=(FILTERS, 1, PATCH, PATCH)).cumsum(2).cumsum(3).repeat(3, 1)
    patterns[::2] = patterns[::2, :, ::-1]
    patterns -= patterns.mean((2, 3), keepdims=True)
    colours = random.normal(size=(FILTERS, 3, 1, 1)) + np.zeros((PATCH, PATCH))
    colours -= 0.8 * colours.mean(1, keepdims=True)
    filters = np.concatenate([patterns, patterns[..., ::-1], colours])
    return filters.reshape(len(filters), -1).astype(np.float32)


def _pooled(maps: np.ndarray) -> np.ndarray:
    """Filters × places to a few numbers for each filter, whatever the place."""
    return np.column_stack([maps.max(1), maps.min(1), maps.mean(1), np.sqrt(np.abs(maps).mean(1))])


def features_of(pixels: Pixels, size: int) -> Features:
    """`size` is the side of the central crop."""
    small = np.pad(squeezed(pixels, SIDE), [(PATCH // 2,) * 2] * 2 + [(0, 0)], "edge")
    patches = sliding_window_view(small.astype(np.float32) / 255 - 0.5, (PATCH, PATCH), (0, 1))
    maps = _filters() @ patches.transpose(2, 3, 4, 0, 1).reshape(-1, SIDE**2)
    from_middle = np.abs(np.linspace(-1, 1, 2 * SIDE + 1)[1::2])
    down, across = (from_middle <= max(size / side, 1 / SIDE + 1e-9) for side in pixels.shape[:2])
    centre = maps.reshape(-1, SIDE, SIDE)[:, down].compress(across, 2)

    plain, mirrored, colours = (whole := _pooled(maps)).reshape(3, FILTERS, -1)
    means = np.eye(CELLS, dtype=np.float32).repeat(SIDE // CELLS, 0) * CELLS / SIDE
    cells = means.T @ np.abs(maps).reshape(3, FILTERS, SIDE, SIDE) @ means
    layout = cells - cells[[1, 0, 2], ..., ::-1]
    return Features(
        np.concatenate([plain + mirrored, colours], None),
        np.concatenate([plain - mirrored, layout[0], layout[2, ..., : CELLS // 2]], None),
        _pooled(centre.reshape(len(maps), -1)).ravel(),
        whole.ravel(),
    )


def _has_a_hand(handedness: np.ndarray, classes: Sequence[np.ndarray]) -> bool:
    """Whether the images of a class, or of all classes, face one way more than chance allows. If
    they did not, mirroring some of them at random would change nothing."""
    random, scores = np.random.default_rng(0), []
    for rows in classes:
        among = likeness_of(handedness[rows])
        signs = np.vstack([np.ones(len(rows)), random.choice([-1, 1], (DRAWS, len(rows)))])
        scores.append(((signs @ among) * signs).sum(1) / (np.linalg.norm(among) + 1e-9))
    by_draw = np.sum(scores, 0), np.max(scores, 0)
    return any(np.mean(drawn[1:] >= drawn[0]) < CHANCE for drawn in by_draw)


class Framing:
    def __init__(self, pictures: Iterable[Pixels], labels: Sequence[str], size: int) -> None:
        """`pictures` are at the short side from which crops of `size` would be taken."""
        rows, self._margin = [], 0.0
        for pixels in pictures:
            rows.append(features_of(pixels, size))
            self._margin += (1 - size**2 / pixels[..., 0].size) / len(labels)
        self._features = Features(*(np.array([row[i] for row in rows]) for i in range(4)))
        classes = (np.flatnonzero(np.equal(labels, name)) for name in dict.fromkeys(labels))
        self._classes = [rows for rows in classes if len(rows) > 1]

    def may_flip(self) -> bool:
        """Two classes that nothing else tells apart may be each other's mirror images."""
        classes = self._classes
        if len(classes) < 2 or _has_a_hand(self._features.handedness, classes):
            return False
        return are_told_apart(self._features.either_way, classes)

    def may_crop(self) -> bool:
        if self._margin < LEAST_MARGIN or len(self._classes) < 2:
            return self._margin < LEAST_MARGIN
        centre = togetherness(self._features.centre, self._classes)
        return keeps_the_classes(centre, togetherness(self._features.whole, self._classes))
