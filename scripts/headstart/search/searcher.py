"""A searcher holds what all parts of a search share: its images, its limits and its notes."""

from collections.abc import Collection
from functools import cached_property
from pathlib import Path

from headstart.data.batches import ImageSet
from headstart.data.packed import read_pack
from headstart.data.splitting import Subset
from headstart.export.converting import conversion_seconds
from headstart.jobs.fits import Start
from headstart.jobs.job import Context
from headstart.jobs.models import Search
from headstart.jobs.records import JOB_FILE, USABLE_FILE, Finished, Tried, Usable
from headstart.search.clock import Clock
from headstart.search.feature_cache import FeatureCache
from headstart.search.frozen_sources import FrozenSource
from headstart.search.heldout import Folds, HeldOut
from headstart.storage import digest
from headstart.study.card import IMPORTED, checkpoint_file
from headstart.study.recipe import Recipe
from headstart.transfer.fitting import Fitter

SPEED_MARGIN = 1.15  # for a timing that was lucky
SLOWER = 1.25
ENDING_SECONDS = 8  # to fit the head, and to save and load the model
UNLABELLED_SHARE, CONVERTING_SHARE = 0.12, 0.15  # of the whole time, at most


def passing(images: int, sources: Collection[FrozenSource]) -> float:
    """Returns the seconds to keep for so many images, in case the machine slows down."""
    return SLOWER * images * sum(source.seconds_each for source in sources)


class Searcher:
    def __init__(self, job: Search, context: Context, folder: Path) -> None:
        self.job, self.context, self.folder = job, context, folder
        packs = [context.workspace.folder(name) for name in (job.pack, job.unlabelled) if name]
        self.clock = Clock(job.minutes, sum(Finished.read(p / JOB_FILE).seconds for p in packs))
        recipe = Recipe(image_size=job.image_size, flip=job.flip, balance=job.balance)
        # What all of its fits have in common. Each names its source.
        shared = {"pack": job.pack, "split": job.split, "seed": 0, "recipe": recipe}
        self.start = Start.model_validate(shared | {"source": "", "checkpoint": IMPORTED})
        self.fitter = Fitter(context)
        self.target = self.fitter.target(self.start)
        self.tests = len(self.target.split.scored.rows)
        self.folds = self.sample(None)
        self.tried: list[Tried] = []
        self.notes: list[str] = []
        self.unlabelled = self._unlabelled(packs[1]) if job.unlabelled else self.target.train[[]]

    def _unlabelled(self, folder: Path) -> ImageSet:
        usable, target = Usable.read(folder / USABLE_FILE), self.target
        self.notes.append(usable.in_words())
        if not usable.rows:
            return target.train[[]]
        subset = Subset(rows=usable.rows, labels=[0] * len(usable.rows))
        return ImageSet.load(read_pack(folder), subset, target.size, target.device)

    def weights_bytes(self, name: str) -> int:
        folder = self.context.workspace.folder(self.job.sources[name])
        return checkpoint_file(folder, IMPORTED).stat().st_size

    @cached_property
    def converts(self) -> bool:
        """Says whether the model is to run in ONNX Runtime, which a short search cannot afford."""
        seconds = conversion_seconds(max(map(self.weights_bytes, self.job.sources)) // 4)
        return self.target.device.type == "cpu" and seconds <= CONVERTING_SHARE * self.clock.whole

    def converting(self, sources: Collection[FrozenSource]) -> float:
        return self.converts * sum(conversion_seconds(source.parameters) for source in sources)

    def convert(self, sources: Collection[FrozenSource]) -> None:
        for source in sources if self.converts else ():
            source.convert()

    def cache(self, name: str, size: int) -> FeatureCache:
        target, context = self.target, self.context
        key = digest([self.job.sources[name], size, target.size, str(target.precision)])
        path = context.workspace.work / "features" / f"{key}.safetensors"
        return FeatureCache(
            path, target.pack.digests[target.split.train.rows], context.save_minutes
        )

    def sample(self, most: float | None, least_each: int | None = None) -> Folds:
        count = None if most is None else int(most)
        return Folds.of(self.target.split, count, least_each, balance=self.job.balance)

    def note(
        self,
        what: str,
        result: HeldOut | None = None,
        remark: str = "",
        sources: Collection[FrozenSource] = (),
    ) -> None:
        accuracy, images = (result.cv_accuracy, len(result.labels)) if result else (None, 0)
        speed = sum(source.milliseconds for source in sources) or None
        self.tried.append(
            Tried(what=what, accuracy=accuracy, images=images, remark=remark, milliseconds=speed)
        )
        score = [f"{accuracy:.1f}% of {images:,} held-out images"] if result else []
        print(f"{what[0].upper()}{what[1:]}: {', '.join([*score, *filter(None, [remark])])}.")

    def is_small_enough(self, sources: Collection[FrozenSource]) -> bool:
        most, classes = self.job.max_parameters, self.folds.classes
        return (
            not most or sum(s.parameters + classes * (s.width + 1) for s in sources) <= 1e6 * most
        )

    def is_quick_enough(self, sources: Collection[FrozenSource]) -> bool:
        most = self.job.max_ms
        return not most or SPEED_MARGIN * sum(source.milliseconds for source in sources) <= most

    def allows(self, sources: Collection[FrozenSource]) -> bool:
        """Says whether one model may hold all of these."""
        return self.is_small_enough(sources) and self.is_quick_enough(sources)

    def to_test(self, sources: Collection[FrozenSource]) -> float:
        return ENDING_SECONDS + passing(self.tests, sources)

    def to_end(self, sources: Collection[FrozenSource]) -> float:
        """Returns the seconds that a model of these needs for the unlabelled and test images."""
        learning = len(self.unlabelled) * sum(source.seconds_each for source in sources)
        return self.to_test(sources) + min(learning, UNLABELLED_SHARE * self.clock.whole)
