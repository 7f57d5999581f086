"""No transfer: the source's architecture and the same recipe, from random weights."""

from headstart.methods.base import Method
from headstart.models.network import Network
from headstart.study.recipe import Recipe


class Scratch(Method):
    name = "scratch"
    title = "Scratch"
    version = 1

    def student(self, alpha: float) -> Network:
        task = self.task
        fresh = Network(task.source.card, 1).place(task.images.device, task.source.precision)
        return fresh.with_new_head(task.classes, task.seed)

    def recipe(self, given: Recipe) -> Recipe:
        """Sparing a backbone that knows nothing would only weaken this baseline."""
        return given.model_copy(update={"backbone_lr": None, "frozen_stages": 0, "adapter_rank": 0})
