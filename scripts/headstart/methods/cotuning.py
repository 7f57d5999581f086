"""Co-Tuning (You et al., 2020): the source's head trains on, towards each class's usual output."""

import copy
from collections.abc import Sequence

from torch import Tensor
from torch.nn.functional import cross_entropy, one_hot

from headstart.methods.base import Method, Task, require_classifier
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
        members = one_hot(task.images.labels, task.classes).T.to(task.features)
        outputs = task.source.head(task.features).softmax(1)
        self.usual_outputs = members @ outputs / members.sum(1, keepdim=True).clamp(min=1)

    @classmethod
    def layers_of(cls, network: Network) -> Sequence[str]:
        require_classifier(network)
        return ()

    def student(self, alpha: float) -> Network:
        student = super().student(alpha)
        # Not in `added`, so that it learns at the backbone's rate.
        student.source_head = copy.deepcopy(self.task.source.head).requires_grad_(True)
        return student

    def penalty(self, step: Step, alpha: float) -> Tensor:
        logits = step.student.get_submodule("source_head")(step.activations.pooled)
        return alpha * cross_entropy(logits, self.usual_outputs[step.batch.labels])
