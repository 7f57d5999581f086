"""A search fine-tunes in two ways, with a study's methods and recipes, each sized to its time."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from headstart.errors import InputError
from headstart.jobs.fits import Fit, Fold, built_in
from headstart.models.adapters import adaptable
from headstart.search.frozen_sources import FrozenSource, sizes_for, source_at
from headstart.search.searcher import Searcher, passing
from headstart.study.card import LAST_MAP
from headstart.study.recipe import SMALL_IMAGE

METHOD = "centroids"
EPOCH_IMAGES = 64
# Training shows so many images: too few to bother, enough to spend on pixels, and all that helps.
LEAST_SHOWN, ENOUGH_SHOWN, MOST_SHOWN = 500, 1600, 6000
ENOUGH_PASSES, MOST_PASSES = 5, 30  # where these are more
GOOD_SIZE = 168  # px. A larger source is not worth fewer, and small images are not worth more.
SHARED: dict[str, Any] = {"optimizer": "adamw", "schedule": "cosine", "weight_decay": 0.01}
SHARED |= {"label_smoothing": 0.1, "epoch_images": EPOCH_IMAGES}


def can_be_adapted(source: FrozenSource) -> bool:
    try:
        return bool(adaptable(source.network))
    except InputError:
        return False


@dataclass(frozen=True)
class Tuning:
    searcher: Searcher
    source: FrozenSource
    adapts: bool  # or else it trains every weight
    changes: dict[str, Any]  # to the images
    fold: Fold | None
    passed: int  # the training images that the head is then fitted on
    epochs: int = 1

    @property
    def title(self) -> str:
        way = "a low-rank adapter on" if self.adapts else "plain fine-tuning of"
        return f"{way} {self.source.title}"

    def _settings(self) -> dict[str, Any]:
        has_norms = bool(self.source.network.batch_norms())
        # On a CPU, smaller batches give more steps in the time, and need less memory.
        wants_more = has_norms and self.source.size <= GOOD_SIZE
        size = 16 if wants_more or self.searcher.target.device.type != "cpu" else 8
        if self.adapts:
            return {"adapter_rank": 8, "lr": 1e-4, "backbone_lr": 1e-3, "batch_size": size}
        # Layers before BatchNorm take far higher rates than the others bear.
        rate = 1e-3 if has_norms else 2e-5 if LAST_MAP in self.source.taps else 1e-4
        return {"lr": 1e-3, "backbone_lr": rate, "batch_size": size}

    @property
    def fit(self) -> Fit:
        start, length = self.searcher.start, {"epochs": self.epochs, "warmup": self.epochs / 10}
        shift = {"shift": 0} if "crop_scale" in self.changes else {}
        recipe = start.recipe.model_copy(
            update=SHARED | self._settings() | self.changes | length | shift
        )
        start = start.model_copy(
            update={"source": self.source.job, "recipe": recipe, "fold": self.fold}
        )
        return Fit(**vars(start), method=built_in(METHOD), input_size=self.source.size)

    def _shown(self, images: int, passes: int) -> int:
        return max(images, passes * self.searcher.target.train.epoch_size)

    @property
    def enough(self) -> int:
        return self._shown(ENOUGH_SHOWN, ENOUGH_PASSES)

    @property
    def afterwards(self) -> float:
        """The trained network then needs so many seconds."""
        return passing(self.passed, [self.source]) + self.searcher.to_end([self.source])

    def guess_shown(self, seconds: float, size: int) -> float:
        """Guesses how many images it could train on in this time, at this size."""
        scale = (size / self.source.size) ** 2
        each = scale * self.source.seconds_in_torch * (2.6 if self.adapts else 3.6)
        return (seconds - scale * self.afterwards) / each

    def sized(self, seconds: float, allows: Callable[[FrozenSource], bool]) -> "Tuning | None":
        """Takes the most pixels that leave enough steps, or else the fewest."""
        source, target = self.source, self.searcher.target
        most = GOOD_SIZE if target.size <= SMALL_IMAGE else source.size
        sizes = sizes_for(min(most, target.card(source.job).image_size))
        if self.guess_shown(seconds, sizes[-1]) < min(LEAST_SHOWN, MOST_SHOWN):
            return None
        for size in sizes:
            if size == sizes[-1] or self.guess_shown(seconds, size) >= self.enough:
                if size != source.size:
                    source = source_at(size, source.name, source.job, target)
                if allows(source):
                    return replace(self, source=source)
        return None

    def timed(self, keep: float) -> "Tuning":
        """Takes as many epochs as leave `keep` seconds, by a timing of real steps."""
        searcher, most = self.searcher, self._shown(MOST_SHOWN, MOST_PASSES) // EPOCH_IMAGES
        each = searcher.fitter.epoch_seconds(self.fit)
        starting = min(len(searcher.target.train), 10 * searcher.folds.classes)
        seconds = (
            searcher.clock.left - keep - self.afterwards - starting * self.source.seconds_in_torch
        )
        return replace(self, epochs=min(most, int(seconds / each)))
