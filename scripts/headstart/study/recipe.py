"""How a network, and how TRED's disentangler, is trained."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, PositiveFloat, PositiveInt, model_validator
from pydantic.types import NonNegativeFloat, NonNegativeInt

from headstart.errors import InputError
from headstart.study.fields import Settings, as_list

# Images up to this size are shifted, as is usual for CIFAR; larger ones are cropped.
SMALL_IMAGE = 64
Pixels = Annotated[int, Field(ge=8, le=2048)]


def short_side(image_size: int, resize: int | None) -> int:
    """The short side at which images are packed: by default 256 for crops of 224."""
    return resize or (image_size if image_size <= SMALL_IMAGE else round(image_size * 256 / 224))


class Recipe(Settings):
    """The defaults are the TRED paper's."""

    epochs: PositiveInt = 40
    batch_size: int = Field(default=64, ge=2)
    lr: PositiveFloat = 0.01
    lr_drops: Annotated[list[PositiveInt], BeforeValidator(as_list)] | None = None
    lr_factor: PositiveFloat = 0.1
    momentum: float = Field(default=0.9, ge=0, lt=1)
    nesterov: bool = False
    weight_decay: NonNegativeFloat = 0.0
    bn_momentum: float | None = Field(default=None, gt=0, le=1)
    repeat: PositiveInt = 1
    image_size: Pixels | None = None
    resize: Pixels | None = None
    shift: NonNegativeInt | None = None
    flip: bool = True
    precision: Literal["auto", "float32", "bfloat16"] = "auto"

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.resize and self.resize < (self.image_size or self.resize + 1):
            raise InputError("resize needs an image_size that is no larger than it.")
        if self.nesterov and not self.momentum:
            raise InputError("nesterov needs a momentum above 0.")
        if max(self.lr_drops or [0]) >= self.epochs:
            raise InputError(f"lr_drops must come before the last epoch, {self.epochs}.")
        return self

    def rate(self, epoch: int) -> float:
        """The learning rate in an epoch, counted from 1. By default it drops after 25 of 40."""
        return self.lr * self.lr_factor ** sum(epoch > drop for drop in self.drops)

    @property
    def drops(self) -> list[int]:
        return [round(self.epochs * 25 / 40)] if self.lr_drops is None else self.lr_drops

    def resolved(self, image_size: int) -> dict[str, object]:
        """Every setting, with those that follow from others filled in."""
        return self.model_dump(exclude={"precision"}) | {
            "lr_drops": self.drops,
            "image_size": image_size,
            "resize": short_side(image_size, self.resize),
            "shift": self.shift_at(image_size),
        }

    def shift_at(self, image_size: int) -> int:
        if self.shift is not None:
            return self.shift
        return image_size // 8 if image_size <= SMALL_IMAGE else 0


class Disentangling(Settings):
    """The paper's text fixes the epochs and the rate; docs/disentangler.md argues the rest."""

    design: Literal["gate", "spatial-gate", "residual", "free"] = "spatial-gate"
    lambda_di: NonNegativeFloat = 0.1
    lambda_re: NonNegativeFloat = 1.0
    lambda_ce: NonNegativeFloat = 1.0
    epochs: PositiveInt = 5
    min_steps: NonNegativeInt = 200
    lr: PositiveFloat = 0.01
