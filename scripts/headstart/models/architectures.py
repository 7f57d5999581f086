"""A backbone with random weights, from a model's name or a source's card."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from torch import nn

from headstart.errors import InputError, unknown
from headstart.models.vgg import vgg16
from headstart.models.wrn import wide_resnet
from headstart.startup import imported
from headstart.study.card import HUB, LOCAL, Card
from headstart.study.inputs import BUILT_IN_SIZE, VGG16, WRN, is_built_in


class Description(NamedTuple):
    architecture: str  # in timm's registry
    arguments: dict[str, Any]
    settings: dict[str, Any]  # timm's pretrained_cfg


@contextmanager
def failure_explained(what_failed: str, advice: str = "") -> Iterator[None]:
    """timm passes on whatever its hub client, a config.json or a model's constructor raises."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        cause = " ".join(f"{type(error).__name__}: {error}".split())[:300].rstrip(".")
        raise InputError(f"{what_failed} ({cause}). {advice}".strip()) from None


def _require_timm_model(name: str, *, pretrained: bool) -> None:
    timm = imported("timm")  # slow, and our own architectures do without it
    tagged = timm.list_pretrained()
    if pretrained and name not in tagged:
        raise unknown("timm weights", name, tagged)
    if name not in tagged and name not in timm.list_models():
        raise unknown("model", name, [*timm.list_models(), VGG16, "wrn-28-10"])


def _folder(name: str) -> Path:
    return Path(name.removeprefix(LOCAL)).expanduser()


@cache
def _hub_config(name: str) -> Any:
    return imported("timm.models._hub").load_model_config_from_hf(name.removeprefix(HUB))


def describe(name: str, *, pretrained: bool = False) -> Description:
    """A hub repository or a folder is described by its config.json."""
    timm, settings, architecture, arguments = imported("timm"), {}, name, {}
    if name.startswith((HUB, LOCAL)):
        with failure_explained(f"{name} has no config.json that timm can read"):
            settings, architecture, arguments = (
                _hub_config(name)
                if name.startswith(HUB)
                else imported("timm.models._hub").load_model_config_from_path(_folder(name))
            )
    _require_timm_model(architecture, pretrained=pretrained and not settings)
    if settings:
        pooling = {key: settings[key] for key in ["global_pool"] if key in settings}
        arguments = pooling | arguments
    elif registered := timm.get_pretrained_cfg(architecture):
        settings = registered.to_dict()
    return Description(architecture, arguments, timm.models.PretrainedCfg().to_dict() | settings)


def native_size(name: str) -> int:
    return BUILT_IN_SIZE if is_built_in(name) else describe(name).settings["input_size"][1]


def self_contained(card: Card) -> Card:
    """The card with all that building its model takes, so that it needs no hub or folder again."""
    if card.architecture or not card.model.startswith((HUB, LOCAL)):
        return card
    architecture, arguments, _ = describe(card.model)
    return card.model_copy(update={"architecture": architecture, "arguments": arguments})


def pretrained_model(name: str) -> Any:
    if name.startswith(LOCAL):
        name = f"{LOCAL}{_folder(name)}"
    return imported("timm").create_model(name, pretrained=True)


def timm_model(card: Card, classes: int | None = None) -> Any:
    timm, name = imported("timm"), card.architecture or card.model
    arguments = card.arguments | {"num_classes": classes}
    if describe(name).settings["fixed_input_size"] or "img_size" in arguments:
        arguments["img_size"] = card.image_size
    with failure_explained(f"timm cannot build {card.model} for {card.image_size} px"):
        return timm.create_model(name, **arguments)


def backbone(card: Card) -> nn.Module:
    if card.model == VGG16:
        return vgg16()
    if match := WRN.fullmatch(card.model):
        return wide_resnet(depth=int(match[1]), width=int(match[2]))
    model = timm_model(card, card.backbone_classes)
    if card.backbone_classes is None:
        model.reset_classifier(0)
    return model
