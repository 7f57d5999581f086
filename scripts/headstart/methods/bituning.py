"""Bi-Tuning (Zhong et al., 2020): two contrastive losses, one for the head and one for a
projector, against a queue of keys for each class from a momentum copy of the student."""

import copy
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from headstart.methods.base import Method
from headstart.models.adapters import backbone_weights
from headstart.models.network import Network
from headstart.training.loop import Step

PROJECTED = 128


def _members(labels: Tensor, classes: int) -> Tensor:
    return labels[:, None] == torch.arange(classes, device=labels.device)


def contrastive(paired: Tensor, queued: Tensor, filled: Tensor, labels: Tensor) -> Tensor:
    """The mean of −log softmax over an image's positives: its `paired` score, and its scores
    (images × classes × keys) for the keys of its class."""
    scores = torch.cat([paired[:, None], queued.masked_fill(~filled, -1e4).flatten(1)], 1)
    of_class = _members(labels, len(filled))[:, :, None] * filled
    positive = torch.cat([torch.ones_like(paired)[:, None], of_class.flatten(1)], 1)
    return -((positive * scores.log_softmax(1)).sum(1) / positive.sum(1)).mean()


class Keys(nn.Module):
    pooled: Tensor
    projected: Tensor
    seen: Tensor

    def __init__(self, student: Network, projector: nn.Module, keys: int) -> None:
        super().__init__()
        self.network, self.projector = copy.deepcopy((student, projector))
        self.requires_grad_(False)
        classes, width = student.head.weight.shape
        self.register_buffer("pooled", torch.zeros(classes, keys, width))
        self.register_buffer("projected", torch.zeros(classes, keys, PROJECTED))
        self.register_buffer("seen", torch.zeros(classes, dtype=torch.long))

    @torch.no_grad()
    def enqueue(self, pooled: Tensor, projected: Tensor, labels: Tensor) -> None:
        members = _members(labels, len(self.seen))
        places = (self.seen[labels] + (members.cumsum(0) * members).sum(1) - 1) % len(
            self.pooled[0]
        )
        self.pooled[labels, places], self.projected[labels, places] = pooled, projected
        self.seen += members.sum(0)


class BiTuning(Method):
    name = "bituning"
    title = "Bi-Tuning"
    version = 1
    alphas = (0.3, 1, 3)
    options = {"keys": 40, "temperature": 0.07, "momentum": 0.999, "backbone_share": 0.1}

    def student(self, alpha: float) -> Network:
        student = super().student(alpha)
        projector = nn.Linear(student.head.in_features, PROJECTED)
        keys = Keys(student, projector, int(self.task.options["keys"]))
        student.added.update({"projector": projector, "queues": keys})
        return student.to(self.task.images.device)

    def penalty(self, step: Step, alpha: float) -> Tensor:
        student, labels, options = step.student, step.batch.labels, self.task.options
        projector = student.added["projector"]
        keys: Any = student.added["queues"]
        with torch.no_grad():
            torch._foreach_lerp_(
                [*keys.network.backbone.parameters(), *keys.projector.parameters()],
                [*backbone_weights(student), *projector.parameters()],
                1 - options["momentum"],
            )
            key = keys.network(step.batch.images).pooled
            key_projected = normalize(keys.projector(key))

        filled = torch.arange(keys.pooled.shape[1], device=labels.device) < keys.seen[:, None]
        pooled = step.activations.pooled
        # Each is an anchor, its own positive, and a queue: a copy, as the queue changes below.
        contrasts = [
            (student.head.weight[labels], normalize(pooled), keys.pooled.clone()),
            (projector(pooled), key_projected, keys.projected.clone()),
        ]
        losses = []
        for direction, positive, queue in contrasts:
            anchor = normalize(direction) / options["temperature"]
            queued = torch.einsum("id,ckd->ick", anchor, queue)
            losses.append(contrastive((anchor * positive).sum(1), queued, filled, labels))
        keys.enqueue(normalize(key), key_projected, labels)
        return alpha * torch.stack(losses).sum()
