"""How a network, and how TRED's disentangler, is trained."""

from collections.abc import Mapping
from math import cos, pi
from typing import Annotated, Any, Final, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    PositiveFloat,
    PositiveInt,
    TypeAdapter,
    ValidationError,
    model_validator,
)
from pydantic.types import NonNegativeFloat, NonNegativeInt

from headstart.errors import InputError
from headstart.study.fields import Settings, as_list
from headstart.study.preprocessing import Preprocessing

# Images up to this size are shifted, as is usual for CIFAR; larger ones are cropped.
SMALL_IMAGE = 64
Pixels = Annotated[int, Field(ge=8, le=2048)]
AUTO: Final = "auto"  # decided from the training images


def _switch(value: Any) -> Any:
    if str(value).lower() == AUTO:
        return AUTO
    try:
        return TypeAdapter(bool).validate_python(value)
    except ValidationError:
        raise InputError(f"'{value}' is not true, false or {AUTO}.") from None


Switch = Annotated[bool | Literal["auto"], BeforeValidator(_switch)]


def short_side(image_size: int, resize: int | None) -> int:
    """The short side at which images are packed: by default 256 for crops of 224."""
    return resize or (image_size if image_size <= SMALL_IMAGE else round(image_size * 256 / 224))


# The settings of a recipe that decide the batches that one set of images gives.
BATCHING = {"batch_size", "repeat", "shift", "flip", "crop_scale", "colour", "turns", "tilt"}
BATCHING |= {"epoch_images"}


