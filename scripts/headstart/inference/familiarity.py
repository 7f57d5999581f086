"""This tells images that are unlike any that a model was trained on. It imports no torch.

A Gaussian process on the features gives two signs: how much of an image the training images cannot
explain, which finds other domains, and how weak its best class is, which finds other classes.
"""

from collections.abc import Sequence
from itertools import compress
from math import ceil
from pathlib import Path
from typing import NamedTuple

import numpy as np

from headstart.data.shuffling import fold_numbers
from headstart.storage import read_arrays

MOST_IMAGES = 1500
FLAGGED_SHARE = 0.04  # of images like the training images
NOISE, FOLDS = 0.1, 10


class Familiarity(NamedTuple):
    columns: np.ndarray  # of the model's features, those that are used
    centre: np.ndarray
    scale: np.ndarray
    explained: np.ndarray  # features × directions
    classes: np.ndarray  # features × classes
    spreads: np.ndarray  # of the two signs
    threshold: np.ndarray

    @classmethod
    def read(cls, path: Path) -> "Familiarity | None":
        return cls(**read_arrays(path)) if path.exists() else None

    def scaled(self, features: np.ndarray) -> np.ndarray:
        return (features[:, self.columns] - self.centre) * self.scale

    def flags(self, features: np.ndarray) -> np.ndarray:
        """Says of each image whether it is unfamiliar."""
        scaled = self.scaled(features)
        unexplained = np.square(scaled).sum(1) - np.square(scaled @ self.explained).sum(1)
        signs = np.column_stack([unexplained, -(scaled @ self.classes).max(1)])
        return ~((signs / self.spreads).sum(1) <= self.threshold)


def _held_out_signs(inverse: np.ndarray, wanted: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """What each fold's images would get without that fold, from the inverse for all of them."""
    signs, duals = np.empty((len(folds), 2)), inverse @ wanted
    for held in (folds == fold for fold in np.unique(folds)):
        covariance = np.linalg.inv(inverse[np.ix_(held, held)])
        predicted = wanted[held] - covariance @ duals[held]
        signs[held] = np.column_stack([covariance.diagonal() - NOISE, -predicted.max(1)])
    return signs


def some_places(count: int, most: int = MOST_IMAGES) -> list[int]:
    """Of so many training images in the order of their classes, these are evenly spread."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int).tolist()


def familiarity_of(
    blocks: Sequence[np.ndarray], used: Sequence[bool], labels: list[int], units: list[int]
) -> Familiarity:
    """`blocks` are the training images' features, layer by layer. A layer that was itself trained
    on them makes them seem more familiar than any new image, and should not be `used`."""
    columns = np.flatnonzero(np.repeat(used, [block.shape[1] for block in blocks]))
    blocks = [np.nan_to_num(block.astype(np.float64)) for block in compress(blocks, used)]
    lengths = [max(1e-12, (len(blocks) * block.var(0).sum()) ** 0.5) for block in blocks]
    features, folds = np.concatenate(blocks, 1), np.array(fold_numbers(labels, units, FOLDS))
    centre, scale = features.mean(0), 1 / np.repeat(lengths, [block.shape[1] for block in blocks])
    scaled, wanted = (features - centre) * scale, np.c_[labels] == np.unique(labels)
    wanted = wanted - wanted.mean(0)
    values, vectors = np.linalg.eigh(scaled @ scaled.T + NOISE * np.eye(len(scaled)))
    root = vectors / np.sqrt(values)
    signs, explained = _held_out_signs(root @ root.T, wanted, folds), scaled.T @ root
    spreads = signs.std(0).clip(1e-6)
    scores = np.sort((signs / spreads).sum(1))
    # A new image is as likely to take any place among these.
    threshold = scores[min(len(scores), ceil((1 - FLAGGED_SHARE) * (len(scores) + 1))) - 1]
    parts = centre, scale, explained, explained @ root.T @ wanted, spreads, [threshold]
    return Familiarity(columns, *(np.ascontiguousarray(part, np.float32) for part in parts))
