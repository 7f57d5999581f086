"""StochNorm (Kou et al., 2020): with probability α, a BatchNorm channel uses its running
statistics in place of the batch's."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import batch_norm

from headstart.errors import InputError
from headstart.methods.base import Method
from headstart.models.network import Network


def _make_stochastic(norm: Any, probability: float) -> None:
    with_batch_statistics = norm.forward
    activation = getattr(norm, "act", lambda x: x)  # timm puts it inside some BatchNorms

    def forward(x: Tensor) -> Tensor:
        if not norm.training:
            return with_batch_statistics(x)
        # Copies, since the other branch updates them before the backward pass.
        running = norm.running_mean.clone(), norm.running_var.clone()
        steady = activation(batch_norm(x, *running, norm.weight, norm.bias, eps=norm.eps))
        chosen = torch.rand(x.shape[1], *[1] * (x.ndim - 2), device=x.device) < probability
        return torch.where(chosen, steady, with_batch_statistics(x))

    norm.forward = forward


class StochNorm(Method):
    name = "stochnorm"
    title = "StochNorm"
    version = 1
    guards_against = ("forgetting",)
    alphas = (0.25, 0.5, 0.75)

    @classmethod
    def layers_of(cls, network: Network) -> Sequence[str]:
        if not network.batch_norms():
            raise InputError("it has no BatchNorm")
        return ()

    def student(self, alpha: float) -> Network:
        student = super().student(alpha)
        for norm in student.batch_norms() if alpha else []:
            _make_stochastic(norm, alpha)
        return student
