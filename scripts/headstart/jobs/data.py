"""These jobs fetch, pack and split images."""

from typing import TYPE_CHECKING, Literal

from pydantic import Field

from headstart.jobs.job import Cost, Inputs, Job
from headstart.jobs.workspace import JobId
from headstart.study.catalogue import RemoteFile
from headstart.study.labels import Columns

if TYPE_CHECKING:
    from headstart.jobs.costs import Costs

ROW_BYTES = 900  # what a pack holds of an image beside its pixels, mostly its thumbnail


class Download(Job):
    step = "download"
    runner = "headstart.data.download:download"
    made_in = "shared"

    files: list[RemoteFile]

    @property
    def label(self) -> str:
        return self.files[0].name

    def cost(self, costs: "Costs") -> Cost:
        return Cost(disk=sum(file.size or 0 for file in self.files))


class Pack(Job):
    step = "pack"
    runner = "headstart.data.packing:pack"
    version = 3
    not_fingerprinted = frozenset({"dataset", "path", "more"})

    dataset: str
    path: str | None = None
    content: str | None = None
    more: list[str] | None = None  # further training images
    more_contents: list[str] | None = None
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
    sized_for: JobId | None = None  # weights whose input size sets the short side

    @property
    def label(self) -> str:
        return f"{self.short_side}px" if self.short_side else ""

    def reads(self) -> Inputs:
        return {"download": [self.download], "sized_for": [self.sized_for]}

    def cost(self, costs: "Costs") -> Cost:
        size = costs.pack(self.id)
        return Cost(
            seconds=size.images * size.seconds_each,
            disk=size.images * (size.bytes_each + ROW_BYTES),
            megabytes=size.images / 100,  # CIFAR's pickles are read whole
        )


class Unlabelled(Job):
    step = "unlabelled"
    runner = "headstart.data.unlabelled:pack_unlabelled"
    not_fingerprinted = frozenset({"path"})

    path: str
    content: str
    pack: JobId  # of the labelled images
    most: int
    skip_unreadable: bool = False

    def reads(self) -> Inputs:
        return {"pack": [self.pack]}

    def cost(self, costs: "Costs") -> Cost:
        size = costs.pack(self.pack)
        return Cost(self.most * size.seconds_each, self.most * (size.bytes_each + ROW_BYTES))


class Split(Job):
    step = "split"
    runner = "headstart.data.splitting:split"
    waits_for_check = True  # which reports an impossible split once, not for each seed
    not_fingerprinted = frozenset({"dataset"})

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

    def reads(self) -> Inputs:
        return {"pack": [self.pack], "packs_of_sources": [split.pack for split in self.of_sources]}
