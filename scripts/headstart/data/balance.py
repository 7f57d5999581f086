"""Making unequal classes count equally, and noticing a class that is lost."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

NEARLY_EQUAL = 1.2  # times as many images in the largest class as in the smallest


def class_weights(
    labels: Sequence[int] | np.ndarray, classes: int = 0
) -> NDArray[np.float64] | None:
    """By label, such that the images' mean weight is 1. None if the classes are about equal."""
    counts = np.bincount(labels, minlength=classes)
    present = counts[counts > 0]
    if present.max() < NEARLY_EQUAL * present.min():
        return None
    return np.where(counts > 0, present.mean() / counts.clip(1), 1.0)


def never_found(labels: Sequence[int], predicted: Sequence[int]) -> list[int]:
    """The classes of which no image is right."""
    found = {label for label, given in zip(labels, predicted, strict=True) if label == given}
    return sorted(set(labels) - found)
