"""L2-SP (Li, Grandvalet and Davoine, 2018): ½ α Σ (w − w₀)² over the backbone."""

from torch import Tensor

from headstart.methods.base import Method, head_penalty, sum_of_squares
from headstart.training.loop import Step


class L2SP(Method):
    name = "l2sp"
    title = "L2-SP"
    version = 1
    guards_against = ("forgetting",)
    alphas = (0.001, 0.01, 0.1)
    options = {"beta": 0.01}

    def penalty(self, step: Step, alpha: float) -> Tensor:
        pairs = zip(
            step.student.backbone.parameters(), self.task.source.backbone.parameters(), strict=True
        )
        drift = sum_of_squares(weight - start for weight, start in pairs)
        return alpha / 2 * drift + head_penalty(step, alpha, self.task.options["beta"])
