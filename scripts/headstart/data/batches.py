"""uint8 images on the training device, cropped, shifted and flipped a batch at a time."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from math import ceil
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from headstart.data.augmentation import changed, drawn_changes
from headstart.data.balance import class_weights
from headstart.data.packed import PackedImages, read_ahead
from headstart.data.splitting import Subset
from headstart.progress import progress
from headstart.study.preprocessing import Preprocessing
from headstart.study.recipe import Recipe

# Images that would take more of a GPU's memory than this are streamed from the pack.
DEVICE_MEMORY_SHARE = 0.25
MARGIN = 6.0  # for a class of one image
EVALUATION_PIXELS = 2**18
EVALUATION_IMAGES = 1024


class Batch(NamedTuple):
    images: Tensor  # uint8, images × 3 × size × size, channels last
    labels: Tensor


@dataclass(frozen=True)
class ImageSet:
    pixels: Tensor | np.ndarray  # on the device, or mapped from the pack
    table: Tensor  # on the CPU, a row for each image: first pixel, height, width, label
    size: int
    device: torch.device
    preprocessing: Preprocessing = field(default_factory=Preprocessing)
    # On the CPU, where unequal classes are to count equally. A part of a set keeps the whole's.
    class_weights: Tensor | None = None

    @classmethod
    def load(
        cls, pack: PackedImages, subset: Subset, size: int, device: torch.device
    ) -> "ImageSet":
        shapes, offsets = pack.shapes[subset.rows], pack.offsets[subset.rows]
        areas = shapes.prod(axis=1)
        pixels: Tensor | np.ndarray = pack.pixels
        if _fits_on(device, 3 * int(areas.sum())):
            pixels = torch.empty(int(areas.sum()), 3, dtype=torch.uint8, device=device)
            # One at a time, since the job may have less memory than the device.
            for place, start in zip(pixels.split(areas.tolist()), offsets, strict=True):
                place.copy_(torch.from_numpy(np.array(pack.pixels[start : start + len(place)])))
            offsets = np.cumsum(areas) - areas
        table = torch.from_numpy(np.column_stack([offsets, shapes, subset.labels]))
        return cls(pixels, table, size, device, pack.preprocessing)

    def balanced(self, classes: int) -> "ImageSet":
        return replace(self, class_weights=weights_of(self.labels, classes))

    @classmethod
    def random(cls, count: int, size: int, classes: int, device: torch.device) -> "ImageSet":
        """For trying code out, and for timing it."""
        pixels = torch.randint(256, (count * size**2, 3), dtype=torch.uint8)
        rows = [[i * size**2, size, size, i % classes] for i in range(count)]
        held = pixels.to(device) if device.type == "cuda" else pixels.numpy()
        return cls(held, torch.tensor(rows), size, device)

    def __len__(self) -> int:
        return len(self.table)

    def __getitem__(self, places: list[int]) -> "ImageSet":
        return replace(self, table=self.table[places])

    @property
    def labels(self) -> Tensor:
        return self.table[:, 3]

    @property
    def epoch_size(self) -> int:
        if self.class_weights is None:
            return len(self)
        counts = self.labels.unique(return_counts=True)[1]
        return len(counts) * int(counts.median())  # of two middle ones, the lower

    def _epoch(self, repeat: int, seed: int, epoch: int) -> Tensor:
        """Its rows of the table. With class weights, each class gives as many, and goes on from
        where it stopped. Weighting the loss would make the steps so noisy as to do harm."""
        if self.class_weights is None:
            return self.table.repeat(repeat, 1)
        classes, rows = self.labels.unique().tolist(), []
        each = repeat * self.epoch_size // len(classes)
        for label in classes:
            members = np.flatnonzero(self.labels.numpy() == label)
            order = np.random.default_rng([seed, 0, label]).permutation(members)
            rows.append(order[np.arange(epoch * each, (epoch + 1) * each) % len(order)])
        return self.table[torch.from_numpy(np.concatenate(rows))]

    def _stretch(self, count: int, seed: int, number: int) -> Tensor:
        """Cuts shuffled passes over the images into stretches of so many, and returns one."""
        first, skipped = divmod((number - 1) * count, size := self.epoch_size)
        passes = [
            self._epoch(1, seed, each)[np.random.default_rng([seed, each, 1]).permutation(size)]
            for each in range(first, first + ceil((skipped + count) / size))
        ]
        return torch.cat(passes)[skipped : skipped + count]

    def augmented(self, recipe: Recipe, seed: int, epoch: int, first: int = 0) -> Iterator[Batch]:
        """An epoch's batches, from the `first` on. They depend on no device and on no other use
        of random numbers."""
        random, recipe = np.random.default_rng([seed, epoch]), recipe.settled(self.preprocessing)
        if recipe.epoch_images:
            table = self._stretch(recipe.epoch_images, seed, epoch)
        else:
            table = self._epoch(recipe.repeat, seed, epoch)
        table = table[torch.from_numpy(random.permutation(count := len(table)))]
        shift = recipe.shift_at(self.size)
        corners = random.integers(-shift, table[:, 1:3].numpy() - self.size + shift, endpoint=True)
        flips = random.integers(2 if recipe.flip else 1, size=count)
        places = torch.from_numpy(corners), torch.from_numpy(flips)
        batches = self._batches(table, *places, ends := self._batch_ends(recipe), first)
        if not recipe.changes_images:
            return batches
        changes = self._to_device(drawn_changes(recipe, count, random).float()).tensor_split(ends)
        return (
            Batch(changed(batch.images, rows), batch.labels)
            for batch, rows in zip(batches, changes[first:], strict=True)
        )

    def _batch_ends(self, recipe: Recipe) -> list[int]:
        """A last few images join the batch before: alone, they give BatchNorm only noise."""
        too_few, count = max(1, recipe.batch_size // 4), int(recipe.shown(self.epoch_size))
        return [*range(recipe.batch_size, count - too_few, recipe.batch_size)]

    def batches_in_epoch(self, recipe: Recipe) -> int:
        return len(self._batch_ends(recipe)) + 1

    def _centred_ends(self, most_at_once: int) -> list[int]:
        at_once = min(most_at_once, centred_at_once(self.size, self.device))
        return [*range(at_once, len(self), at_once)]

    def centred_for(self, size: int, what: str | None = None) -> Iterable[Batch]:
        """In batches that suit a network that enlarges them to this size."""
        at_once = centred_at_once(size, self.device)
        batches, count = self.centred(at_once), len(self._centred_ends(at_once)) + 1
        return progress(batches, f"{what}: batch", count) if what else batches

    def centred(self, most_at_once: int = EVALUATION_IMAGES) -> Iterator[Batch]:
        corners, flips = (self.table[:, 1:3] - self.size) // 2, torch.zeros_like(self.labels)
        return self._batches(self.table, corners, flips, self._centred_ends(most_at_once))

    def _batches(
        self, table: Tensor, corners: Tensor, flips: Tensor, ends: list[int], first: int = 0
    ) -> Iterator[Batch]:
        plan = torch.column_stack([table, corners, flips])
        if isinstance(self.pixels, Tensor):
            plan = self._to_device(plan)
        batches = plan.tensor_split(ends)[first:]
        for number, rows in enumerate(batches):
            if isinstance(self.pixels, np.memmap):
                for coming in batches[number + bool(number) : number + 2]:
                    read_ahead(self.pixels, coming[:, 0].tolist(), coming[:, 1:3].prod(1).tolist())
            yield Batch(self._to_device(self._crops(rows)), self._to_device(rows[:, 3].clone()))

    def _crops(self, plan: Tensor) -> Tensor:
        first, height, width, _, top, left, flip = plan.T[:, :, None]
        steps = torch.arange(self.size, device=plan.device)
        # Clamping repeats the edge wherever a shift leaves the picture.
        y = (top + steps).clamp(min=0).minimum(height - 1)
        x = (left + torch.where(flip == 1, steps.flip(0), steps)).clamp(min=0).minimum(width - 1)
        places = (first + y * width)[:, :, None] + x[:, None, :]
        if isinstance(self.pixels, Tensor):
            crops = self.pixels[places]
        else:
            crops = torch.from_numpy(np.asarray(self.pixels).take(places.numpy(), axis=0))
        return crops.permute(0, 3, 1, 2)

    def _to_device(self, tensor: Tensor) -> Tensor:
        if tensor.is_cpu and self.device.type == "cuda":
            tensor = tensor.pin_memory()  # or the copy would wait for the device
        return tensor.to(self.device, non_blocking=True)


def weights_of(labels: Tensor, classes: int) -> Tensor | None:
    weights = class_weights(labels.cpu().numpy(), classes)
    return None if weights is None else torch.from_numpy(weights)


def margins_of(labels: Tensor, classes: int) -> Tensor:
    """Taken from each class's logit in training. Balance alone stops working once a network gets
    its few images of a class right, and a class of fewer images needs a wider margin."""
    return MARGIN / labels.bincount(minlength=classes).clamp(min=1).sqrt()


def centred_at_once(size: int, device: torch.device) -> int:
    pixels = EVALUATION_PIXELS * (1 if device.type == "cpu" else 32)
    return min(EVALUATION_IMAGES, max(8, pixels // size**2))


def _fits_on(device: torch.device, size: int) -> bool:
    """On a CPU the mapped pack is in memory already, and jobs share it."""
    if device.type != "cuda":
        return False
    return size < DEVICE_MEMORY_SHARE * torch.cuda.mem_get_info(device)[0]
