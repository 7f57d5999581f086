"""Labelling images with an exported model."""

import os
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image
from pydantic import ValidationError
from safetensors import SafetensorError

from headstart.data.batches import centred_at_once
from headstart.data.decoding import UNREADABLE, Pixels, cause_of, decode, in_threads
from headstart.errors import InputError, unreadable_images
from headstart.jobs.fingerprints import files_below
from headstart.models.classifier import Classifier
from headstart.study.card import MODEL_FILE, ModelCard
from headstart.study.recipe import Recipe
from headstart.training.device import keep_freed_memory, precision

Picture = str | os.PathLike[str] | Image.Image


class Prediction(NamedTuple):
    path: str  # empty for an image that was given as pixels
    label: str
    confidence: float


def _each_image(given: Iterable[Picture]) -> Iterator[Path | Image.Image]:
    for one in given:
        if isinstance(one, Image.Image):
            yield one
        elif (path := Path(one).expanduser()).is_dir():
            yield from files_below(path)
        else:
            yield path


class Model:
    """headstart.load(folder) gives one."""

    def __init__(self, folder: str | os.PathLike[str], device: str = "auto") -> None:
        folder = Path(folder).expanduser()
        folder = folder / "model" if (folder / "model" / MODEL_FILE).exists() else folder
        try:
            self.card = ModelCard.read(folder / MODEL_FILE)
            self.classifier = Classifier.load(folder, self.card)
        except (OSError, ValidationError, SafetensorError, KeyError, RuntimeError) as error:
            cause = str(error).splitlines()[0]
            raise InputError(f"{folder} is not a whole headstart model: {cause}") from None
        has_gpu = torch.cuda.is_available()
        self.device = torch.device(("cuda" if has_gpu else "cpu") if device == "auto" else device)
        # A machine without fast bfloat16 uses float32, which changes a few close calls at most.
        recipe = Recipe(precision="auto" if self.card.precision == "bfloat16" else "float32")
        self.classifier.place(self.device, precision(recipe, self.device))

    @property
    def classes(self) -> list[str]:
        return self.card.classes

    def _crop(self, origin: Path | Image.Image) -> tuple[str, Pixels | str]:
        name, size = str(origin) if isinstance(origin, Path) else "", self.card.image_size
        try:
            pixels = decode(origin, self.card.short_side)
        except UNREADABLE as error:
            return name, cause_of(error)
        top, left = ((side - size) // 2 for side in pixels.shape[:2])
        return name, pixels[top : top + size, left : left + size]

    def stream(self, images: Iterable[Picture], unreadable: list[str]) -> Iterator[Prediction]:
        """Holds only a batch at a time. Files that it cannot read are added to `unreadable`."""

        def readable() -> Iterator[tuple[str, Pixels]]:
            for name, crop in in_threads(self._crop, _each_image(images), torch.get_num_threads()):
                if isinstance(crop, str):
                    unreadable.append(f"{name}: {crop}")
                else:
                    yield name, crop

        keep_freed_memory()
        size = max(self.card.image_size, self.classifier.largest_size)
        crops, at_once = readable(), centred_at_once(size, self.device)
        while batch := list(islice(crops, at_once)):
            names, pixels = zip(*batch, strict=True)
            with torch.no_grad():
                stacked = torch.from_numpy(np.stack(pixels)).to(self.device).permute(0, 3, 1, 2)
                confidences, labels = self.classifier(stacked).softmax(1).max(1)
            for name, label, confidence in zip(
                names, labels.tolist(), confidences.tolist(), strict=True
            ):
                yield Prediction(name, self.classes[label], confidence)

    def predict(self, images: Picture | Iterable[Picture]) -> list[Prediction]:
        """For files, folders with all that is below them, and Pillow images."""
        several = [images] if isinstance(images, str | os.PathLike | Image.Image) else images
        unreadable: list[str] = []
        predictions = list(self.stream(several, unreadable))
        if unreadable:
            raise unreadable_images(unreadable)
        return predictions
