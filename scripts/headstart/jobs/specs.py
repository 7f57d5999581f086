"""Each kind of job, with every setting that its result depends on and no other.

A job's output is named by the fingerprint of these settings, which include the names of the
outputs that it reads. So a change reruns exactly what depends on it, and equal work is done once.
"""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import Any, ClassVar, Literal

from pydantic import Field

from headstart.jobs.workspace import JobId, Workspace
from headstart.storage import digest
from headstart.study.catalogue import RemoteFile
from headstart.study.experiment import Selecting
from headstart.study.fields import Settings
from headstart.study.labels import Columns
from headstart.study.recipe import AUTO, Disentangling, Recipe, Switch

# Raise when the training loop's, the augmentation's or an architecture's numbers change.
TRAINING_VERSION = 2
# Format 1 stored these with a wrong classifier or with none. Other sources keep their fits.
_NEW_CLASSIFIER = re.compile(
    r"clip|_pe_core|efficientvit_m\d|shvit|volo|distilled|levit|caformer|convformer|resnetv2|dla|"
    r"dpn|efficientformer|repvit|swiftformer|iformer|cpubone|sequencer|samvit|crossvit|efficientvim"
)


class Job(Settings):
    step: ClassVar[str]
    runner: ClassVar[str]  # module:function, imported only in the process that runs the job
    version: ClassVar[object] = 1
    waits_for_check: ClassVar[bool] = False
    trains: ClassVar[bool] = False  # or otherwise runs a network on the data, and so wants a GPU
    bundled_as: ClassVar[str | None] = None
    not_fingerprinted: ClassVar[Any] = None

    @property
    def label(self) -> str:
        """Makes the output's name readable. It may use only fingerprinted settings."""
        return ""

    @property
    def fingerprinted(self) -> list[object]:
        # Without defaults, so that a new setting leaves the names of finished jobs as they are.
        settings = self.model_dump(
            mode="json", exclude=self.not_fingerprinted, exclude_defaults=True
        )
        return [self.version, settings]

    @cached_property
    def id(self) -> JobId:
        label = re.sub(r"[^A-Za-z0-9.-]+", "_", self.label.replace("%", "pct"))[:60]
        return f"{self.step}/{label}{'-' if label else ''}{digest(self.fingerprinted)}"

    def fields(self, **changes: object) -> dict[str, Any]:
        """This job's settings, from which to make another."""
        return {name: getattr(self, name) for name in type(self).model_fields} | changes

    def _reads(self) -> Iterator[JobId | None]:
        yield from ()

    @property
    def needs(self) -> list[JobId]:
        return list(dict.fromkeys(filter(None, self._reads())))


class Download(Job):
    step = "download"
    runner = "headstart.data.download:download"
    not_fingerprinted: ClassVar[Any] = {"files": {"__all__": {"urls"}}}

    files: list[RemoteFile]

    @property
    def label(self) -> str:
        return self.files[0].name


class Weights(Job):
    step = "weights"
    runner = "headstart.models.importing:import_weights"
    not_fingerprinted = frozenset({"path"})
    bundled_as = "weights"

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

    def _reads(self) -> Iterator[JobId | None]:
        yield self.download


class Pack(Job):
    step = "pack"
    runner = "headstart.data.packing:pack"
    version = 3
    not_fingerprinted = frozenset({"dataset", "path"})

    dataset: str
    path: str | None = None
    content: str | None = None
    download: JobId | None = None
    within: str = ""  # the dataset's folder in the download
    catalogue: str | None = None
    columns: Columns | None = None
    classes: list[str] | None = None
    limit: int | None = None
    skip_unreadable: bool = False
    duplicates: str = "near"
    short_side: int | None = None
    crop: bool | None = None  # None leaves it to the training images
    image_size: int | None = None  # to which they are squeezed, if they are not cropped
    sized_for: JobId | None = None  # weights whose own input size sets the short side

    @property
    def label(self) -> str:
        return f"{self.short_side}px" if self.short_side else ""

    def _reads(self) -> Iterator[JobId | None]:
        yield from (self.download, self.sized_for)


class Split(Job):
    step = "split"
    runner = "headstart.data.splitting:split"
    waits_for_check = True  # which reports an impossible split once, not for each seed
    bundled_as = "splits"
    not_fingerprinted: ClassVar[Any] = {"dataset": True, "of_sources": {"__all__": {"dataset"}}}

    dataset: str
    pack: JobId
    spc: str
    seed: int
    score_on: Literal["test", "unused", "validation"]
    validation: str | None = None
    of_sources: list["Split"] = Field(default=[])  # whose images are not scored on

    @property
    def label(self) -> str:
        return f"spc{self.spc}-seed{self.seed}"

    def _reads(self) -> Iterator[JobId | None]:
        yield from (split.pack for split in (self, *self.of_sources))


