"""Scoring a network on the centres of a set of images."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from headstart.data.batches import ImageSet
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
    def loss(self) -> float:
        return float(cross_entropy(self.logits, self.labels).nan_to_num(WORST_LOSS, WORST_LOSS))


@torch.no_grad()
def evaluate(network: Network, images: ImageSet) -> Evaluation:
    network.eval()
    logits = torch.cat([network(batch.images).logits for batch in images.centred()])
    return Evaluation(logits.cpu(), images.labels)
