"""Roughly what a job needs, from the study alone: enough to bundle jobs and to ask SLURM.

Nothing is measured, since this runs before any download. `headstart plan` does measure.
"""

import re
from collections.abc import Mapping
from math import ceil
from typing import NamedTuple

from headstart.jobs import specs
from headstart.jobs.workspace import JobId
from headstart.study.catalogue import Counts, catalogue
from headstart.study.fields import images_in
from headstart.study.inputs import VGG16, WRN
from headstart.study.recipe import Recipe

UNSEEN_DATASET = Counts(classes=100, train=10_000, test=2_000)
USUAL_SIZE = 224
# On the slow side of today's hardware.
CORE_FLOPS, GPU_FLOPS, STEP_SECONDS, DECODED_EACH_SECOND = 4e10, 1e13, 0.01, 50
LIBRARIES_MB, REMEMBERED_MB, CUDA_MB = 1500, 500, 1500
SEARCH_MB = 8000


class Request(NamedTuple):
    seconds: float
    megabytes: int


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


class Requests:
    def __init__(
        self,
        jobs: Mapping[JobId, specs.Job],
        counts: Mapping[str, Counts],
        threads: int,
        on_gpu: bool,
    ) -> None:
        """`counts` are those of the users' own datasets, by fingerprint."""
        self._jobs, self._counts, self._on_gpu = jobs, counts, on_gpu
        self._flops = GPU_FLOPS if on_gpu else CORE_FLOPS * threads

    def _pack(self, job: specs.Job) -> Counts:
        assert isinstance(job, specs.Pack)
        whole = self._counts.get(job.content or "", UNSEEN_DATASET)
        if job.catalogue:
            whole = catalogue().datasets[job.catalogue].counts
        classes = len(job.classes) if job.classes else whole.classes
        train, test = (
            classes * min(ceil(images / whole.classes), job.limit or images)
            for images in (whole.train, whole.test)
        )
        return Counts(classes=classes, train=train, test=test)

    def _split(self, name: JobId) -> tuple[int, int]:
        job = self._jobs[name]
        assert isinstance(job, specs.Split)
        pack = self._pack(self._jobs[job.pack])
        return pack.classes * images_in(job.spc, pack.train // pack.classes), pack.test

    def _network(self, source: JobId, recipe: Recipe, trained: float, looked: float) -> Request:
        """For training on so many images, and looking at so many more."""
        job = self._jobs[source]
        assert isinstance(job, specs.Weights | specs.Pretrain)
        model, pixels = model_size(job.model), (recipe.image_size or USUAL_SIZE) ** 2
        seconds = (4 * trained + looked) * pixels * model.flops / self._flops
        seconds += STEP_SECONDS * trained / recipe.batch_size
        # The source, the student, its gradients and optimiser, and a copy to save.
        needed = 8 * 4 * model.parameters
        needed += 0 if self._on_gpu else 1.5 * recipe.batch_size * pixels * model.activation_bytes
        return Request(
            seconds, LIBRARIES_MB + REMEMBERED_MB + CUDA_MB * self._on_gpu + round(needed / 1e6)
        )

    def _transfer(self, job: specs.Finetune | specs.Disentangle) -> Request:
        (images, scored), recipe = self._split(job.split), job.recipe
        folds, shown = max(0, job.folds - 1), (len(job.checkpoints) or 1) * images * recipe.repeat
        if isinstance(job, specs.Disentangle):
            return self._network(job.source, recipe, (1 + folds) * job.settings.epochs * shown, 0)
        fits = len(job.alpha_scales) + folds * len(job.alphas) * (len(job.tunings) or 1)
        scorings = (len(job.checkpoints) or 1) * (recipe.epochs if job.curves else 1)
        return self._network(job.source, recipe, fits * recipe.epochs * shown, scorings * scored)

    def _select(self, job: specs.Select) -> Request:
        """At most as much as one fit of a third of the candidates."""
        requests = []
        for of in job.of:
            looked = (len(of.checkpoints) or 1) * self._split(of.split)[0]
            trained = looked * of.recipe.repeat * of.recipe.epochs / 3
            requests.append(self._network(of.source, of.recipe, trained, looked))
        return Request(sum(r.seconds for r in requests), max(r.megabytes for r in requests))

    def of(self, job: specs.Job) -> Request:
        match job:
            case specs.Pack():
                pack = self._pack(job)
                images = pack.train + pack.test
                # CIFAR's pickles are read whole.
                return Request(images / DECODED_EACH_SECOND, LIBRARIES_MB + images // 100)
            case specs.Check():
                largest = max(model_size(use.model).parameters for use in job.models)
                return Request(5 * len(job.models), LIBRARIES_MB + round(16 * largest / 1e6))
            case specs.Pretrain():
                (images, scored), epochs = self._split(job.split), job.recipe.epochs
                shown = epochs * images * job.recipe.repeat
                return self._network(job.id, job.recipe, shown, epochs * scored)
            case specs.Finetune() | specs.Disentangle():
                return self._transfer(job)
            case specs.Search():
                return Request(60 * job.minutes, SEARCH_MB)
            case specs.Refit():
                return max(self._transfer(entry.of) for entry in job.entries)
            case specs.Select():
                return self._select(job)
            case specs.Represent():
                return self._network(job.of.source, job.of.recipe, 0, self._split(job.of.split)[1])
            case specs.Probe():
                return self._network(job.of.source, job.of.recipe, 0, sum(self._split(job.split)))
        return Request(0.0, LIBRARIES_MB)
