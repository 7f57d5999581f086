"""Wide residual networks (Zagoruyko and Komodakis, 2016), with pre-activation and no dropout."""

from torch import Tensor, nn

from headstart.models.small import SmallImageNet, convolution


class Block(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        reshapes = inputs != outputs or stride != 1
        self.shortcut = convolution(inputs, outputs, size=1, stride=stride) if reshapes else None
        self.bn1 = nn.BatchNorm2d(inputs)
        self.conv1 = convolution(inputs, outputs, stride=stride)
        self.bn2 = nn.BatchNorm2d(outputs)
        self.conv2 = convolution(outputs, outputs)

    def forward(self, x: Tensor) -> Tensor:
        activated = self.bn1(x).relu_()
        residual = self.conv2(self.bn2(self.conv1(activated)).relu_())
        return residual + (x if self.shortcut is None else self.shortcut(activated))


def wide_resnet(depth: int, width: int) -> SmallImageNet:
    channels, stages = 16, []
    for stage, outputs in enumerate([16 * width, 32 * width, 64 * width]):
        first = Block(channels, outputs, stride=2 if stage else 1)
        others = [Block(outputs, outputs, stride=1) for _ in range((depth - 4) // 6 - 1)]
        stages.append(nn.Sequential(first, *others))
        channels = outputs
    return SmallImageNet(
        stem=convolution(3, 16),
        stages=stages,
        finish=nn.Sequential(nn.BatchNorm2d(channels), nn.ReLU(inplace=True)),
        pool=nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten()),
        width=channels,
    )
