"""The fit is the unit of fine-tuning, and these jobs ask for fits or prepare them."""

from itertools import product
from math import ceil
from statistics import fmean
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from pydantic import Field

from headstart.jobs.job import TRAINING_VERSION, Cost, Inputs, Job
from headstart.jobs.sources import MethodChoice
from headstart.jobs.workspace import JobId
from headstart.study.declarations import declaration
from headstart.study.experiment import Selecting
from headstart.study.fields import Option, Settings
from headstart.study.recipe import Disentangling, Recipe

if TYPE_CHECKING:
    from headstart.jobs.costs import Costs

FIT_VERSION = (1, TRAINING_VERSION)
PREDICTION_BYTES = 80
MOST_REPRESENTED = 2000  # images


class Fold(NamedTuple):
    number: int
    among: int


def part_name(fold: Fold | None) -> str:
    return f"fold{fold.number}" if fold else "all"


def built_in(method: str) -> MethodChoice:
    declared = declaration(method)
    return MethodChoice(name=method, version=declared.version, options=dict(declared.options))


class Start(Settings):
    """A training on a target starts from one checkpoint, and learns from one set of images."""

    source: JobId
    checkpoint: str
    pack: JobId
    split: JobId
    seed: int
    recipe: Recipe
    fold: Fold | None = None  # which is held out


class Fit(Start):
    """A fit is one fine-tune. It is scored on its held-out fold, or else on the scored images."""

    method: MethodChoice
    alpha: float = 0.0
    disentangler: JobId | None = None
    curves: bool = False
    input_size: int | None = None  # of the network, if it differs from that of the crops


class Transfer(Job):
    """A transfer is a job on one source net and one subset. It walks the net's checkpoints."""

    waits_for_check = True
    trains = True

    source: JobId
    checkpoints: list[str]  # empty for imported weights
    pack: JobId
    split: JobId
    seed: int
    recipe: Recipe
    folds: int  # 0 where no alpha is cross-validated

    def reads(self) -> Inputs:
        return {"source": [self.source], "pack": [self.pack], "split": [self.split]}

    def networks(self) -> list[tuple[JobId, Recipe]]:
        return [(self.source, self.recipe)]

    def start(self, checkpoint: str, fold: Fold | None = None, **changes: object) -> dict[str, Any]:
        """Returns the fields of a `Start`."""
        shared = {name: getattr(self, name) for name in ("source", "pack", "split", "seed")}
        return shared | {"recipe": self.recipe, "checkpoint": checkpoint, "fold": fold} | changes

    @property
    def parts(self) -> list[Fold | None]:
        """These are the sets that it learns from: all but each fold in turn, and then all."""
        return [*(Fold(number, self.folds) for number in range(self.folds)), None]

    def _part_sizes(self, costs: "Costs") -> list[float]:
        images = costs.split(self.split).train
        return [images * (1 - 1 / fold.among) if fold else images for fold in self.parts]


def reads_of(jobs: list[Any]) -> Inputs:
    """Joins the inputs of jobs of one kind."""
    each = [job.reads() for job in jobs]
    return {name: [need for reads in each for need in reads[name]] for name in each[0]}


class Disentangle(Transfer):
    step = "disentangle"
    runner = "headstart.transfer.disentangling:disentangle"
    version = (1, TRAINING_VERSION)

    settings: Disentangling

    @property
    def label(self) -> str:
        return f"seed{self.seed}"

    def cost(self, costs: "Costs") -> Cost:
        speed = costs.speed(self.source, self.recipe)
        each = (speed.disentangling(self.settings, n, self.recipe) for n in self._part_sizes(costs))
        return Cost((len(self.checkpoints) or 1) * sum(each))


class Candidate(NamedTuple):
    alpha: float
    tuning: str  # the name of one of a job's recipes


