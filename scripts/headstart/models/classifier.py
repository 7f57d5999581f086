"""A finished model: one or more networks, and a linear head on all their features."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Self

import torch
from torch import Tensor, nn

from headstart.models.checkpoints import load_tensors, save_tensors
from headstart.models.network import Network, without_initialising
from headstart.study.card import (
    LAST_MAP,
    MODEL_FILE,
    POOLED,
    TURNED,
    WEIGHTS_FILE,
    MemberCard,
    ModelCard,
    View,
)

_KEPT = re.compile(r"weight|bias|members\.\d+\.network\.backbone\.")


def taps_of(network: Network, images: Tensor) -> list[str]:
    """Earlier layers know more of strokes and textures than the last, which matters for images
    that are unlike the source's."""
    layers = [stage["module"] for stage in getattr(network.backbone, "feature_info", [])]
    earlier = (
        sorted({layers[len(layers) * quarters // 4 - 1] for quarters in (2, 3)}) if layers else []
    )
    # A transformer's pooled features are its class token, which its patches add to.
    patches = [LAST_MAP] if getattr(network.backbone, "global_pool", None) == "token" else []
    try:
        network.tapped(images[:1], earlier)
    except AttributeError:  # the stages that timm names for it give no feature maps
        earlier = []
    return [POOLED, *patches, *earlier]


class Member(nn.Module):
    def __init__(
        self, network: Network, taps: Sequence[str] = (POOLED,), views: Sequence[View] = ()
    ) -> None:
        super().__init__()
        self.network, self.taps, self.views = network, list(taps), list(views)

    @property
    def card(self) -> MemberCard:
        return MemberCard(source=self.network.card, taps=self.taps, views=self.views)

    @property
    def size(self) -> int:
        return sum(parameter.numel() for parameter in self.network.backbone.parameters())

    def tapped(self, images: Tensor) -> list[Tensor]:
        others = [
            (images.transpose(2, 3).flip(2) if view == TURNED else images.flip(3))
            for view in self.views
        ]
        if not others:
            return self.network.tapped(images, self.taps)
        seen = self.network.tapped(torch.cat([images, *others]), self.taps)
        return [tap.reshape(1 + len(others), -1, tap.shape[1]).mean(0) for tap in seen]

    def forward(self, images: Tensor) -> Tensor:
        return torch.cat(self.tapped(images), 1)


class Classifier(nn.Module):
    """From uint8 crops to calibrated logits."""

    def __init__(self, members: Sequence[Member], weight: Tensor, bias: Tensor) -> None:
        super().__init__()
        self.members = nn.ModuleList(members)
        self.weight, self.bias = (
            nn.Parameter(tensor.detach().clone()) for tensor in (weight, bias)
        )
        self.requires_grad_(False).eval()

    def forward(self, images: Tensor) -> Tensor:
        return self.from_features(self.features(images))

    def features(self, images: Tensor) -> Tensor:
        return torch.cat([member(images) for member in self.members], 1)

    def from_features(self, features: Tensor) -> Tensor:
        return features @ self.weight.T + self.bias

    @property
    def parts(self) -> list[Member]:
        return [member for member in self.members if isinstance(member, Member)]

    @property
    def networks(self) -> list[Network]:
        return [member.network for member in self.parts]

    def holds(self, other: "Classifier") -> bool:
        return set(other.networks) <= set(self.networks)

    @property
    def size(self) -> int:
        """Its number of parameters."""
        return sum(member.size for member in self.parts) + self.weight.numel() + len(self.bias)

    @property
    def largest_size(self) -> int:
        return max(network.card.image_size for network in self.networks)

    def place(self, device: torch.device, precision: torch.dtype) -> Self:
        for network in self.networks:
            network.place(device, precision)
        return self.to(device)

    def _own_tensors(self) -> dict[str, Tensor]:
        """Without the networks' heads, and what a method added to them for training."""
        state = self.state_dict()
        return {n: t for n, t in state.items() if _KEPT.match(n)}

    def save(self, folder: Path, card: ModelCard) -> None:
        save_tensors(folder / WEIGHTS_FILE, self._own_tensors())
        card.write(folder / MODEL_FILE)

    @classmethod
    def load(cls, folder: Path, card: ModelCard) -> Self:
        state = load_tensors(folder / WEIGHTS_FILE)
        with without_initialising():
            members = [Member(Network(m.source, 1), m.taps, m.views) for m in card.members]
        loaded = cls(members, state["weight"], state["bias"])
        heads = {n: t for n, t in loaded.state_dict().items() if ".network.head." in n}
        loaded.load_state_dict(state | heads)
        return loaded
