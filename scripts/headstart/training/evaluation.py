"""Scoring a network on the centres of a set of images."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from headstart.data.batches import ImageSet
from headstart.jobs.records import FoldScore
from headstart.models.network import Network

NO_PREDICTION = -1
WORST_LOSS = 1e6


@dataclass(frozen=True)
class Evaluation:
    logits: Tensor
    labels: Tensor

    @property
    def predicted(self) -> Tensor:
        """An output that is not finite predicts nothing, and so counts as wrong."""
        return self.logits.argmax(1).where(self.logits.isfinite().all(1), NO_PREDICTION)

    @property
    def confidence(self) -> Tensor:
        return self.logits.softmax(1).amax(1).nan_to_num(0.0)

    @property
    def correct(self) -> int:
        return int((self.predicted == self.labels).sum())

    @property
    def accuracy(self) -> float:
        return 100 * self.correct / len(self.labels)

    @property
    def balanced_accuracy(self) -> float:
        """The mean over the classes that are scored."""
        counts = self.labels.bincount()
        right = self.labels.bincount((self.predicted == self.labels).double())
        return 100 * float((right / counts)[counts > 0].mean())

    @property
    def loss(self) -> float:
        return float(cross_entropy(self.logits, self.labels).nan_to_num(WORST_LOSS, WORST_LOSS))

    def score(self, alpha: float = 0.0, tuning: str = "") -> FoldScore:
        images, correct, loss = len(self.labels), self.correct, self.loss
        return FoldScore(alpha=alpha, tuning=tuning, images=images, correct=correct, loss=loss)


@torch.no_grad()
def pooled_features(network: Network, images: ImageSet) -> Tensor:
    network.eval()
    batches = images.centred_for(network.card.image_size)
    return torch.cat([network(batch.images).pooled for batch in batches])


@torch.no_grad()
def evaluate(network: Network, images: ImageSet) -> Evaluation:
    return Evaluation(network.head(pooled_features(network, images)).cpu(), images.labels)
