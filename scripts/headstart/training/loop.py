"""The one training loop, for pretraining and for every method."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from headstart.data.batches import Batch, ImageSet, margins_of
from headstart.models.adapters import attach_adapters, merge_adapters
from headstart.models.network import Activations, Network
from headstart.progress import progress
from headstart.study.recipe import BATCHING, Recipe
from headstart.training.frozen_stages import FrozenStages
from headstart.training.loss_scale import LossScale
from headstart.training.optimisers import Adam, Sgd
from headstart.training.snapshot import Snapshot


class Step(NamedTuple):
    """What a penalty is computed from."""

    batch: Batch
    student: Network
    activations: Activations
    key: Hashable = None  # equal for equal batches of one set of images and one seed


class Epoch(NamedTuple):
    number: int
    loss: Tensor  # the mean over its steps, still on the device


def _optimisers(
    network: Network, recipe: Recipe, decay_head: bool
) -> list[tuple[Sgd | Adam, float]]:
    """Each with its full rate. What is new in the network learns at `lr`."""
    groups = defaultdict[tuple[float, float], list[Tensor]](list)
    for name, parameter in network.named_parameters():
        if parameter.requires_grad:
            is_new = name.startswith(("head.", "added.")) and not name.startswith("added.adapters")
            decays = parameter.ndim > 1 and (decay_head or not is_new)
            rate = recipe.lr if is_new else recipe.backbone_lr or recipe.lr
            groups[rate, recipe.weight_decay * decays].append(parameter)
    if recipe.optimizer == "adamw":
        return [
            (Adam(group, recipe.momentum, decay), rate) for (rate, decay), group in groups.items()
        ]
    return [(Sgd(group, recipe, decay), rate) for (rate, decay), group in groups.items()]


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
    shared: Callable[[Hashable, Callable[[], list[Tensor]]], list[Tensor]] | None = None,
) -> Iterator[Epoch]:
    """Trains `network` in place, and yields after each epoch. It never waits for the device, but
    to save a snapshot. If that holds earlier work, it carries on from there."""
    if recipe.bn_momentum is not None:
        for norm in network.batch_norms():
            norm.momentum = recipe.bn_momentum
    network.freeze(recipe.frozen_stages)
    if recipe.adapter_rank:
        attach_adapters(network, recipe.adapter_rank, seed)
    optimisers = _optimisers(network, recipe, decay_head)
    per_epoch, snapshot = images.batches_in_epoch(recipe), snapshot or Snapshot()
    losses = torch.zeros(per_epoch, device=images.device)
    snapshot.track("network", {**network.state_dict(), "step losses": losses})
    for number, (optimiser, _) in enumerate(optimisers):
        snapshot.track(f"optimiser {number}", optimiser.state())

    margins = None
    if images.class_weights is not None:
        margins = margins_of(images.labels, len(images.class_weights)).to(images.device)
    # A CPU's kernels read the rate as a double, and a GPU's as a float.
    on_gpu = images.device.type == "cuda"
    share = torch.zeros((), dtype=torch.float32 if on_gpu else torch.float64, device=images.device)
    scale = LossScale(images.device) if network.precision == torch.float16 else None
    snapshot.track("loss scale", vars(scale) if scale else {})

    frozen = None
    if shared and recipe.frozen_stages and not on_gpu:
        frozen = FrozenStages(network, recipe.frozen_stages, layers, next(images.centred(2)).images)

    def forward(pixels: Tensor, key: Hashable) -> Activations:
        if shared and frozen and frozen.can_be_shared:
            return frozen(pixels, partial(shared, (key, recipe.frozen_stages)))
        return network(pixels, layers)

    def learn(batch: Batch, key: Hashable) -> Tensor:
        activations, is_void = forward(batch.images, key), None
        logits = activations.logits if margins is None else activations.logits - margins
        loss = cross_entropy(logits, batch.labels, label_smoothing=recipe.label_smoothing)
        if penalty is not None:
            loss = loss + penalty(Step(batch, network, activations, key))
        if scale:
            is_void = scale.backward(loss, [*network.parameters()])
        else:
            loss.backward()
        for optimiser, rate in optimisers:
            optimiser.step(rate * share, is_void)
        return loss.detach()

    batching = tuple(recipe.model_dump(include=BATCHING).values())
    epochs_done, first = divmod(snapshot.steps_done, per_epoch)
    for epoch in progress(range(epochs_done + 1, recipe.epochs + 1), f"{what}: epoch"):
        torch.manual_seed(seed * 1_000_003 + epoch)  # for dropout
        network.train()
        for place, batch in enumerate(images.augmented(recipe, seed, epoch, first), first):
            step = (epoch - 1) * per_epoch + place
            snapshot.before_step(step, images.device)
            share.fill_(recipe.rate_share(step, per_epoch))
            losses[place] = learn(batch, (batching, step))
        first = 0
        if epoch == recipe.epochs:
            merge_adapters(network)
        yield Epoch(epoch, losses.mean())
