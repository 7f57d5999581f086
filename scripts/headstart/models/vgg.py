"""VGG16 as adapted to 32 px images (Liu and Deng, 2015), which Gutstein et al. use."""

from torch import nn

from headstart.models.small import SmallImageNet, convolution

# Channels, convolutions, and the dropout between them.
GROUPS = [(64, 2, 0.3), (128, 2, 0.4), (256, 3, 0.4), (512, 3, 0.4), (512, 3, 0.4)]


def vgg16() -> SmallImageNet:
    channels, stages = 3, list[nn.Sequential]()
    for outputs, convolutions, dropout in GROUPS:
        stage = nn.Sequential(nn.MaxPool2d(2, ceil_mode=True)) if stages else nn.Sequential()
        for index in range(convolutions):
            if index:
                stage.append(nn.Dropout(dropout))
            stage.extend(
                [convolution(channels, outputs, bias=True), nn.ReLU(), nn.BatchNorm2d(outputs)]
            )
            channels = outputs
        stages.append(stage)
    pool = nn.Sequential(
        nn.AdaptiveMaxPool2d(1),
        nn.Flatten(),
        nn.Dropout(0.5),
        nn.Linear(channels, channels),
        nn.ReLU(),
        nn.BatchNorm1d(channels),
        nn.Dropout(0.5),
    )
    return SmallImageNet(nn.Identity(), stages, nn.Identity(), pool, channels)
