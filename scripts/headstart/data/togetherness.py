"""These tests say whether some features of images show their classes, without fitting anything."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

CLEAR = 3.0  # standard errors
KEPT_SHARE = 0.8  # of what the unchanged pictures show of the classes
FEW_CLASSES = 8


def likeness_of(features: np.ndarray) -> np.ndarray:
    """Between each two different images, after evening out the strongest directions."""
    scaled = features / (np.sqrt(np.square(features).mean(0)) + 1e-4)
    rows, strengths, _ = np.linalg.svd(scaled, full_matrices=False)
    rows *= strengths / np.sqrt(strengths**2 + np.square(strengths).sum() / 10 + 1e-9)
    rows /= np.linalg.norm(rows, axis=1, keepdims=True) + 1e-9
    likeness = rows @ rows.T
    np.fill_diagonal(likeness, 0)
    return likeness


def togetherness(features: np.ndarray, classes: Sequence[np.ndarray]) -> np.ndarray:
    """For each class, how much more alike its images are than any two, in standard errors."""
    likeness = likeness_of(features - features.mean(0))
    usual = likeness.sum() / (len(likeness) * (len(likeness) - 1))
    pairs = np.array([len(rows) * (len(rows) - 1) for rows in classes])
    sums = np.array([likeness[np.ix_(rows, rows)].sum() for rows in classes]) - usual * pairs
    return sums / (np.sqrt(2 * pairs) * likeness.std() + 1e-9)


def _overall(scores: np.ndarray) -> float:
    return float(scores.sum() / np.sqrt(len(scores)))


def are_told_apart(features: np.ndarray, classes: Sequence[np.ndarray]) -> bool:
    """Of few classes, each two must be. Among many, some two always look alike."""

    def differ(some: Sequence[np.ndarray], by: float) -> bool:
        places = np.split(np.arange(sum(map(len, some))), np.cumsum([*map(len, some)])[:-1])
        return _overall(togetherness(features[np.concatenate(some)], places)) > by

    pairs = combinations(classes, 2) if len(classes) <= FEW_CLASSES else ()
    return differ(classes, CLEAR) and all(differ(pair, CLEAR / 2) for pair in pairs)


def keeps_the_classes(after: np.ndarray, before: np.ndarray) -> bool:
    """Takes the classes' togetherness with a change to the pictures, and without it."""
    loses_a_class = (before > CLEAR + 1.5 * after.clip(0)).any()
    return _overall(after) > max(CLEAR, KEPT_SHARE * _overall(before)) and not loses_a_class
