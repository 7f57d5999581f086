"""TRED's disentangler: two branches that share no weights. The paper leaves their form open."""

import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d, gelu

HIDDEN = 64


class Bottleneck(nn.Module):
    """Two 1×1 convolutions that start by giving zero, so that a branch starts as half the map.

    Adam at the paper's rate of 0.01 kills plain layers on so many positive inputs within a few
    steps. So the input is standardised, and the weights are stored at unit size.
    """

    def __init__(self, channels: int, outputs: int) -> None:
        super().__init__()
        self.standardise = nn.BatchNorm2d(channels, eps=0.1, affine=False)
        self.first = nn.Parameter(torch.randn(HIDDEN, channels, 1, 1))
        self.second = nn.Parameter(torch.zeros(outputs, HIDDEN, 1, 1))

    def forward(self, scaled: Tensor) -> Tensor:
        hidden = conv2d(self.standardise(scaled), self.first / scaled.shape[1] ** 0.5)
        return conv2d(gelu(hidden), self.second / HIDDEN**0.5)


class Gate(nn.Module):
    """The map times a learned share, for each value or for each position."""

    def __init__(self, channels: int, *, spatial: bool) -> None:
        super().__init__()
        self.logits = Bottleneck(channels, 1 if spatial else channels)

    def forward(self, scaled: Tensor) -> Tensor:
        return scaled * torch.sigmoid(self.logits(scaled))


class Gain(Gate):
    """The map times a factor without bounds. So one part can amplify what the other cancels."""

    def forward(self, scaled: Tensor) -> Tensor:
        return scaled * (0.5 + self.logits(scaled))


class Residual(nn.Module):
    """Half the map plus a learned correction of low rank."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.correction = Bottleneck(channels, channels)

    def forward(self, scaled: Tensor) -> Tensor:
        return scaled / 2 + self.correction(scaled)


def _branch(design: str, channels: int) -> nn.Module:
    if design == "free":
        return nn.Sequential(nn.Conv2d(channels, channels, 1), nn.BatchNorm2d(channels), nn.ReLU())
    if design == "residual":
        return Residual(channels)
    kind = Gain if design.endswith("gain") else Gate
    return kind(channels, spatial=design.startswith("spatial"))


class Disentangler(nn.Module):
    scale: Tensor  # the root mean square of the source's maps, so one rate serves all backbones

    def __init__(self, design: str, channels: int, scale: float = 1.0) -> None:
        super().__init__()
        self.channels = channels
        self.register_buffer("scale", torch.tensor(scale))
        self.positive = _branch(design, channels)
        self.negative = _branch(design, channels)

    def forward(self, original: Tensor) -> tuple[Tensor, Tensor]:
        scaled = original / self.scale
        return self.positive(scaled) * self.scale, self.negative(scaled) * self.scale
