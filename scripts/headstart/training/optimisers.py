"""Fused SGD and AdamW through torch's functional interface.

The classes in `torch.optim` import the compiler when first used, which takes longer than a small
fit. These call the same kernels. A rate is a number, or a tensor on the device.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor
from torch.optim.adam import adam
from torch.optim.sgd import sgd

from headstart.study.recipe import Recipe


def _as_stored(tensors: Iterable[Tensor]) -> list[Tensor]:
    """Channels-last kernels as contiguous views. On a CPU the fused kernels would otherwise make a
    contiguous copy of each gradient. A gradient and its optimiser's state lie like their weight."""
    return [t if t.ndim != 4 or t.is_contiguous() else t.permute(0, 2, 3, 1) for t in tensors]


def _take_gradients(parameters: list[Tensor]) -> list[Tensor]:
    gradients = [torch.zeros_like(p) if p.grad is None else p.grad for p in parameters]
    for parameter in parameters:
        parameter.grad = None
    return _as_stored(gradients)


def _numbered(tensors: list[Tensor]) -> dict[str, Tensor]:
    return {str(number): tensor for number, tensor in enumerate(tensors)}


class Sgd:
    def __init__(self, parameters: Iterable[Tensor], recipe: Recipe, weight_decay: float) -> None:
        self.parameters = list(parameters)
        self.momenta = [torch.zeros_like(p) for p in self.parameters]
        self.recipe = recipe
        self.weight_decay = weight_decay

    def state(self) -> dict[str, Tensor]:
        return _numbered(self.momenta)

    @torch.no_grad()
    def step(self, rate: Any, is_void: Tensor | None = None) -> None:
        sgd(
            _as_stored(self.parameters),
            _take_gradients(self.parameters),
            [*_as_stored(self.momenta)],
            fused=True,
            found_inf=is_void,
            weight_decay=self.weight_decay,
            momentum=self.recipe.momentum,
            lr=rate,
            dampening=0.0,
            nesterov=self.recipe.nesterov,
            maximize=False,
        )


class Adam:
    def __init__(
        self, parameters: Iterable[Tensor], momentum: float = 0.9, weight_decay: float = 0.0
    ) -> None:
        self.momentum, self.weight_decay = momentum, weight_decay
        self.parameters = list(parameters)
        self.means = [torch.zeros_like(p) for p in self.parameters]
        self.squares = [torch.zeros_like(p) for p in self.parameters]
        self.steps = [torch.zeros((), device=p.device) for p in self.parameters]

    def state(self) -> dict[str, Tensor]:
        return _numbered([*self.means, *self.squares, *self.steps])

    @torch.no_grad()
    def step(self, rate: Any, is_void: Tensor | None = None) -> None:
        adam(
            _as_stored(self.parameters),
            _take_gradients(self.parameters),
            _as_stored(self.means),
            _as_stored(self.squares),
            [],
            self.steps,
            fused=True,
            found_inf=is_void,
            amsgrad=False,
            beta1=self.momentum,
            beta2=0.999,
            lr=rate,
            weight_decay=self.weight_decay,
            decoupled_weight_decay=True,
            eps=1e-8,
            maximize=False,
        )
