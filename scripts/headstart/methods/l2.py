"""L2: ½ α Σ w² over every parameter."""

from torch import Tensor

from headstart.methods.base import Method, sum_of_squares
from headstart.training.loop import Step


class L2(Method):
    name = "l2"
    title = "L2"
    version = 1
    alphas = (1e-4, 5e-4, 2.5e-3)

    def penalty(self, step: Step, alpha: float) -> Tensor:
        return alpha / 2 * sum_of_squares(step.student.parameters())
