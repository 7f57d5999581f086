"""The frame of our own architectures, with the part of timm's interface that `Network` uses."""

from torch import Tensor, nn


def convolution(
    inputs: int, outputs: int, size: int = 3, stride: int = 1, *, bias: bool = False
) -> nn.Conv2d:
    layer = nn.Conv2d(inputs, outputs, size, stride, padding=size // 2, bias=bias)
    nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")
    return layer


class SmallImageNet(nn.Module):
    def __init__(
        self,
        stem: nn.Module,
        stages: list[nn.Sequential],
        finish: nn.Module,
        pool: nn.Module,
        width: int,
    ) -> None:
        super().__init__()
        self.stem = stem
        self.stages = nn.Sequential(*stages)
        self.finish = finish
        self.pool = pool
        self.head_hidden_size = width
        self.feature_info = [{"module": f"stages.{index}"} for index in range(len(stages))]

    def forward_features(self, images: Tensor) -> Tensor:
        return self.finish(self.stages(self.stem(images)))

    def forward_head(self, feature_map: Tensor, pre_logits: bool = True) -> Tensor:
        return self.pool(feature_map)
