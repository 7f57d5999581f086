"""These jobs make a model to keep."""

from typing import TYPE_CHECKING

from headstart.jobs.fits import Finetune, reads_of
from headstart.jobs.job import TRAINING_VERSION, Cell, Cost, Inputs, Job
from headstart.jobs.workspace import JobId
from headstart.study.comparing import OTHER_STEPS_SECONDS
from headstart.study.fields import Settings
from headstart.study.recipe import AUTO, Recipe, Switch

if TYPE_CHECKING:
    from headstart.jobs.costs import Costs

SEARCH_MEGABYTES = 4000


class Search(Job):
    step = "search"
    runner = "headstart.search.searching:search"
    version = (4, TRAINING_VERSION)
    trains = True
    made_in = "store"

    sources: dict[str, JobId]
    pack: JobId
    split: JobId
    spc: str
    image_size: int
    minutes: float
    max_parameters: float | None = None
    max_ms: float | None = None
    unlabelled: JobId | None = None
    draft: str = ""  # if it only tests the first model of a search that was stopped
    train_on_test: bool = False
    balance: bool = True
    flip: Switch = AUTO

    def reads(self) -> Inputs:
        images: Inputs = {"pack": [self.pack], "split": [self.split]}
        return {"source": [*self.sources.values()], **images, "unlabelled": [self.unlabelled]}

    def cost(self, costs: "Costs") -> Cost:
        seconds = 60 * self.minutes - OTHER_STEPS_SECONDS
        return Cost(seconds, final_fits=2, megabytes=SEARCH_MEGABYTES)


class Entrant(Settings):
    cell: Cell
    of: Finetune


class Refit(Job):
    step = "refit"
    runner = "headstart.export.refitting:refit"
    version = 3
    trains = True
    made_in = "store"

    entries: list[Entrant]

    def reads(self) -> Inputs:
        inputs = reads_of([entry.of for entry in self.entries])
        del inputs["alpha"]  # as every entrant chooses its own
        return inputs | {"fits": [entry.cell.job for entry in self.entries]}

    def networks(self) -> list[tuple[JobId, Recipe]]:
        return [(entry.of.source, entry.of.recipe) for entry in self.entries]

    def cost(self, costs: "Costs") -> Cost:
        entrants = (entry.of for entry in self.entries)
        return Cost(max(of.fit_seconds(costs, *costs.split(of.split)) for of in entrants))
