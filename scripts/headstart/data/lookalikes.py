"""Pairs of images whose thumbnails are alike. They are only proposed as copies."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from headstart.data.decoding import THUMBNAIL, Pixels

Rows = NDArray[np.int64]
Thumbnails = Callable[[Rows], np.ndarray]  # of these rows, as rows × 16 × 16 × 3

# Between two thumbnails of one picture: the most that they may differ, in levels of 255 and as a
# share of the picture's own contrast. The second keeps dark or flat pictures apart.
MEAN_LEVELS, MEAN_SHARE = 6.0, 0.2
PIXEL_LEVELS, PIXEL_SHARE = 12.0, 0.4
# A picture is in a crowd if so many others are this near, as a share of its contrast.
CROWD, CROWD_SHARE = 6, 0.5
MOST_COMPARED, MOST_NEIGHBOURS = 40_000, 100
DIRECTIONS, COARSE = 12, 4
USUAL_CONTRAST = 48
AT_ONCE = 1024


class Lookalikes(NamedTuple):
    pairs: Rows  # pairs × 2, the nearest first
    in_crowd: NDArray[np.bool_]  # whether many others show the same scene, as with a fixed camera


def thumbnail(image: Image.Image) -> Pixels:
    return np.asarray(
        image.resize((THUMBNAIL, THUMBNAIL), Image.Resampling.BILINEAR, reducing_gap=8)
    )


def in_parts(rows: Rows) -> list[Rows]:
    return np.array_split(rows, len(rows) // AT_ONCE + 1)


def _contrast(flat: np.ndarray) -> np.ndarray:
    return np.sqrt(flat.var(2).mean(1))


def _by_colour(thumbnails: np.ndarray) -> np.ndarray:
    """Rows × 3 × pixels, in which sums over the pixels are quick."""
    return thumbnails.reshape(-1, THUMBNAIL**2, 3).transpose(0, 2, 1).astype(np.float32, order="C")


def _distances(thumbnails: Thumbnails, pairs: Rows) -> np.ndarray:
    """For each pair: how far apart they are overall, and at the worst pixel, and their contrast."""
    found = []
    for some in in_parts(pairs):
        first, second = _by_colour(thumbnails(some[:, 0])), _by_colour(thumbnails(some[:, 1]))
        contrast = np.minimum(_contrast(first), _contrast(second))
        first -= second
        found.append(
            [np.sqrt(np.square(first).mean((1, 2))), np.abs(first.mean(1)).max(1), contrast]
        )
    return np.concatenate(found, 1)


def coarse_colours(thumbnails: np.ndarray) -> np.ndarray:
    means = np.kron(np.eye(COARSE), np.full(side := THUMBNAIL // COARSE, 1 / side))
    return _by_colour(thumbnails) @ np.kron(means, means).T.astype(np.float32)


def lookalikes(thumbnails: Thumbnails, rows: Rows) -> Lookalikes:
    """Among these rows. A tree finds each one's few nearest in a small space, which keeps the
    time near linear; the thumbnails then decide."""
    from scipy.spatial import KDTree  # slow to import

    coarse = np.concatenate([coarse_colours(thumbnails(some)) for some in in_parts(rows)])
    coarse = coarse.reshape(len(rows), -1)
    coarse -= coarse.mean(0)
    points = coarse @ np.linalg.eigh(coarse.T @ coarse)[1][:, -DIRECTIONS:]
    tree, count = KDTree(points), np.clip(MOST_COMPARED // len(rows), CROWD, MOST_NEIGHBOURS)

    def neighbours(places: Rows, levels: float) -> Rows:
        # Averaging and projecting only bring pictures closer, so this reach misses none.
        reach = levels * np.sqrt(coarse.shape[1])
        _, nearest = tree.query(points[places], count + 1, distance_upper_bound=reach, eps=1)
        asked, rank = np.nonzero((nearest < len(rows)) & (nearest != places[:, None]))
        return np.column_stack([places[asked], nearest[asked, rank]])

    pairs = np.unique(np.sort(neighbours(np.arange(len(rows)), MEAN_LEVELS), 1), axis=0)
    overall, worst, contrast = _distances(thumbnails, rows[pairs])
    are_alike = (overall <= np.minimum(MEAN_LEVELS, MEAN_SHARE * contrast)) & (
        worst <= np.minimum(PIXEL_LEVELS, PIXEL_SHARE * contrast)
    )
    pairs = pairs[are_alike][np.argsort(overall[are_alike], kind="stable")]

    around = neighbours(np.unique(pairs), np.inf)
    overall, _, contrast = _distances(thumbnails, rows[around])
    similar = np.bincount(around[overall <= CROWD_SHARE * contrast + 1, 0], minlength=len(rows))
    return Lookalikes(rows[pairs], (similar[pairs] >= CROWD).any(1))


def turns_of(thumbnails: np.ndarray) -> NDArray[np.bool_]:
    """For each, what brings its brighter side to the top and then to the left: whether to mirror
    it upside down, sideways, and in its diagonal. All turns of one picture so end up alike."""
    slope = np.linspace(-1, 1, THUMBNAIL, dtype=np.float32)
    ramps = np.stack([np.repeat(slope, 3 * THUMBNAIL), np.tile(np.repeat(slope, 3), THUMBNAIL)])
    down, right = ramps @ thumbnails.reshape(len(thumbnails), 3 * THUMBNAIL**2).T
    return np.column_stack([down > 0, right > 0, abs(right) > abs(down)])


def turned(pictures: np.ndarray, turns: NDArray[np.bool_]) -> np.ndarray:
    """Pictures that all take these `turns`."""
    upside_down, sideways, diagonal = turns
    mirrored = pictures[:, :: -1 if upside_down else 1, :: -1 if sideways else 1]
    return mirrored.swapaxes(1, 2) if diagonal else mirrored


def levelled(pictures: np.ndarray) -> np.ndarray:
    """Each with the same brightness and contrast."""
    flat = pictures.reshape(len(pictures), int(np.prod(pictures.shape[1:]))).astype(np.float32)
    flat -= flat.mean(1, keepdims=True)
    flat *= USUAL_CONTRAST / np.sqrt(np.square(flat).mean(1, keepdims=True)).clip(1)
    return flat.reshape(pictures.shape)


def in_one_pose(thumbnails: np.ndarray) -> np.ndarray:
    """Alike for a picture and for its mirrored, turned, brighter and darker versions."""
    posed, turns = np.array(thumbnails), turns_of(thumbnails)
    for kind in np.unique(turns, axis=0):
        alike = (turns == kind).all(1)
        posed[alike] = turned(posed[alike], kind)
    return levelled(posed)
