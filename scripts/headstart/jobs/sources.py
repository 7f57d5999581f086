"""These jobs make sources, and check a study before any training."""

import re
from typing import TYPE_CHECKING

from headstart.jobs.data import Split
from headstart.jobs.job import TRAINING_VERSION, Cost, Inputs, Job
from headstart.jobs.workspace import JobId
from headstart.study.fields import Option, Settings
from headstart.study.recipe import Recipe

if TYPE_CHECKING:
    from headstart.jobs.costs import Costs

# Format 1 stored these with a wrong classifier or with none. Other sources keep their fits.
_NEW_CLASSIFIER = re.compile(
    r"clip|_pe_core|efficientvit_m\d|shvit|volo|distilled|levit|caformer|convformer|resnetv2|dla|"
    r"dpn|efficientformer|repvit|swiftformer|iformer|cpubone|sequencer|samvit|crossvit|efficientvim"
)


class Weights(Job):
    step = "weights"
    runner = "headstart.models.importing:import_weights"
    made_in = "shared"
    not_fingerprinted = frozenset({"path"})

    model: str
    path: str | None = None
    content: str | None = None
    download: JobId | None = None
    mean: tuple[float, float, float] | None = None
    std: tuple[float, float, float] | None = None

    @property
    def label(self) -> str:
        return self.model

    @property
    def fingerprinted(self) -> list[object]:
        return [*super().fingerprinted, *[2] * bool(_NEW_CLASSIFIER.search(self.model))]

    def reads(self) -> Inputs:
        return {"download": [self.download]}

    def cost(self, costs: "Costs") -> Cost:
        return Cost(costs.loading(self.model), costs.weights_bytes(self.model))


class MethodChoice(Settings):
    name: str
    version: int
    options: dict[str, Option]
    code: str | None = None  # of a user's method


class ModelUse(Settings):
    key: str
    model: str
    weights: JobId | None = None
    image_size: int | None = None
    methods: list[MethodChoice]
    frozen_stages: int = 0
    rescales: bool = False
    adapts: bool = False


class SplitUse(Settings):
    key: str
    split: Split
    folds: int


class Check(Job):
    step = "check"
    runner = "headstart.transfer.checking:check"

    models: list[ModelUse]
    splits: list[SplitUse]

    def reads(self) -> Inputs:
        return {
            "weights": [use.weights for use in self.models],
            "packs": [pack for use in self.splits for pack in use.split.needs],
        }

    def cost(self, costs: "Costs") -> Cost:
        largest = max((costs.weights_bytes(use.model) for use in self.models), default=0)
        seconds = sum(costs.loading(use.model) for use in self.models)
        return Cost(seconds, megabytes=4 * largest / 1e6)


class Pretrain(Job):
    step = "pretrain"
    runner = "headstart.training.pretraining:pretrain"
    version = (1, TRAINING_VERSION)
    waits_for_check = True
    trains = True
    made_in = "store"

    model: str
    pack: JobId
    split: JobId
    net: int
    epochs_kept: list[int]
    keeps_best: bool = True
    bn_scale: float | None = None
    recipe: Recipe

    @property
    def label(self) -> str:
        return f"{self.model}-net{self.net}"

    def reads(self) -> Inputs:
        return {"pack": [self.pack], "split": [self.split]}

    def networks(self) -> list[tuple[JobId, Recipe]]:
        return [(self.id, self.recipe)]

    def cost(self, costs: "Costs") -> Cost:
        (images, scored), speed = costs.split(self.split), costs.speed(self.id, self.recipe)
        seconds = speed.training("none", images, self.recipe)
        seconds += self.recipe.epochs * scored * speed.forward
        return Cost(seconds, (len(self.epochs_kept) + 1) * costs.weights_bytes(self.model))