class Finetune(Transfer):
    step = "finetune"
    runner = "headstart.transfer.finetuning:finetune"
    version = FIT_VERSION

    method: MethodChoice
    alphas: list[float]
    tunings: dict[str, Recipe] = Field(default={})  # cross-validated with the alphas, by name
    tuned_options: dict[str, dict[str, Option]] = Field(default={})  # of those that change them
    drop_losers: bool = False
    races: bool = False  # which drops them too, and ends once one is left
    choose_by: Literal["loss", "accuracy"] = "accuracy"
    alpha_from: JobId | None = None  # a job that has chosen alpha on the same images
    alpha_scales: list[float] = Field(default=[1.0])
    disentangler: JobId | None = None
    curves: bool

    @property
    def label(self) -> str:
        return f"{self.method.name}-seed{self.seed}"

    def reads(self) -> Inputs:
        return super().reads() | {"disentangler": [self.disentangler], "alpha": [self.alpha_from]}

    @property
    def recipes(self) -> dict[str, Recipe]:
        return self.tunings or {"": self.recipe}

    @property
    def candidates(self) -> list[Candidate]:
        return [Candidate(alpha, tuning) for tuning, alpha in product(self.recipes, self.alphas)]

    def method_with(self, tuning: str) -> MethodChoice:
        options = self.tuned_options.get(tuning, self.method.options)
        return self.method.model_copy(update={"options": options})

    def fit(self, checkpoint: str, candidate: Candidate, fold: Fold | None = None) -> Fit:
        return Fit(
            **self.start(checkpoint, fold, recipe=self.recipes[candidate.tuning]),
            method=self.method_with(candidate.tuning),
            alpha=candidate.alpha,
            disentangler=self.disentangler,
            curves=self.curves and not fold,
        )

    def fit_seconds(self, costs: "Costs", images: float, scored: float) -> float:
        speed, method = costs.speed(self.source, self.recipe), self.method.name
        training = fmean(speed.training(method, images, recipe) for recipe in self.recipes.values())
        return training + scored * speed.forward

    def cost(self, costs: "Costs") -> Cost:
        speed, (whole, scored) = costs.speed(self.source, self.recipe), costs.split(self.split)
        *folds, _ = sizes = self._part_sizes(costs)
        scorings = self.recipe.epochs if self.curves else 1
        seconds = len(self.alpha_scales) * self.fit_seconds(costs, whole, scored * scorings)
        seconds += speed.loading + sum(speed.preparing(self.method, images) for images in sizes)
        cv_fits, field, share = 0, len(self.candidates), costs.share_not_stored(self)
        for images in folds:
            if self.races and field == 1:
                break
            seconds += share * field * self.fit_seconds(costs, images, whole - images)
            cv_fits, field = (
                cv_fits + field,
                ceil(field / 2) if self.drop_losers or self.races else field,
            )
        checkpoints = len(self.checkpoints) or 1
        final_fits = checkpoints * len(self.alpha_scales)
        return Cost(
            seconds=checkpoints * seconds,
            disk=final_fits * scored * PREDICTION_BYTES,
            final_fits=final_fits,
            cv_fits=round(share * checkpoints * cv_fits),
        )


class Select(Job):
    step = "select"
    runner = "headstart.transfer.selecting:select"
    version = (2, TRAINING_VERSION)
    waits_for_check = True
    trains = True
    made_in = "store"

    of: list[Transfer]  # one for each source
    settings: Selecting

    @property
    def label(self) -> str:
        return f"seed{self.of[0].seed}"

    def reads(self) -> Inputs:
        return reads_of(self.of)

    def networks(self) -> list[tuple[JobId, Recipe]]:
        return [(of.source, of.recipe) for of in self.of]

    def short_recipe(self, of: Transfer) -> Recipe:
        return of.recipe.shortened(self.settings.epochs_of(of.recipe))

    def cost(self, costs: "Costs") -> Cost:
        scoring, short_fits, folds = 0.0, [], self.settings.folds
        for of in self.of:
            speed, images = costs.speed(of.source, of.recipe), costs.split(of.split).train
            checkpoints = len(of.checkpoints) or 1
            scoring += checkpoints * (speed.loading + images * speed.forward)
            each = speed.training("none", images * (1 - 1 / folds), self.short_recipe(of))
            short_fits += checkpoints * [folds * each]
        leaders = self.settings.leaders_of(len(short_fits))
        return Cost(scoring + leaders * fmean(short_fits), cv_fits=leaders * folds)


class OnDisentangler(Job):
    """This is a job that looks at images through a source and its disentangler."""

    trains = True
    made_in = "store"

    disentangler: JobId
    of: Disentangle

    def reads(self) -> Inputs:
        return self.of.reads() | {"disentangler": [self.disentangler]}

    def networks(self) -> list[tuple[JobId, Recipe]]:
        return self.of.networks()


class Represent(OnDisentangler):
    step = "represent"
    runner = "headstart.transfer.representing:represent"

    def cost(self, costs: "Costs") -> Cost:
        images = min(MOST_REPRESENTED, costs.split(self.of.split).scored)
        return Cost(images * costs.speed(*self.networks()[0]).forward)


class RepresentFit(Job):
    """This job trains a final fit again, since fits keep no weights, and looks through it."""

    step = "represent_fit"
    runner = "headstart.transfer.representing:represent_fit"
    version = FIT_VERSION
    trains = True
    made_in = "store"

    fits: JobId
    of: Finetune

    @property
    def label(self) -> str:
        return self.of.label

    def reads(self) -> Inputs:
        return self.of.reads() | {"fits": [self.fits]}

    def networks(self) -> list[tuple[JobId, Recipe]]:
        return self.of.networks()

    def cost(self, costs: "Costs") -> Cost:
        train, scored = costs.split(self.of.split)
        return Cost(self.of.fit_seconds(costs, train, 2 * min(MOST_REPRESENTED, scored)))


class ScoreSourceTask(OnDisentangler):
    step = "probe"
    runner = "headstart.transfer.source_task:score_source_task"
    version = (2, TRAINING_VERSION)

    pack: JobId  # of the source's task
    split: JobId

    def reads(self) -> Inputs:
        return super().reads() | {"task_pack": [self.pack], "task_split": [self.split]}

    def cost(self, costs: "Costs") -> Cost:
        return Cost(sum(costs.split(self.split)) * costs.speed(*self.networks()[0]).forward)
