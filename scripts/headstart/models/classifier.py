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
    MODEL_FILE,
    POOLED,
    TURNED,
    WEIGHTS_FILE,
    MemberCard,
    ModelCard,
    View,
)

_KEPT = re.compile(r"weight|bias|members\.\d+\.network\.backbone\.")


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
        seen = [self.network.tapped(each, self.taps) for each in (images, *others)]
        return [torch.stack(tap).mean(0) if others else tap[0] for tap in zip(*seen, strict=True)]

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
        return self.from_features([member(images) for member in self.members])

    def from_features(self, by_member: list[Tensor]) -> Tensor:
        return torch.cat(by_member, 1) @ self.weight.T + self.bias

    @property
    def networks(self) -> list[Network]:
        return [module for module in self.modules() if isinstance(module, Network)]

    def holds(self, other: "Classifier") -> bool:
        return set(other.networks) <= set(self.networks)

    @property
    def size(self) -> int:
        """Its number of parameters."""
        members = (member.size for member in self.members if isinstance(member, Member))
        return sum(members) + self.weight.numel() + len(self.bias)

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