class Pretrain(Job):
    step = "pretrain"
    runner = "headstart.training.pretraining:pretrain"
    version = (1, TRAINING_VERSION)
    waits_for_check = True
    trains = True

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

    def _reads(self) -> Iterator[JobId | None]:
        yield from (self.pack, self.split)


class Transfer(Job):
    """A job on one source net and one subset of a target. It walks the net's checkpoints."""

    waits_for_check = True
    trains = True
    bundled_as = "fits"

    source: JobId
    checkpoints: list[str]  # empty for imported weights
    pack: JobId
    split: JobId
    seed: int
    recipe: Recipe
    folds: int  # 0 where no alpha is cross-validated

    def _reads(self) -> Iterator[JobId | None]:
        yield from (self.source, self.pack, self.split)


class Disentangle(Transfer):
    step = "disentangle"
    runner = "headstart.transfer.disentangling:disentangle"
    version = (1, TRAINING_VERSION)

    settings: Disentangling

    @property
    def label(self) -> str:
        return f"seed{self.seed}"


class MethodChoice(Settings):
    name: str
    version: int
    options: dict[str, float]
    code: str | None = None  # of a user's method


class Finetune(Transfer):
    step = "finetune"
    runner = "headstart.transfer.finetuning:finetune"
    version = (1, TRAINING_VERSION)

    method: MethodChoice
    alphas: list[float]
    tunings: dict[str, Recipe] = Field(default={})  # cross-validated with the alphas, by name
    drop_losers: bool = False
    alpha_from: JobId | None = None  # a job that has chosen alpha on the same images
    alpha_scales: list[float] = Field(default=[1.0])
    disentangler: JobId | None = None
    curves: bool

    @property
    def label(self) -> str:
        return f"{self.method.name}-seed{self.seed}"

    def _reads(self) -> Iterator[JobId | None]:
        yield from (*super()._reads(), self.disentangler, self.alpha_from)


class Select(Job):
    step = "select"
    runner = "headstart.transfer.selecting:select"
    version = (2, TRAINING_VERSION)
    waits_for_check = True
    trains = True
    bundled_as = "fits"

    of: list[Transfer]  # one for each source
    settings: Selecting

    @property
    def label(self) -> str:
        return f"seed{self.of[0].seed}"

    def _reads(self) -> Iterator[JobId | None]:
        yield from (need for transfer in self.of for need in transfer.needs)


class Represent(Job):
    step = "represent"
    runner = "headstart.transfer.representing:represent"
    trains = True
    bundled_as = "fits"

    disentangler: JobId
    of: Disentangle

    def _reads(self) -> Iterator[JobId | None]:
        yield from (self.disentangler, *self.of.needs)


class Probe(Job):
    step = "probe"
    runner = "headstart.transfer.probing:probe"
    version = (2, TRAINING_VERSION)
    trains = True
    bundled_as = "fits"

    disentangler: JobId
    of: Disentangle
    pack: JobId  # of the source's task
    split: JobId

    def _reads(self) -> Iterator[JobId | None]:
        yield from (self.disentangler, *self.of.needs, self.pack, self.split)


class ModelUse(Settings):
    key: str
    model: str
    weights: JobId | None = None
    image_size: int | None = None
    methods: list[MethodChoice]
    frozen_stages: int = 0
    rescales: bool = False


class SplitUse(Settings):
    key: str
    split: Split
    folds: int


class Check(Job):
    step = "check"
    runner = "headstart.transfer.checking:check"

    models: list[ModelUse]
    splits: list[SplitUse]

    def _reads(self) -> Iterator[JobId | None]:
        yield from (use.weights for use in self.models)
        yield from (need for use in self.splits for need in use.split.needs)


class Cell(Settings):
    """A job, under the names that the study gives to its parts."""

    job: JobId
    experiment: str
    source: str
    source_net: int
    target: str
    spc: str
    variant: str = ""
    method: str = ""
    picks: bool = False  # whether its experiment picks a method by cross-validation


class Search(Job):
    step = "search"
    runner = "headstart.search.searching:search"
    version = (2, TRAINING_VERSION)
    trains = True

    sources: dict[str, JobId]
    pack: JobId
    split: JobId
    spc: str
    image_size: int
    minutes: float
    max_parameters: float | None = None
    balance: bool = True
    flip: Switch = AUTO

    def _reads(self) -> Iterator[JobId | None]:
        yield from (*self.sources.values(), self.pack, self.split)


class Entrant(Settings):
    cell: Cell
    of: Finetune


class Refit(Job):
    step = "refit"
    runner = "headstart.export.refitting:refit"
    version = 2
    trains = True

    entries: list[Entrant]

    def _reads(self) -> Iterator[JobId | None]:
        yield from (need for entry in self.entries for need in (entry.cell.job, *entry.of.needs))


class Context(Settings):
    """How and where a job runs, which does not change what it is."""

    workspace: Workspace
    device: str = "auto"
    threads: int = 1
    jobs_per_gpu: int = 1
    save_minutes: float = 2.0
