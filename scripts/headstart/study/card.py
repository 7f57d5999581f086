"""What is needed, beside the weights, to rebuild a source or an exported model and feed it."""

from pathlib import Path
from typing import Any, Final, Literal

from pydantic import Field

from headstart.study.fields import Settings
from headstart.study.inputs import BEST
from headstart.study.preprocessing import Preprocessing
from headstart.study.recipe import short_side
from headstart.study.record import Record

CARD_FILE = "source.json"
IMPORTED = "weights"  # the one checkpoint of published weights
HUB, LOCAL = "hf-hub:", "local-dir:"  # before a repository or a folder, as in timm


def checkpoint_file(folder: Path, checkpoint: str) -> Path:
    return folder / f"{'epoch-' if checkpoint.isdecimal() else ''}{checkpoint}.safetensors"


class Card(Record):
    model: str
    image_size: int
    mean: tuple[float, float, float]
    std: tuple[float, float, float]
    best_epoch: int | None = None
    licence: str | None = None  # of published weights
    crop_share: float | None = None  # of the short side, when it was evaluated: timm's crop_pct
    interpolation: Literal["bilinear", "bicubic"] = "bilinear"
    # How timm builds a model that came from a hub repository or a folder.
    architecture: str | None = None
    arguments: dict[str, Any] = Field(default={})
    # Set where timm's classifier stays in the backbone, since a linear head cannot stand for it.
    backbone_classes: int | None = None

    @property
    def short_side(self) -> int:
        """The short side at which the source was evaluated, before its centre was cropped."""
        if self.crop_share is None:
            return short_side(self.image_size, None)
        return int(self.image_size / min(1, self.crop_share))

    def epoch(self, checkpoint: str) -> int | None:
        """Returns None for published weights."""
        if checkpoint == BEST:
            return self.best_epoch
        return int(checkpoint) if checkpoint.isdecimal() else None

    def distinct(self, checkpoints: list[str]) -> list[str]:
        """Leaves `best` out where it is one of the other epochs, so that it is fitted once."""
        is_repeat = str(self.best_epoch) in checkpoints
        return [name for name in checkpoints if not (name == BEST and is_repeat)] or [IMPORTED]

    def preferred(self, checkpoints: list[str]) -> str:
        """Returns the best checkpoint if it is among these, and otherwise the latest."""
        distinct = self.distinct(checkpoints)
        is_best_a_repeat = BEST in checkpoints and BEST not in distinct
        return str(self.best_epoch) if is_best_a_repeat else distinct[-1]


MODEL_FILE, WEIGHTS_FILE, ONNX_FILE = "model.json", "model.safetensors", "model.onnx"
QUICK_FILE, FAMILIARITY_FILE, KNOWN_FILE = "quick.onnx", "familiarity.npz", "known.npz"
# What a member reads from its network, besides the mean output of any of its layers.
POOLED, LAST_MAP = "pooled", "last map"


View = Literal["mirrored", "turned"]
MIRRORED: Final = "mirrored"
TURNED: Final = "turned"  # by a quarter


class MemberCard(Settings):
    source: Card
    taps: list[str]
    views: list[View] = Field(default=[])  # whose features are averaged with the image's own


class ModelCard(Record):
    """An exported model. An image is resized to `short_side`, and then cropped or squeezed."""

    classes: list[str]
    short_side: int
    image_size: int
    precision: Literal["float32", "bfloat16"]  # in which it was evaluated
    quick: bool = False  # whether it was evaluated, and runs on a CPU, as its quick file
    members: list[MemberCard]
    preprocessing: Preprocessing = Field(default_factory=Preprocessing)
