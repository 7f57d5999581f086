"""Low-rank adapters (Hu et al., 2022): a frozen weight W is used as W + BA, and A and B learn."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import linear

from headstart.errors import InputError
from headstart.models.network import Network


class Adapter(nn.Module):
    """It lives in the network's `added`, so the backbone keeps its parameters and their names."""

    def __init__(self, name: str, weight: Tensor, rank: int, random: torch.Generator) -> None:
        super().__init__()
        outputs, inputs = weight.shape[:2]
        down = (2 * torch.rand(rank, inputs, generator=random) - 1) * inputs**-0.5
        self.layer = name
        self.down, self.up = nn.Parameter(down), nn.Parameter(torch.zeros(outputs, rank))

    def added_to(self, weight: Tensor) -> Tensor:
        return weight + (self.up @ self.down).view_as(weight)


class _Adapted:
    """This is mixed into a layer's class. Some networks read a layer's weight and never call it."""

    adapter: Adapter
    bias: Tensor | None
    _parameters: dict[str, Any]

    @property
    def weight(self) -> Tensor:
        return self.adapter.added_to(self._parameters["weight"])


class _Linear(_Adapted, nn.Linear):  # type: ignore[misc, override]
    def forward(self, input: Tensor) -> Tensor:
        """It never forms W + BA, whose gradient would cost as much as that of W."""
        rows = input.reshape(-1, self.in_features)
        output = linear(rows, self._parameters["weight"], self.bias)
        output.addmm_(linear(rows, self.adapter.down), self.adapter.up.T.to(output.dtype))
        return output.view(*input.shape[:-1], -1)


class _Convolution(_Adapted, nn.Conv2d):  # type: ignore[override]
    pass


def adaptable(network: Network) -> dict[str, Any]:
    """Returns the linear layers of its blocks. The smallest ConvNeXts have 1 × 1 convolutions."""
    layers = {
        name: layer
        for name, layer in network.backbone.named_modules()
        if not name.startswith(("head", "fc", "classifier", "pre_logits"))
        and (
            type(layer) is nn.Linear
            or (type(layer) is nn.Conv2d and ".mlp." in name and layer.kernel_size == (1, 1))
        )
    }
    if not layers or not hasattr(network.backbone, "feature_info"):
        raise InputError(
            f"adapter_rank needs a transformer or a ConvNeXt, and {network.card.model} has no "
            "linear layers in its blocks."
        )
    return layers


def attach_adapters(network: Network, rank: int, seed: int) -> None:
    """Freezes the backbone, and gives an adapter to each of its layers that was to learn."""
    random, adapters = torch.Generator().manual_seed(seed), nn.ModuleList()
    for name, layer in adaptable(network).items():
        if layer.weight.requires_grad:
            adapters.append(adapter := Adapter(name, layer.weight, rank, random))
            vars(layer)["adapter"] = adapter
            layer.__class__ = _Linear if isinstance(layer, nn.Linear) else _Convolution
    network.backbone.requires_grad_(False)
    network.added["adapters"] = adapters.to(network.mean.device)


def _adapters(network: Network) -> dict[str, Adapter]:
    return {each.layer: each for each in network.added.modules() if isinstance(each, Adapter)}


def backbone_weights(network: Network) -> list[Tensor]:
    """Returns the backbone's parameters as they act, which is with their adapters."""
    adapters = {f"{layer}.weight": adapter for layer, adapter in _adapters(network).items()}
    return [
        adapters[name].added_to(weight) if name in adapters else weight
        for name, weight in network.backbone.named_parameters()
    ]


@torch.no_grad()
def merge_adapters(network: Network) -> None:
    """Leaves a plain network that computes the same."""
    for name in _adapters(network):
        layer = network.backbone.get_submodule(name)
        merged = layer.weight
        layer.__class__ = nn.Linear if isinstance(layer, nn.Linear) else nn.Conv2d
        layer.weight.copy_(merged)
        del vars(layer)["adapter"]
    if "adapters" in network.added:
        del network.added["adapters"]
