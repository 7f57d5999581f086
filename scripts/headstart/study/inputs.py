"""The datasets and sources that a study starts from."""

import re
from collections.abc import Callable
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    Field,
    PositiveFloat,
    PositiveInt,
    WrapValidator,
    model_validator,
)

from headstart.errors import InputError, unknown
from headstart.study.catalogue import RemoteFile, catalogue
from headstart.study.fields import ALL, Amount, Settings, Several, Text
from headstart.study.labels import Columns
from headstart.study.recipe import Recipe

VGG16 = "vgg16"
WRN = re.compile(r"wrn-(\d+)-([1-9]\d*)")
BUILT_IN_SIZE = 32
BEST = "best"
NONE = "none"


def is_built_in(model: str) -> bool:
    """Whether the architecture is one of ours, made for 32 px, and not one of timm's."""
    return model == VGG16 or WRN.fullmatch(model) is not None


def _possible_model(model: str) -> str:
    if re.match(r"wrn[-_\d]", model, re.IGNORECASE):
        depth, width = [*map(int, re.findall(r"\d+", model)), 1, 1][:2]
        nearest = f"wrn-{max(10, round((depth - 4) / 6) * 6 + 4)}-{max(1, width)}"
        if model != nearest:
            raise InputError(
                f"unknown model '{model}'. A WRN is named wrn-DEPTH-WIDTH, "
                f"with a depth of 10, 16, 22, 28, … Did you mean '{nearest}'?"
            )
    return model


class Located(Settings):
    """A file that may be fetched from an address."""

    url: str | None = Field(default=None, pattern=r"^https?://")
    sha256: (
        Annotated[str, Field(pattern=r"^[0-9a-fA-F]{64}$"), AfterValidator(str.lower)] | None
    ) = None

    @model_validator(mode="after")
    def _checksummed(self) -> Self:
        if (self.url is None) != (self.sha256 is None):
            raise InputError("url and sha256 go together: every download is checked.")
        return self

    def remote_files(self, *, unpack: bool) -> list[RemoteFile]:
        if self.url is None:
            return []
        name = re.sub(r"[^\w.-]|^\.+", "_", urlsplit(self.url).path.rpartition("/")[2]) or "file"
        checksum = f"sha256:{self.sha256}"
        return [RemoteFile(name=name, urls=[self.url], checksum=checksum, unpack=unpack)]


class Dataset(Located):
    path: str | None = Field(default=None, min_length=1)
    catalogue: str | None = None
    columns: Columns | None = None
    more: Several[Text] | None = None
    classes: Several[Text] | None = None
    limit: PositiveInt | None = None
    skip_unreadable: bool = False
    duplicates: Literal["near", "exact"] = "near"

    @model_validator(mode="after")
    def _one_origin(self) -> Self:
        if (self.url is None) == (self.path is None and self.catalogue is None):
            raise InputError("give a path, a catalogue name or both; or else a url.")
        if self.catalogue is not None and self.catalogue not in catalogue().datasets:
            raise unknown("catalogue name", self.catalogue, catalogue().datasets)
        return self


def _or_none(value: Any, as_amount: Callable[[Any], str]) -> str:
    return NONE if str(value).lower() in (NONE, "0", "0%") else as_amount(value)


class Pretraining(Settings):
    dataset: Text
    spc: Amount = ALL
    validation: Annotated[Amount, WrapValidator(_or_none)] = "10%"
    nets: PositiveInt = 1
    checkpoint_every: PositiveInt = 10
    bn_scale: PositiveFloat | None = None
    recipe: Recipe = Field(default_factory=Recipe)

    @model_validator(mode="after")
    def _leaves_images(self) -> Self:
        if self.recipe.rescale or self.recipe.frozen_stages or self.recipe.adapter_rank:
            raise InputError(
                "rescale, frozen_stages and adapter_rank belong in an experiment's recipe."
            )
        if self.validation == ALL:
            raise InputError("validation cannot take all the images.")
        return self

    @property
    def epochs_kept(self) -> list[int]:
        return [*range(0, self.recipe.epochs, self.checkpoint_every), self.recipe.epochs]

    @property
    def checkpoints(self) -> list[str]:
        """Only validation images can say which epoch is best."""
        return [*map(str, self.epochs_kept), *([] if self.validation == NONE else [BEST])]


class Source(Located):
    model: Annotated[str, AfterValidator(_possible_model)]
    weights: str | None = Field(default=None, min_length=1)
    pretrain: Pretraining | None = None
    source_accuracy: float | None = None
    mean: tuple[float, float, float] | None = None
    std: tuple[PositiveFloat, PositiveFloat, PositiveFloat] | None = None

    @model_validator(mode="after")
    def _one_origin(self) -> Self:
        origins = sum(origin is not None for origin in (self.weights, self.url, self.pretrain))
        if origins > 1:
            raise InputError("give only one of weights, url and pretrain.")
        if origins == 0 and is_built_in(self.model):
            raise InputError(f"{self.model} has no published weights: give weights or pretrain.")
        if self.pretrain and (self.mean or self.std):
            raise InputError("pretrain measures mean and std on its dataset: leave them out.")
        return self
