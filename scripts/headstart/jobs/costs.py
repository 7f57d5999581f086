"""Each job counts its cost from these sizes and speeds.

These are assumed from the study alone, since SLURM is asked before anything is downloaded.
`headstart plan` replaces them with measured ones.
"""

import re
from collections.abc import Mapping
from functools import cached_property
from math import ceil
from typing import NamedTuple, TypeVar

from headstart.jobs.data import Pack, Split
from headstart.jobs.fits import Finetune
from headstart.jobs.job import Job
from headstart.jobs.sources import MethodChoice, Pretrain, Weights
from headstart.jobs.workspace import JobId
from headstart.study.catalogue import Counts, catalogue
from headstart.study.declarations import declaration
from headstart.study.fields import images_in
from headstart.study.inputs import VGG16, WRN
from headstart.study.recipe import Disentangling, Recipe

SomeJob = TypeVar("SomeJob", bound=Job)
UNSEEN_DATASET = Counts(classes=100, train=10_000, test=2_000)
USUAL_SIZE = 224
# On the slow side of today's hardware.
CORE_FLOPS, GPU_FLOPS, STEP_SECONDS, DECODING_SECONDS = 4e10, 1e13, 0.01, 0.02
LIBRARIES_MB, REMEMBERED_MB, CUDA_MB = 1500, 500, 1500


class PackSize(NamedTuple):
    train: list[int]  # for each class
    test: int
    bytes_each: float = 0.0
    seconds_each: float = DECODING_SECONDS

    @property
    def images(self) -> int:
        return sum(self.train) + self.test


class SplitSize(NamedTuple):
    train: int
    scored: int


class StepCost(NamedTuple):
    each_step: float
    each_image: float

    def seconds(self, steps: float, images: float) -> float:
        return steps * self.each_step + images * self.each_image


class ModelSize(NamedTuple):
    flops: float  # of a forward pass, for each pixel of the image
    activation_bytes: float  # likewise
    parameters: float


def model_size(model: str) -> ModelSize:
    if match := WRN.fullmatch(model):
        convolutions, channels = (int(match[1]) - 4) / 3, 16 * int(match[2])
        kernels = 9 * channels**2 * convolutions
        return ModelSize(6 * kernels, 14 * channels * convolutions, 21 * kernels)
    if model == VGG16:
        return ModelSize(6e5, 4e3, 15e6)
    # Any other is taken for a ResNet-101, since only torch could tell.
    depth = int(match[1]) if (match := re.match(r"resnet(\d+)", model)) else 101
    return ModelSize(3e3 * depth, 30 * depth, 5e5 * depth)


def _steps(images: float, recipe: Recipe) -> int:
    return ceil(recipe.shown(images) / recipe.batch_size)


class Speed:
    """A speed gives the seconds that one architecture takes at one image size."""

    loading = 0.5  # for each checkpoint

    def __init__(self, forward: float) -> None:
        self._forward = forward

    @cached_property
    def forward(self) -> float:
        """Each image that is evaluated takes so long."""
        return self._forward

    def step(self, method: str) -> StepCost:
        return StepCost(STEP_SECONDS, 4 * self.forward)

    def disentangling_step(self, design: str) -> StepCost:
        return StepCost(STEP_SECONDS, self.forward / 10)

    def attention(self, exact: bool) -> float:
        """Returns the seconds of DELTA's attention for each image."""
        return (500 if exact else 10) * self.forward

    def training(self, method: str, images: float, recipe: Recipe) -> float:
        if not declaration(method).trains:
            return images * self.forward
        epoch = self.step(method).seconds(_steps(images, recipe), recipe.shown(images))
        return recipe.epochs * epoch

    def disentangling(self, settings: Disentangling, images: float, recipe: Recipe) -> float:
        in_epoch, shown = _steps(images, recipe), recipe.shown(images)
        steps = max(settings.min_steps, settings.epochs * in_epoch)
        training = self.disentangling_step(settings.design).seconds(steps, steps * shown / in_epoch)
        return settings.epochs * shown * self.forward + training

    def preparing(self, method: MethodChoice, images: float) -> float:
        if not isinstance(most := method.options.get("attention_images"), float):
            return 0.0
        return min(images, most) * self.attention(bool(method.options.get("exact")))


class Costs:
    def __init__(
        self, jobs: Mapping[JobId, Job], counts: Mapping[str, Counts], threads: int, on_gpu: bool
    ) -> None:
        """`counts` are those of the users' own datasets, by fingerprint."""
        self._jobs, self._counts, self._on_gpu = jobs, counts, on_gpu
        self._flops = GPU_FLOPS if on_gpu else CORE_FLOPS * threads
        self._splits: dict[JobId, SplitSize] = {}

    def job(self, name: JobId, kind: type[SomeJob]) -> SomeJob:
        found = self._jobs[name]
        assert isinstance(found, kind)
        return found

    def model(self, source: JobId) -> str:
        found = self._jobs[source]
        assert isinstance(found, Weights | Pretrain)
        return found.model

    def pack(self, name: JobId) -> PackSize:
        job = self.job(name, Pack)
        whole = self._counts.get(job.content or "", UNSEEN_DATASET)
        if job.catalogue:
            whole = catalogue().datasets[job.catalogue].counts
        classes = len(job.classes) if job.classes else whole.classes
        train, test = (min(n / whole.classes, job.limit or n) for n in (whole.train, whole.test))
        return PackSize([max(1, round(train))] * classes, round(test * classes))

    def split(self, name: JobId) -> SplitSize:
        if name not in self._splits:
            pack = self.pack((job := self.job(name, Split)).pack)
            held = [images_in(job.validation, size) if job.validation else 0 for size in pack.train]
            available = [size - count for size, count in zip(pack.train, held, strict=True)]
            train = max(1, sum(images_in(job.spc, size) for size in available))
            scored = {"test": pack.test, "validation": sum(held), "unused": sum(available) - train}
            self._splits[name] = SplitSize(train, max(0, scored[job.score_on]))
        return self._splits[name]

    def speed(self, source: JobId, recipe: Recipe) -> Speed:
        pixels = (recipe.image_size or USUAL_SIZE) ** 2
        return Speed(pixels * model_size(self.model(source)).flops / self._flops)

    def loading(self, model: str) -> float:
        return 5.0

    def weights_bytes(self, model: str) -> float:
        return 4 * model_size(model).parameters

    def share_not_stored(self, job: Finetune) -> float:
        """Returns the share of a job's cross-validation that is still to be trained."""
        return 1.0

    def megabytes(self, job: Job) -> float:
        needed = [0.0]
        for source, recipe in job.networks():
            model, pixels = model_size(self.model(source)), (recipe.image_size or USUAL_SIZE) ** 2
            batch = 0 if self._on_gpu else 1.5 * recipe.batch_size * pixels * model.activation_bytes
            # The source, the student, its gradients and optimiser, and a copy to save.
            needed.append((8 * 4 * model.parameters + batch) / 1e6)
        training = (REMEMBERED_MB + CUDA_MB * self._on_gpu) * job.trains
        return LIBRARIES_MB + training + max(needed) + job.cost(self).megabytes
