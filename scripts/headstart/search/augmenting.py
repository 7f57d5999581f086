"""This finds which changes to an image keep its label, from a quick source's features."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from headstart.data.augmentation import changed, drawn_changes
from headstart.data.batches import ImageSet
from headstart.data.togetherness import keeps_the_classes, togetherness
from headstart.search.frozen_sources import FrozenSource
from headstart.study.card import POOLED
from headstart.study.recipe import Recipe

CHANGES = [("crop_scale", 0.5), ("crop_scale", 0.8), ("colour", 0.2)]  # the stronger first
MOST_IMAGES, MOST_EACH, MOST_CLASSES = 100, 25, 12
# How alike the effects of a turn may be on two images of a class: on average, and in any class.
USUAL_LEAN, MOST_LEAN = 0.035, 0.15


def _leans(effects: Tensor, classes: list[np.ndarray]) -> bool:
    """If images have no up, a turn moves each one's features in a direction of its own."""
    likeness = (normalize(effects) @ normalize(effects).T).fill_diagonal_(0)
    leans = [float(likeness[r][:, r].sum()) / (len(r) * (len(r) - 1)) for r in classes]
    return bool(np.mean(leans) > USUAL_LEAN or max(leans) > MOST_LEAN)


def harmless_changes(source: FrozenSource, images: ImageSet) -> dict[str, Any]:
    """Returns recipe settings. Features that cannot see the classes allow none."""
    labels = images.labels.unique()[:MOST_CLASSES]
    each = min(MOST_EACH, MOST_IMAGES // len(labels))
    places = [torch.where(images.labels == label)[0][:each] for label in labels]
    batches = [batch.images for batch in images[torch.cat(places).tolist()].centred(16)]
    classes = np.split(np.arange(sum(map(len, places))), np.cumsum([*map(len, places)])[:-1])
    random = np.random.default_rng(0)

    def seen(change: Callable[[Tensor], Tensor]) -> Tensor:
        return torch.cat([source.features_of(change(batch))[POOLED] for batch in batches])

    def keeps_labels(recipe: Recipe) -> bool:
        after = seen(
            lambda x: changed(x, drawn_changes(recipe, len(x), random).float().to(x.device))
        )
        return keeps_the_classes(togetherness(after.numpy(), classes), before)

    plain = source.features(POOLED, torch.cat(places))
    before = togetherness(plain.numpy(), classes)
    settings = dict[str, Any]()
    for key, strength in CHANGES:
        if key not in settings and keeps_labels(Recipe.model_validate({key: strength})):
            settings[key] = strength
    any_way_up = plain
    for quarters in (1, 2, 3):
        turned = seen(partial(torch.rot90, k=quarters, dims=(2, 3)))
        if _leans(plain - turned, classes):
            return settings
        any_way_up = any_way_up + turned
    may_turn = keeps_the_classes(togetherness(any_way_up.numpy(), classes), before)
    return settings | ({"turns": True} if may_turn else {})


def changes_in_words(changes: dict[str, Any]) -> str:
    words = {"crop_scale": "scaled crops", "colour": "changes of light", "turns": "quarter turns"}
    used = ", ".join(words[key] for key in changes) or "none was found"
    return f"Augmentation that keeps the labels: {used}."
