"""Plain fine-tuning."""

from torch import Tensor

from headstart.methods.base import Method
from headstart.training.loop import Step


class NoPenalty(Method):
    name = "none"
    title = "No reg."
    version = 1

    def penalty(self, step: Step, alpha: float) -> Tensor:
        return step.activations.logits.new_zeros(())
