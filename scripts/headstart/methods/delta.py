"""DELTA (Li et al., 2019): feature maps stay near the source's, most where a filter matters."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from headstart.errors import InputError
from headstart.methods.base import Method, Task, head_penalty
from headstart.methods.filter_importance import filter_importance
from headstart.models.graph import traced
from headstart.models.network import Network
from headstart.training.loop import Step

TEMPERATURE = 5


def attention(importance: Tensor) -> Tensor:
    standardised = (importance - importance.mean()) / importance.std().clamp(min=1e-12)
    return (standardised / TEMPERATURE).softmax(0)


class DELTA(Method):
    name = "delta"
    title = "DELTA"
    version = 5
    guards_against = ("forgetting",)
    alphas = (0.001, 0.01, 0.1)
    options = {"beta": 0.01, "attention_images": 320, "exact": 0.0}

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        images, exact = int(task.options["attention_images"]), bool(task.options["exact"])
        importances = filter_importance(task, self.layers, images, exact)
        self.attention = [attention(importance) for importance in importances]

    @classmethod
    def layers_of(cls, network: Network) -> Sequence[str]:
        """Each stage's last convolution."""
        layers = []
        for stage in network.stages:
            modules = network.backbone.get_submodule(stage).named_modules(prefix=stage)
            layers += [name for name, module in modules if isinstance(module, nn.Conv2d)][-1:]
        if not layers:
            raise InputError("its stages have no convolutions")
        traced(network)
        return layers

    def penalty(self, step: Step, alpha: float) -> Tensor:
        references = self.remembered(step, lambda x: self.task.source(x, self.layers).layers)
        distances = [
            (len(weights) * weights * (own - source).square().mean((2, 3))).sum()
            for own, source, weights in zip(
                step.activations.layers, references, self.attention, strict=True
            )
        ]
        head = head_penalty(step, alpha, self.task.options["beta"])
        return alpha / 2 * torch.stack(distances).sum() + head
