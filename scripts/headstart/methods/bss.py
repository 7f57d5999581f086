"""Batch Spectral Shrinkage (Chen et al., 2019): α Σ σ² over the k smallest singular values σ of
the batch's pooled features."""

import torch
from torch import Tensor

from headstart.methods.base import Method
from headstart.training.loop import Step

SQUARINGS = 40


@torch.no_grad()
def weakest_directions(features: Tensor, count: int) -> Tensor:
    """As rows, the left singular vectors that have the smallest singular values.

    torch's SVD and eigensolvers make the CPU wait for a GPU at every step. Squaring
    (trace − Gram matrix) again and again leaves only the wanted direction, and does not wait.
    """
    gram = features.double() @ features.double().T
    gram = gram / gram.trace().clamp(min=1e-300)
    remaining = 2 * torch.eye(len(gram), dtype=gram.dtype, device=gram.device) - gram
    directions = []
    for _ in range(min(count, len(gram))):
        power = remaining
        for _ in range(SQUARINGS):
            power = power @ power
            power /= power.trace()
        row = power.index_select(0, power.diagonal().argmax(0, keepdim=True))
        direction = row / row.norm()
        remaining = remaining - direction.T @ (direction @ remaining)
        directions.append(direction)
    return torch.cat(directions).float()


class BSS(Method):
    name = "bss"
    title = "BSS"
    version = 1
    guards_against = ("negative transfer",)
    alphas = (1e-4, 1e-3, 1e-2)
    options = {"k": 1}

    def penalty(self, step: Step, alpha: float) -> Tensor:
        features = step.activations.pooled
        if len(features) > features.shape[1]:
            features = features.T  # has the same singular values, and no surplus zeros
        # For a left singular vector u, ‖uᵀF‖² is σ², and has the gradient of σ².
        directions = weakest_directions(features, int(self.task.options["k"]))
        return alpha * (directions @ features).square().sum()
