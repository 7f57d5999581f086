"""L2-SP (Li, Grandvalet and Davoine, 2018): ½ α Σ (w − w₀)² over the backbone."""

import torch
from torch import Tensor

from headstart.methods.base import Method, head_penalty, sum_of_squares
from headstart.models.adapters import backbone_weights
from headstart.training.loop import Step


class L2SP(Method):
    name = "l2sp"
    title = "L2-SP"
    version = 1
    guards_against = ("forgetting",)
    alphas = (0.001, 0.01, 0.1)
    options = {"beta": 0.01}

    def penalty(self, step: Step, alpha: float) -> Tensor:
        weights, starts = map(backbone_weights, (step.student, self.task.source))
        drift = sum_of_squares(torch._foreach_sub(weights, starts))
        return alpha / 2 * drift + head_penalty(step, alpha, self.task.options["beta"])
