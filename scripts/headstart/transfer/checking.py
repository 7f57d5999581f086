"""The check step: the mistakes that only torch or the data can show, before any training."""

from collections import Counter
from pathlib import Path

import torch

from headstart.data.packed import read_pack
from headstart.data.splitting import make_split
from headstart.errors import InputError, at_key
from headstart.jobs.specs import Check, Context, ModelUse, SplitUse
from headstart.methods.base import method_class
from headstart.models.checkpoints import IMPORTED, load_source
from headstart.models.network import Network
from headstart.study.card import Card


def _check_split(use: SplitUse, context: Context) -> None:
    split = make_split(use.split, read_pack(context.workspace.folder(use.split.pack)))
    label, count = Counter(split.train.labels).most_common()[-1]
    if count < use.folds:
        fewer = f"set folds to {count}, " if count > 1 else ""
        raise InputError(
            f"{use.folds} folds need {use.folds} training images of each class, but "
            f"'{split.classes[label]}' has {count}. "
            f"Raise spc, {fewer}or give each method one alpha."
        )


def _check_model(use: ModelUse, context: Context) -> None:
    if use.weights:
        network = load_source(context.workspace.folder(use.weights), IMPORTED, use.image_size)
    else:
        assert use.image_size is not None
        card = Card(model=use.model, image_size=use.image_size, mean=(0, 0, 0), std=(1, 1, 1))
        network = Network(card, classes=2).frozen()
    size = network.card.image_size
    blank = torch.zeros(1, 3, size, size)
    try:
        network(blank)
    except (RuntimeError, AssertionError) as error:
        raise InputError(f"{use.model} cannot take an image_size of {size}: {error}") from None
    for method in use.methods:
        with at_key(f"{method} cannot be used with {use.model}"):
            try:
                if layers := method_class(method).layers_of(network):
                    network(blank, layers)
            except AttributeError:
                raise InputError("the stages that timm names for it give no feature maps") from None


def check(job: Check, context: Context, folder: Path) -> None:
    for split in job.splits:
        with at_key(f"{split.key}, dataset '{split.split.dataset}'"):
            _check_split(split, context)
    for model in job.models:
        with at_key(model.key):
            _check_model(model, context)
