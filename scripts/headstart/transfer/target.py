"""What the jobs on one source net and one subset of a target all start from."""

from functools import cached_property

from headstart.data.batches import ImageSet
from headstart.data.packed import read_pack
from headstart.data.splitting import SPLIT_FILE, Split, Subset
from headstart.jobs.records import IMAGES_FILE
from headstart.jobs.specs import Context, Transfer
from headstart.jobs.workspace import JobId
from headstart.models.checkpoints import distinct_checkpoints, load_source
from headstart.models.network import Network
from headstart.models.rescaling import rescale
from headstart.study.card import CARD_FILE, Card
from headstart.study.inputs import BEST
from headstart.study.recipe import Recipe
from headstart.training.device import precision, start_device


class Images:
    """A split's images, on the job's device."""

    def __init__(
        self, pack: JobId, split: JobId, recipe: Recipe, size: int, context: Context
    ) -> None:
        self.device, self.size = start_device(context), size
        self.precision = precision(recipe, self.device)
        self.pack = read_pack(context.workspace.folder(pack))
        self.split = Split.read(context.workspace.folder(split) / SPLIT_FILE)
        self.fingerprint = (context.workspace.folder(split) / IMAGES_FILE).read_text()
        self.recipe = recipe.settled(self.pack.preprocessing)
        self.train = self._load(self.split.train)
        self._places = {row: place for place, row in enumerate(self.split.train.rows)}

    def _load(self, subset: Subset) -> ImageSet:
        images = ImageSet.load(self.pack, subset, self.size, self.device)
        return images.balanced(len(self.split.classes)) if self.recipe.balance else images

    def images(self, part_of_train: Subset) -> ImageSet:
        return self.train[[self._places[row] for row in part_of_train.rows]]

    def resolved(self, recipe: Recipe) -> dict[str, object]:
        return recipe.settled(self.pack.preprocessing).resolved(self.size)

    @cached_property
    def scored(self) -> ImageSet:
        return self._load(self.split.scored)


class Target(Images):
    def __init__(self, job: Transfer, context: Context) -> None:
        self._rescale = job.recipe.rescale
        self._source_folder = context.workspace.folder(job.source)
        self.card = Card.read(self._source_folder / CARD_FILE)
        size = job.recipe.image_size or self.card.image_size
        super().__init__(job.pack, job.split, job.recipe, size, context)
        self.checkpoints = distinct_checkpoints(self._source_folder, job.checkpoints)
        # For steps that have no epoch axis: the best checkpoint if it is wanted, else the latest.
        self.preferred = self.checkpoints[-1]
        if BEST in job.checkpoints and BEST not in self.checkpoints:
            self.preferred = str(self.card.best_epoch)

    def epoch(self, checkpoint: str) -> int | None:
        """None for published weights."""
        if checkpoint == BEST:
            return self.card.best_epoch
        return int(checkpoint) if checkpoint.isdecimal() else None

    def source(self, checkpoint: str) -> Network:
        network = load_source(self._source_folder, checkpoint, self.size)
        if self._rescale:
            rescale(network, self._rescale)
        return network.place(self.device, self.precision)