class Recipe(Settings):
    """The defaults are the TRED paper's, but for those that the images decide."""

    epochs: PositiveInt = 40
    batch_size: int = Field(default=64, ge=2)
    optimizer: Literal["sgd", "adamw"] = "sgd"
    lr: PositiveFloat = 0.01
    backbone_lr: PositiveFloat | None = None
    schedule: Literal["steps", "cosine"] = "steps"
    warmup: NonNegativeFloat = 0.0
    lr_drops: Annotated[list[PositiveInt], BeforeValidator(as_list)] | None = None
    lr_factor: PositiveFloat = 0.1
    momentum: float = Field(default=0.9, ge=0, lt=1)
    nesterov: bool = False
    weight_decay: NonNegativeFloat = 0.0
    bn_momentum: float | None = Field(default=None, gt=0, le=1)
    frozen_stages: NonNegativeInt = 0
    adapter_rank: int = Field(default=0, ge=0, le=1024)
    rescale: PositiveFloat | None = None
    label_smoothing: float = Field(default=0.0, ge=0, lt=1)
    repeat: PositiveInt = 1
    epoch_images: int | None = Field(default=None, ge=2, le=10**7)
    image_size: Pixels | None = None
    resize: Pixels | None = None
    shift: NonNegativeInt | None = None
    flip: Switch = AUTO
    crop: Switch = AUTO
    crop_scale: float = Field(default=1.0, gt=0, le=1)
    colour: float = Field(default=0.0, ge=0, le=1)
    turns: bool = False
    tilt: float = Field(default=0.0, ge=0, le=180)
    balance: bool = True
    precision: Literal["auto", "float32", "bfloat16", "float16"] = "auto"

    @model_validator(mode="before")
    @classmethod
    def _one_value_each(cls, given: Any) -> Any:
        for key, value in given.items() if isinstance(given, dict) else ():
            if isinstance(value, list) and key != "lr_drops" and key in cls.model_fields:
                raise InputError(
                    f"{key} takes one value. List several under the experiment's vary, to "
                    "compare them, or under its tune, to cross-validate them."
                )
        return given

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.resize and self.resize < (self.image_size or self.resize + 1):
            raise InputError("resize needs an image_size that is no larger than it.")
        if self.resize and self.crop is False:
            raise InputError("resize is the size before cropping, so it needs crop.")
        if self.epoch_images and self.repeat > 1:
            raise InputError("give repeat or epoch_images, not both.")
        if self.nesterov and not self.momentum:
            raise InputError("nesterov needs a momentum above 0.")
        if self.nesterov and self.optimizer != "sgd":
            raise InputError("nesterov needs the optimizer sgd.")
        if self.warmup >= self.epochs:
            raise InputError(f"warmup must end before the last epoch, {self.epochs}.")
        if self.lr_drops and self.schedule == "cosine":
            raise InputError("a cosine schedule has no lr_drops.")
        if max(self.lr_drops or [0]) >= self.epochs:
            raise InputError(f"lr_drops must come before the last epoch, {self.epochs}.")
        return self

    def rate_share(self, step: int, steps_in_epoch: int) -> float:
        """The share of the full rates at a step, counted from 0."""
        warming = self.warmup * steps_in_epoch
        share = min(1.0, (step + 1) / (warming + 1))
        if self.schedule == "cosine":
            gone = max(0.0, step - warming) / (self.epochs * steps_in_epoch - warming)
            return share * (1 + cos(pi * gone)) / 2
        return share * self.lr_factor ** sum(step // steps_in_epoch >= drop for drop in self.drops)

    def shortened(self, epochs: int) -> "Recipe":
        """The same schedule, in so many epochs."""
        share = epochs / self.epochs
        drops = [max(1, round(drop * share)) for drop in self.drops]
        drops = [drop for drop in drops if drop < epochs]
        changes = {"epochs": epochs, "warmup": self.warmup * share, "lr_drops": drops}
        return self.model_copy(update=changes)

    def changed(self, changes: Mapping[str, Any]) -> "Recipe":
        """Takes values as a study file has them, where `none` clears a setting."""
        cleared = {key: None if str(v).lower() == "none" else v for key, v in changes.items()}
        try:
            return Recipe.model_validate(self.model_dump() | cleared)
        except ValidationError as error:
            [first, *_] = error.errors()
            cause = first.get("ctx", {}).get("error") or f"{first['msg']}, not {first['input']!r}."
            raise InputError(": ".join([*map(str, first["loc"][:1]), str(cause)])) from None

    @property
    def drops(self) -> list[int]:
        """By default the rate drops after 25 epochs of 40."""
        if self.schedule == "cosine":
            return []
        return [round(self.epochs * 25 / 40)] if self.lr_drops is None else self.lr_drops

    @property
    def changes_images(self) -> bool:
        """Whether it does more to them than to crop, shift and mirror."""
        return bool(self.crop_scale < 1 or self.colour or self.turns or self.tilt)

    @property
    def stated_crop(self) -> bool | None:
        """A recipe that gives the size before cropping asks for crops."""
        return (True if self.resize else None) if self.crop == AUTO else self.crop

    def settled(self, decided: Preprocessing) -> "Recipe":
        """With what the training images decided in place of `auto`."""
        flip = decided.flip if self.flip == AUTO else self.flip
        return self.model_copy(update={"flip": flip, "crop": decided.crop})

    def resolved(self, image_size: int) -> dict[str, object]:
        """Every setting, with those that follow from others filled in."""
        return self.model_dump(exclude={"precision"}) | {
            "lr_drops": self.drops,
            "image_size": image_size,
            "resize": short_side(image_size, self.resize),
            "shift": self.shift_at(image_size),
        }

    def shown(self, images: float) -> float:
        """An epoch shows so many images, of a set that has these."""
        return self.epoch_images or images * self.repeat

    def shift_at(self, image_size: int) -> int:
        if self.shift is not None:
            return self.shift
        return image_size // 8 if image_size <= SMALL_IMAGE and self.crop else 0


class Disentangling(Settings):
    """The paper's text fixes the epochs and the rate; docs/disentangler.md argues the rest."""

    design: Literal["gate", "spatial-gate", "gain", "spatial-gain", "residual", "free"] = (
        "spatial-gate"
    )
    lambda_di: NonNegativeFloat = 0.1
    lambda_re: NonNegativeFloat = 1.0
    lambda_ce: NonNegativeFloat = 1.0
    epochs: PositiveInt = 5
    min_steps: NonNegativeInt = 200
    lr: PositiveFloat = 0.01
