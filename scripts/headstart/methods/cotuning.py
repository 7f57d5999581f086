"""Co-Tuning (You et al., 2020): the source's head trains on, towards each class's usual output."""

import copy
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, one_hot

from headstart.methods.base import Method, Task
from headstart.models.network import Network
from headstart.training.loop import Step


class CoTuning(Method):
    name = "cotuning"
    title = "Co-Tuning"
    version = 1
    guards_against = ("forgetting",)
    alphas = (0.7, 2.3, 7)
    options = {"backbone_share": 0.1}

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        source, batches = task.source, task.images.centred_for(task.source.card.image_size)
        outputs = torch.cat([source.source_logits(source(b.images)) for b in batches]).softmax(1)
        members = one_hot(task.images.labels, task.classes).T.to(outputs)
        self.usual_outputs = members @ outputs / members.sum(1, keepdim=True).clamp(min=1)

    @classmethod
    def layers_of(cls, network: Network) -> Sequence[str]:
        network.require_classifier()
        return ()

    def student(self, alpha: float) -> Network:
        student = super().student(alpha)
        # Not in `added`, so that it learns at the backbone's rate.
        student.source_head = copy.deepcopy(self.task.source.head).requires_grad_(True)
        return student

    def penalty(self, step: Step, alpha: float) -> Tensor:
        student = step.student
        if student.card.backbone_classes:
            logits = student.source_logits(step.activations)
        else:
            logits = student.get_submodule("source_head")(step.activations.pooled)
        return alpha * cross_entropy(logits, self.usual_outputs[step.batch.labels])
