"""Parting a timm model into a backbone and its classifier, without changing what they compute."""

import re
from typing import Any

import torch
from torch import Tensor, nn

from headstart.models.architectures import backbone, describe
from headstart.models.network import width_of, without_initialising
from headstart.startup import imported
from headstart.study.card import Card


def _is_projection(card: Card, outputs: int) -> bool:
    """timm puts CLIP's projection into the space of texts where a classifier would be."""
    timm = imported("timm")
    architecture = (card.architecture or card.model).partition(".")[0]
    return any(
        describe(name).settings["num_classes"] == outputs
        for name in timm.list_pretrained(f"{architecture}.*")
        if re.search("clip|_pe_core", name) and not re.search(r"_in\d+k", name)
    )


def _as_linear(model: Any, width: int) -> dict[str, Tensor] | None:
    layer = model.get_classifier()
    if not isinstance(layer, nn.Linear | nn.Conv2d) or layer.weight[0].numel() != width:
        return None
    bias = torch.zeros(len(layer.weight)) if layer.bias is None else layer.bias
    return {"weight": layer.weight.flatten(1), "bias": bias}


def _agree(first: Tensor, second: Tensor) -> bool:
    return first.shape == second.shape and bool((first - second).norm() <= 1e-4 * second.norm())


@torch.no_grad()
def parted(model: Any, card: Card, classes: int) -> tuple[dict[str, Tensor], Card]:
    """A `Network`'s state and card. A classifier that is one linear layer on the pooled features
    becomes its head. Any other stays in the backbone, and the head is blank."""
    with without_initialising():
        bare: Any = backbone(card).eval()
    state, width = model.eval().state_dict(), width_of(bare)
    blank = {"weight": torch.zeros(1, width), "bias": torch.zeros(1)}
    has_classifier = classes > 0 and not _is_projection(card, classes)
    head = _as_linear(model, width) if has_classifier else blank
    bare_state = {name: state[name] for name in bare.state_dict()}

    if head and (has_classifier or card.arguments):
        bare.load_state_dict(bare_state)
        size, random = card.image_size, torch.Generator().manual_seed(0)
        features = model.forward_features(torch.randn(1, 3, size, size, generator=random))
        pooled = bare.forward_head(features, pre_logits=True)
        if not _agree(pooled, model.forward_head(features, pre_logits=True)) or (
            has_classifier
            and not _agree(nn.functional.linear(pooled, **head), model.forward_head(features))
        ):
            head = None
    if head is None:
        card = card.model_copy(update={"backbone_classes": classes})
    parts = {"backbone": bare_state if head else state, "head": head or blank}
    return {f"{part}.{name}": t for part in parts for name, t in parts[part].items()}, card
