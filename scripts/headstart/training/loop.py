"""The one training loop, for pretraining and for every method."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from headstart.data.batches import Batch, ImageSet
from headstart.models.network import Activations, Network
from headstart.progress import progress
from headstart.study.recipe import Recipe
from headstart.training.optimisers import Sgd
from headstart.training.snapshot import Snapshot


class Step(NamedTuple):
    """What a penalty is computed from."""

    batch: Batch
    student: Network
    activations: Activations


class Epoch(NamedTuple):
    number: int
    loss: Tensor  # the mean over its steps, still on the device


def train(
    network: Network,
    images: ImageSet,
    recipe: Recipe,
    seed: int,
    *,
    what: str = "training",
    penalty: Callable[[Step], Tensor] | None = None,
    layers: Sequence[str] = (),
    decay_head: bool = False,
    snapshot: Snapshot | None = None,
) -> Iterator[Epoch]:
    """Trains `network` in place, and yields after each epoch. It never waits for the device, but
    to save a snapshot. If that holds earlier work, it carries on from there."""
    if recipe.bn_momentum is not None:
        for norm in network.batch_norms():
            norm.momentum = recipe.bn_momentum
    decaying = network if decay_head else network.backbone
    kernels = [parameter for parameter in decaying.parameters() if parameter.ndim > 1]
    kernel_ids = set(map(id, kernels))
    others = [parameter for parameter in network.parameters() if id(parameter) not in kernel_ids]
    optimisers = [Sgd(kernels, recipe, recipe.weight_decay), Sgd(others, recipe, 0.0)]

    per_epoch, snapshot = images.batches_in_epoch(recipe), snapshot or Snapshot()
    losses = torch.zeros(per_epoch, device=images.device)
    snapshot.track("network", {**network.state_dict(), "step losses": losses})
    for number, optimiser in enumerate(optimisers):
        snapshot.track(f"optimiser {number}", optimiser.state())

    epochs_done, first = divmod(snapshot.steps_done, per_epoch)
    for epoch in progress(range(epochs_done + 1, recipe.epochs + 1), f"{what}: epoch"):
        torch.manual_seed(seed * 1_000_003 + epoch)  # for dropout
        network.train()
        for place, batch in enumerate(images.augmented(recipe, seed, epoch, first), first):
            snapshot.before_step((epoch - 1) * per_epoch + place, images.device)
            activations = network(batch.images, layers)
            loss = cross_entropy(activations.logits, batch.labels)
            if penalty is not None:
                loss = loss + penalty(Step(batch, network, activations))
            loss.backward()
            for optimiser in optimisers:
                optimiser.step(recipe.rate(epoch))
            losses[place] = loss.detach()
        first = 0
        yield Epoch(epoch, losses.mean())
