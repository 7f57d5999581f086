"""A backbone and a linear head, which takes uint8 images and shows what it computed on the way."""

import copy
from collections.abc import Sequence
from math import isqrt
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate
from torch.overrides import TorchFunctionMode

from headstart.errors import InputError
from headstart.models.architectures import backbone, self_contained
from headstart.study.card import LAST_MAP, POOLED, Card

STAGES = 4


class Activations(NamedTuple):
    """All in float32, with maps as images × channels × height × width."""

    logits: Tensor
    pooled: Tensor
    last_map: Tensor
    layers: list[Tensor]  # the outputs of the layers that were asked for
    unpooled: Any = None  # as the backbone gave it, for a classifier that stayed in it


def width_of(model: Any) -> int:
    return getattr(model, "head_hidden_size", None) or model.num_features


class _Depthwise(nn.Conv2d):
    """On a CPU these learn several times faster in float32 than in bfloat16."""

    def forward(self, input: Tensor) -> Tensor:
        if not (input.is_cpu and self.weight.requires_grad and torch.is_grad_enabled()):
            return super().forward(input)
        with torch.autocast("cpu", enabled=False):
            return super().forward(input.float()).to(input.dtype)


class Network(nn.Module):
    mean: Tensor
    std: Tensor

    def __init__(self, card: Card, classes: int) -> None:
        super().__init__()
        self.card = self_contained(card)
        self.precision = torch.float32
        self.backbone: Any = backbone(self.card)
        self.head = nn.Linear(width_of(self.backbone), classes)
        self.added = nn.ModuleDict()  # by a method, for training only
        for name, values in (("mean", card.mean), ("std", card.std)):
            self.register_buffer(name, 255 * torch.tensor(values).view(3, 1, 1), persistent=False)

    def place(self, device: torch.device, precision: torch.dtype) -> Self:
        self.precision = precision
        for module in self.backbone.modules():
            if type(module) is nn.Conv2d and module.groups == module.in_channels > 1:
                module.__class__ = _Depthwise
        return self.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def frozen(self) -> Self:
        return self.requires_grad_(False).eval()

    def freeze(self, stages: int) -> None:
        """Stops the learning of everything that the output of this many stages depends on."""
        if not stages:
            return
        parameters, size = [*self.backbone.requires_grad_(True).parameters()], self.card.image_size
        blank = torch.zeros(1, 3, size, size, device=self.mean.device)
        [output] = self.eval()(blank, [self.stages[stages - 1]]).layers
        gradients = torch.autograd.grad(output.sum(), parameters, allow_unused=True)
        for parameter, gradient in zip(parameters, gradients, strict=True):
            parameter.requires_grad_(gradient is None)

    def train(self, mode: bool = True) -> Self:
        """A frozen BatchNorm keeps its statistics too."""
        super().train(mode)
        for norm in self.batch_norms() if mode else []:
            norm.train(norm.weight is None or norm.weight.requires_grad)
        return self

    def with_new_head(self, classes: int, seed: int) -> Self:
        """A trainable copy. Its head starts alike on every device and for every method."""
        student = copy.deepcopy(self)
        student.head = seeded_linear(self.head.in_features, classes, seed).to(self.mean.device)
        return student.requires_grad_(True)

    @property
    def stages(self) -> list[str]:
        """The backbone's last four stages, as timm names them."""
        return [stage["module"] for stage in getattr(self.backbone, "feature_info", [])][-STAGES:]

    def batch_norms(self) -> list[nn.BatchNorm1d | nn.BatchNorm2d]:
        return [
            m for m in self.backbone.modules() if isinstance(m, nn.BatchNorm1d | nn.BatchNorm2d)
        ]

    def autocast(self) -> torch.autocast:
        enabled = self.precision != torch.float32
        kind = self.precision if enabled else torch.bfloat16
        return torch.autocast("cuda" if self.mean.is_cuda else "cpu", kind, enabled)

    def standardised(self, images: Tensor) -> Tensor:
        scaled, size = (images - self.mean).div_(self.std), self.card.image_size
        if scaled.shape[-1] == size:
            return scaled
        # The members of one model may want different sizes of one crop.
        return interpolate(scaled, size, mode="bicubic" if scaled.shape[-1] < size else "bilinear")

    def forward(self, images: Tensor, layers: Sequence[str] = ()) -> Activations:
        outputs: list[Tensor] = []

        def keep(_: nn.Module, __: object, output: Tensor) -> None:
            # A copy, because the next layer may work in place.
            outputs.append(self._as_map(output.to(torch.float32, copy=True)))

        hooks = [self.backbone.get_submodule(name).register_forward_hook(keep) for name in layers]
        try:
            with self.autocast():
                features = self.backbone.forward_features(self.standardised(images))
                pooled = self.backbone.forward_head(features, pre_logits=True)
        finally:
            for hook in hooks:
                hook.remove()
        pooled = pooled.float()
        return Activations(self.head(pooled), pooled, self._last_map(features), outputs, features)

    def require_classifier(self) -> None:
        if (self.card.backbone_classes or self.head.out_features) < 2:
            raise InputError("it needs the source's own classifier, and these weights have none")

    def source_logits(self, activations: Activations) -> Tensor:
        """What the source's classifier makes of these activations, which may be a student's."""
        if not self.card.backbone_classes:
            return self.head(activations.pooled)
        with self.autocast():
            return self.backbone.forward_head(activations.unpooled).float()

    def tapped(self, images: Tensor, taps: Sequence[str]) -> list[Tensor]:
        """For each tap, a vector for each image: the pooled features, or the mean of a map."""
        layers = [tap for tap in taps if tap not in (POOLED, LAST_MAP)]
        seen = self(images, layers)
        maps = {LAST_MAP: seen.last_map, **dict(zip(layers, seen.layers, strict=True))}
        return [seen.pooled if tap == POOLED else maps[tap].mean((2, 3)) for tap in taps]

    def _last_map(self, features: Tensor | list[Tensor]) -> Tensor:
        if isinstance(features, list):  # of tokens, for each branch or stage
            is_channels_first = type(self.backbone).__name__.startswith("EfficientViM")
            features = features[-1].mT if is_channels_first else features[-1]
        return self._as_map(features.float())

    def _as_map(self, output: Tensor) -> Tensor:
        if output.ndim == 3:  # tokens, of which the last are the square's patches
            patches = output.shape[1] - getattr(self.backbone, "num_prefix_tokens", 0)
            # Some models add their class token only after their last stage.
            side = isqrt(patches if isqrt(patches) ** 2 == patches else output.shape[1])
            return output[:, -(side**2) :].unflatten(1, (side, side)).permute(0, 3, 1, 2)
        if getattr(self.backbone, "output_fmt", None) == "NHWC":
            return output.permute(0, 3, 1, 2)
        return output


class without_initialising(TorchFunctionMode):
    """For a network whose weights are about to be loaded: drawing them takes seconds."""

    DRAWS = frozenset({"uniform_", "normal_", "kaiming_uniform_", "trunc_normal_", "erfinv_"})

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if getattr(func, "__name__", "") in self.DRAWS:
            tensor = args[0] if args else kwargs["tensor"]
            # Not left as it is: torch's trunc_normal_ draws again until every value is in range.
            tensor.detach().fill_(args[1] if func.__name__ == "normal_" and args[1:] else 0)
            return tensor
        return func(*args, **(kwargs or {}))


def seeded_linear(inputs: int, outputs: int, seed: int) -> nn.Linear:
    layer = nn.Linear(inputs, outputs)
    bound = inputs**-0.5
    nn.init.uniform_(layer.weight, -bound, bound, torch.Generator().manual_seed(seed))
    nn.init.zeros_(layer.bias)
    return layer
