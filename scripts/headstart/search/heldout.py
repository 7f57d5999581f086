"""A search judges each candidate by its calibrated outputs on these held-out folds."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import torch
from torch import Tensor

from headstart.data.batches import weights_of
from headstart.data.shuffling import fold_numbers, shuffled
from headstart.data.splitting import Split
from headstart.export.calibration import Calibration, calibrated
from headstart.jobs.fits import Fold
from headstart.training.evaluation import Evaluation

MOST_FOLDS = 5
ENOUGH_HELD_OUT = 1500
LEAST_EACH_CLASS = 5


@dataclass(frozen=True)
class Folds:
    places: Tensor  # among the split's training images
    labels: Tensor
    numbers: Tensor  # the fold of each
    count: int  # of folds
    classes: int
    class_weights: Tensor | None = None
    enough: int = ENOUGH_HELD_OUT

    @classmethod
    def of(
        cls,
        split: Split,
        most_images: int | None = None,
        least_each: int | None = None,
        *,
        balance: bool = True,
    ) -> Self:
        """A sample takes the first images of each class and, if need be, only some classes.
        With `least_each` it has every class, and so many images of each that has them."""
        count, labels = len(split.classes), torch.tensor(split.train.labels)
        places = torch.arange(len(labels))
        if most_images is not None and most_images < len(labels):
            rank = places - torch.searchsorted(labels, labels)
            each = max(
                least_each or LEAST_EACH_CLASS, int(rank.bincount().cumsum(0).le(most_images).sum())
            )
            most_classes = max(LEAST_EACH_CLASS, most_images // LEAST_EACH_CLASS)
            classes = shuffled(count, "sample")[: count if least_each else most_classes]
            places = places[(rank < each) & torch.isin(labels, torch.tensor(classes))]
        folds = min(MOST_FOLDS, max(2, split.scarcest()[1]))
        numbers = torch.tensor(fold_numbers(split.train.labels, split.units, folds))
        weights = weights_of(labels[places], count) if balance else None
        return cls(places, labels[places], numbers[places], folds, count, weights)

    def judged_by(self, held: Tensor, taken: Tensor) -> "Folds":
        """Of the images in the mask `taken`, those in `held` become the one fold to judge by."""
        labels = self.labels[taken]
        weights = None if self.class_weights is None else weights_of(labels, self.classes)
        return Folds(self.places[taken], labels, (~held[taken]).long(), 2, self.classes, weights, 1)

    @cached_property
    def judged(self) -> list[Fold]:
        """These are the first folds, which hold enough images to judge by."""
        numbers, sizes = self.numbers.unique(return_counts=True)
        before = sizes.cumsum(0) - sizes
        return [Fold(number, self.count) for number in numbers[before < self.enough].tolist()]

    @property
    def held_out(self) -> list[Tensor]:
        return [self.numbers == fold.number for fold in self.judged]

    def rows_in(self, split: Split) -> list[int]:
        """Returns the pack's rows of the held-out images, fold after fold."""
        places = torch.cat([self.places[held] for held in self.held_out])
        return [split.train.rows[place] for place in places.tolist()]

    def cross_validate(self, logits_for: Callable[[Tensor], Tensor]) -> "HeldOut":
        """`logits_for` is given a mask of the held-out images, and learns from the others."""
        return HeldOut.of([*map(logits_for, self.held_out)], self)


@dataclass(frozen=True)
class HeldOut:
    """These are a candidate's outputs for the held-out images, fold after fold."""

    logits: Tensor  # calibrated
    labels: Tensor
    class_weights: Tensor | None
    calibration: Calibration

    @classmethod
    def of(cls, logits: list[Tensor], folds: Folds) -> Self:
        joined = torch.cat(logits).float().nan_to_num(0.0, 0.0, 0.0)
        labels = torch.cat([folds.labels[held] for held in folds.held_out[: len(logits)]])
        calibration = calibrated(joined, labels, folds.class_weights)
        return cls(calibration.of(joined), labels, folds.class_weights, calibration)

    @property
    def cv_loss(self) -> float:
        return self.calibration.loss

    @property
    def evaluation(self) -> Evaluation:
        return Evaluation(self.logits, self.labels, self.class_weights)

    @property
    def cv_accuracy(self) -> float:
        return self.evaluation.weighted_accuracy
