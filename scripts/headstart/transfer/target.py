"""A target is a split's images on the job's device, with the sources that are run on them."""

from functools import cached_property
from typing import Self
from weakref import WeakValueDictionary

import numpy as np
import torch

from headstart.data.batches import ImageSet
from headstart.data.packed import read_pack
from headstart.data.splitting import SPLIT_FILE, Split, Subset
from headstart.jobs.fits import Fold, Start
from headstart.jobs.job import Context
from headstart.jobs.records import IMAGES_FILE
from headstart.jobs.workspace import JobId
from headstart.models.checkpoints import load_source
from headstart.models.network import Network
from headstart.models.rescaling import rescale
from headstart.study.card import CARD_FILE, Card
from headstart.study.recipe import Recipe
from headstart.training.device import precision, start_device


def card_of(source: JobId, context: Context) -> Card:
    return Card.read(context.workspace.folder(source) / CARD_FILE)


class Target:
    def __init__(
        self, pack: JobId, split: JobId, recipe: Recipe, size: int, context: Context
    ) -> None:
        self.device, self.size, self._context = start_device(context), size, context
        self.precision = precision(recipe, self.device)
        self.pack = read_pack(context.workspace.folder(pack))
        self.split = Split.read(context.workspace.folder(split) / SPLIT_FILE)
        self.fingerprint = (context.workspace.folder(split) / IMAGES_FILE).read_text()
        self.recipe = recipe.settled(self.pack.preprocessing)
        self.train = self._load(self.split.train)
        self._sources = WeakValueDictionary[object, Network]()
        self._places: dict[Fold | None, tuple[list[int], list[int]]] = {}

    @classmethod
    def of(cls, start: Start, context: Context) -> Self:
        size = start.recipe.image_size or card_of(start.source, context).image_size
        return cls(start.pack, start.split, start.recipe, size, context)

    def _load(self, subset: Subset) -> ImageSet:
        images = ImageSet.load(self.pack, subset, self.size, self.device)
        return images.balanced(len(self.split.classes)) if self.recipe.balance else images

    @cached_property
    def scored(self) -> ImageSet:
        return self._load(self.split.scored)

    @property
    def scored_units(self) -> np.ndarray:
        return self.pack.units[self.split.scored.rows]

    def places(self, fold: Fold | None) -> tuple[list[int], list[int]]:
        """Returns which of the training images are learnt from, and which are held out."""
        if fold not in self._places:
            mask = torch.tensor(self.split.held_out(*fold) if fold else [False] * len(self.train))
            self._places[fold] = torch.where(~mask)[0].tolist(), torch.where(mask)[0].tolist()
        return self._places[fold]

    def card(self, source: JobId) -> Card:
        return card_of(source, self._context)

    def source(self, source: JobId, checkpoint: str, size: int | None = None) -> Network:
        """Loads a checkpoint onto the device, unless it is still in use there."""
        key = source, checkpoint, size or self.size
        if (network := self._sources.get(key)) is None:
            folder = self._context.workspace.folder(source)
            network = load_source(folder, checkpoint, size or self.size)
            if self.recipe.rescale:
                rescale(network, self.recipe.rescale)
            self._sources[key] = network.place(self.device, self.precision)
        return network
