"""A backbone, without a classifier and with random weights, from its name."""

from typing import Any

from torch import nn

from headstart.errors import unknown
from headstart.models.vgg import vgg16
from headstart.models.wrn import wide_resnet
from headstart.startup import imported
from headstart.study.inputs import BUILT_IN_SIZE, VGG16, WRN, is_built_in


def require_timm_model(name: str, *, pretrained: bool) -> None:
    timm = imported("timm")  # slow, and our own architectures do without it
    tagged = timm.list_pretrained()
    if pretrained and name not in tagged:
        raise unknown("timm weights", name, tagged)
    if name not in tagged and name not in timm.list_models():
        raise unknown("model", name, [*timm.list_models(), VGG16, "wrn-28-10"])


def timm_model(name: str, image_size: int | None = None, **settings: Any) -> Any:
    timm = imported("timm")
    require_timm_model(name, pretrained=settings.get("pretrained", False))
    if image_size and timm.get_pretrained_cfg(name).fixed_input_size:
        settings["img_size"] = image_size
    return timm.create_model(name, **settings)


def native_size(name: str) -> int:
    if is_built_in(name):
        return BUILT_IN_SIZE
    timm = imported("timm")
    require_timm_model(name, pretrained=False)
    return timm.get_pretrained_cfg(name).input_size[1]


def backbone(name: str, image_size: int) -> nn.Module:
    if name == VGG16:
        return vgg16()
    if match := WRN.fullmatch(name):
        return wide_resnet(depth=int(match[1]), width=int(match[2]))
    model = timm_model(name, image_size)
    model.reset_classifier(0)
    return model
