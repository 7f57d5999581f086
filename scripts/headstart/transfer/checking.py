"""The check step finds the mistakes that only torch or the data can show, before any training."""

import traceback
from pathlib import Path

import torch

from headstart.data.batches import ImageSet
from headstart.data.splitting import split_of
from headstart.errors import InputError, at_key
from headstart.jobs.job import Context
from headstart.jobs.sources import Check, MethodChoice, ModelUse, SplitUse
from headstart.methods.base import Task, method_class
from headstart.methods.disentangler import Disentangler
from headstart.models.adapters import adaptable
from headstart.models.checkpoints import load_source
from headstart.models.network import Network
from headstart.models.rescaling import rescale
from headstart.study.card import IMPORTED, Card
from headstart.study.recipe import Disentangling, Recipe


def _check_split(use: SplitUse, context: Context) -> None:
    split = split_of(use.split, context.workspace)[0]
    if seen := len(split.seen_by_source):
        print(
            f"{use.split.dataset}: Not counted, since a source of {use.key} is pretrained on them: "
            f"{seen:,} of {seen + len(split.scored.rows):,} {split.score_on} images."
        )
    name, count = split.scarcest()
    grouped = ", counting a group or a picture's copies once" * (
        len(set(split.units)) < len(split.units)
    )
    if count < use.folds:
        fewer = f"set folds to {count}, " if count > 1 else ""
        raise InputError(
            f"{use.folds} folds need {use.folds} training images of each class, but "
            f"'{name}' has {count}{grouped}. "
            f"Raise spc, {fewer}or give each method one alpha."
        )


def _try_users_method(choice: MethodChoice, network: Network, blank: torch.Tensor) -> None:
    """Takes one step on random pictures, so that a slip shows now and not after pretraining."""
    images = ImageSet.random(4, network.card.image_size, 2, torch.device("cpu"))
    disentangler = Disentangler(Disentangling().design, network(blank).last_map.shape[1]).eval()
    try:
        task = Task(network, images, 2, 0, choice.options, disentangler)
        _, epochs = method_class(choice.name, choice.code)(task).fit(Recipe(epochs=1), 1.0)
        next(epochs, None)
    except InputError:
        raise
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [f"line {frame.lineno}: " for frame in frames if frame.filename == choice.name]
        raise InputError(f"{''.join(lines[-1:])}{type(error).__name__}: {error}") from None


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
    if use.frozen_stages > len(network.stages):
        raise InputError(
            f"frozen_stages is {use.frozen_stages}, but {use.model} has {len(network.stages)}."
        )
    if use.adapts:
        adaptable(network)
    if use.rescales:
        rescale(network, 1.0)
    for method in use.methods:
        with at_key(f"{method.name} cannot be used with {use.model}"):
            if method.code:
                _try_users_method(method, network, blank)
            try:
                if layers := method_class(method.name, method.code).layers_of(network):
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
