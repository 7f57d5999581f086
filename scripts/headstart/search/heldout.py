"""Folds of a search's training images, and a candidate's calibrated outputs on them."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from headstart.data.batches import weights_of
from headstart.data.shuffling import dealt, shuffled
from headstart.data.splitting import Split
from headstart.export.calibration import Calibration, calibrated
from headstart.training.evaluation import Evaluation

MOST_FOLDS = 5
ENOUGH_HELD_OUT = 1500
LEAST_EACH_CLASS = 5


@dataclass(frozen=True)
class Folds:
    places: Tensor  # among the split's training images
    labels: Tensor
    hands: Tensor  # the fold of each
    classes: int
    class_weights: Tensor | None = None
    enough: int = ENOUGH_HELD_OUT

    @classmethod
    def of(cls, split: Split, most_images: int | None = None, *, balance: bool = True) -> Self:
        """A sample takes the first images of each class and, if need be, only some classes."""
        count, labels = len(split.classes), torch.tensor(split.train.labels)
        places = torch.arange(len(labels))
        if most_images is not None and most_images < len(labels):
            rank = places - torch.searchsorted(labels, labels)
            each = max(LEAST_EACH_CLASS, int(rank.bincount().cumsum(0).le(most_images).sum()))
            classes = shuffled(count, "sample")[
                : max(LEAST_EACH_CLASS, most_images // LEAST_EACH_CLASS)
            ]
            places = places[(rank < each) & torch.isin(labels, torch.tensor(classes))]
        hands = dealt(split.train.labels, split.units, min(MOST_FOLDS, max(2, split.scarcest()[1])))
        weights = weights_of(labels[places], count) if balance else None
        return cls(places, labels[places], torch.tensor(hands)[places], count, weights)

    @property
    def held_out(self) -> list[Tensor]:
        """A mask for each fold, until they hold enough images to judge by."""
        masks = [self.hands == hand for hand in self.hands.unique()]
        return [
            m for i, m in enumerate(masks) if sum(int(e.sum()) for e in masks[:i]) < self.enough
        ]


@dataclass(frozen=True)
class HeldOut:
    """Fold after fold."""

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
    def loss(self) -> float:
        return self.calibration.loss

    @property
    def accuracy(self) -> float:
        return Evaluation(self.logits, self.labels, self.class_weights).weighted_accuracy

    def by_fold(self, folds: Folds) -> list[Tensor]:
        sizes = torch.tensor([int(held.sum()) for held in folds.held_out]).cumsum(0)
        return [part for part in self.logits.tensor_split(sizes.tolist()) if len(part)]

    def beats(self, other: "HeldOut") -> bool:
        return self.accuracy > other.accuracy and self.loss < other.loss
