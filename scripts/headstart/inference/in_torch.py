"""This runs an exported model in torch: on a GPU, or if it has no quick file."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch

from headstart.data.batches import centred_at_once
from headstart.errors import InputError
from headstart.models.classifier import Classifier
from headstart.study.card import ModelCard
from headstart.study.recipe import Recipe
from headstart.training.device import keep_freed_memory, precision


def _device(name: str) -> torch.device:
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        return torch.zeros(1, device=name).device
    except (RuntimeError, AssertionError) as error:
        raise InputError(f"the device '{name}' cannot be used: {error}") from None


def started(folder: Path, card: ModelCard, name: str) -> Callable[[np.ndarray], np.ndarray]:
    """Returns a function from uint8 squares to their features."""
    device = _device(name)
    # A machine without fast bfloat16 uses another type, which changes a few close calls at most.
    recipe = Recipe(precision="auto" if card.precision == "bfloat16" else "float32")
    classifier = Classifier.load(folder, card).place(device, precision(recipe, device))
    at_once = centred_at_once(max(card.image_size, classifier.largest_size), device)

    def features_of(crops: np.ndarray) -> np.ndarray:
        keep_freed_memory()
        batches = torch.from_numpy(crops).to(device).permute(0, 3, 1, 2).split(at_once)
        return torch.cat([classifier.features(batch) for batch in batches]).cpu().numpy()

    return features_of
