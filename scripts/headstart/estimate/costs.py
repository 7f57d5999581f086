"""Each job's fits, seconds and bytes, from its sizes and from timings on this device."""

from math import ceil
from statistics import fmean
from typing import NamedTuple, TypeVar

from headstart.estimate.sizes import PackSize, pack_size, split_size
from headstart.estimate.timing import Timer, import_seconds
from headstart.jobs import specs
from headstart.jobs.plan import Plan
from headstart.jobs.workspace import JobId
from headstart.methods.delta import DELTA
from headstart.models.architectures import native_size
from headstart.study.comparing import OTHER_STEPS_SECONDS
from headstart.study.inputs import is_built_in
from headstart.study.recipe import Recipe, short_side
from headstart.training.device import precision, start_device
from headstart.transfer.representing import MOST_IMAGES

SomeJob = TypeVar("SomeJob", bound=specs.Job)
PREDICTION_BYTES = 80
ROW_BYTES = 900  # what a pack holds of an image beside its pixels, mostly its thumbnail


class Cost(NamedTuple):
    seconds: float = 0.0
    disk: float = 0.0
    final_fits: int = 0
    cv_fits: int = 0


def _steps(images: float, recipe: Recipe) -> int:
    return ceil(images * recipe.repeat / recipe.batch_size)


class Estimator:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.device = start_device(plan.context)
        self._timers: dict[object, Timer] = {}
        self._packs: dict[JobId, PackSize] = {}

    def _job(self, job: JobId, kind: type[SomeJob]) -> SomeJob:
        found = self.plan.jobs[job]
        assert isinstance(found, kind)
        return found

    def _model(self, source: JobId) -> str:
        found = self.plan.jobs[source]
        assert isinstance(found, specs.Weights | specs.Pretrain)
        return found.model

    def _timer(self, model: str, recipe: Recipe) -> Timer:
        size = recipe.image_size or native_size(model)
        key = (model, size, recipe.batch_size, self.device, precision(recipe, self.device))
        if key not in self._timers:
            self._timers[key] = Timer(*key)
        return self._timers[key]

    def _pack(self, name: JobId) -> PackSize:
        if name not in self._packs:
            job = self._job(name, specs.Pack)
            side = job.short_side or short_side(native_size(self._model(job.sized_for or "")), None)
            self._packs[name] = pack_size(job, side, self.plan.workspace)
        return self._packs[name]

    def _split(self, name: JobId) -> tuple[int, int]:
        job = self._job(name, specs.Split)
        return split_size(job, self._pack(job.pack))

    def _start(self, model: str) -> float:
        extra = [] if is_built_in(model) else ["timm"]
        return import_seconds("headstart.transfer.finetuning", *extra)

    def _training_sets(self, job: specs.Transfer) -> list[float]:
        images, _ = self._split(job.split)
        return [*(images * (1 - 1 / job.folds) for _ in range(job.folds)), images]

    def _pretrain(self, job: specs.Pretrain) -> Cost:
        timer, (images, scored) = self._timer(job.model, job.recipe), self._split(job.split)
        epoch = timer.step("none").seconds(_steps(images, job.recipe), images * job.recipe.repeat)
        seconds = self._start(job.model) + job.recipe.epochs * (epoch + scored * timer.forward)
        return Cost(seconds, (len(job.epochs_kept) + 1) * timer.weights_bytes)

    def _disentangle(self, job: specs.Disentangle) -> Cost:
        model, seconds = self._model(job.source), 0.0
        timer, epochs = self._timer(model, job.recipe), job.settings.epochs
        for images in self._training_sets(job):
            steps = max(job.settings.min_steps, epochs * _steps(images, job.recipe))
            seen = images * job.recipe.repeat
            in_batch = seen / _steps(images, job.recipe)
            seconds += epochs * seen * timer.forward
            seconds += timer.disentangling(job.settings.design).seconds(steps, steps * in_batch)
        return Cost(self._start(model) + (len(job.checkpoints) or 1) * seconds)

    def _finetune(self, job: specs.Finetune) -> Cost:
        model, recipe = self._model(job.source), job.recipe
        timer, (whole, scored) = self._timer(model, recipe), self._split(job.split)

        def fit(images: float, evaluated: float, recipe: Recipe) -> float:
            epoch = timer.step(job.method.name).seconds(
                _steps(images, recipe), images * recipe.repeat
            )
            return recipe.epochs * epoch + evaluated * timer.forward

        *folds, _ = sets = self._training_sets(job)
        recipes = [*job.tunings.values()] or [recipe]
        scorings = recipe.epochs if job.curves else 1
        seconds = len(job.alpha_scales) * fit(whole, scored * scorings, recipes[0])
        cv_fits, field = 0, len(job.alphas) * len(recipes)
        for images in folds:
            seconds += field * fmean(fit(images, whole - images, own) for own in recipes)
            cv_fits, field = cv_fits + field, ceil(field / 2) if job.drop_losers else field
        if job.method.name == DELTA.name:
            most, exact = job.method.options["attention_images"], bool(job.method.options["exact"])
            seconds += sum(n * timer.forward + min(n, most) * timer.attention(exact) for n in sets)
        checkpoints = len(job.checkpoints) or 1
        final_fits = checkpoints * len(job.alpha_scales)
        return Cost(
            seconds=self._start(model) + checkpoints * (timer.building + seconds),
            disk=final_fits * scored * PREDICTION_BYTES,
            final_fits=final_fits,
            cv_fits=checkpoints * cv_fits,
        )

    def _select(self, job: specs.Select) -> Cost:
        looking, fits = 0.0, []
        for of in job.of:
            timer, (images, _) = (
                self._timer(self._model(of.source), of.recipe),
                self._split(of.split),
            )
            looking += (count := len(of.checkpoints) or 1) * (
                timer.building + images * timer.forward
            )
            shown = (job.settings.folds - 1) * images * job.settings.epochs_of(of.recipe)
            fits += count * [timer.step("none").seconds(_steps(shown, of.recipe), shown)]
        leaders = job.settings.leaders_of(len(fits))
        start = self._start(self._model(job.of[0].source))
        return Cost(start + looking + leaders * fmean(fits), cv_fits=leaders * job.settings.folds)

    def _looking(self, of: specs.Disentangle, images: int) -> Cost:
        model = self._model(of.source)
        return Cost(self._start(model) + images * self._timer(model, of.recipe).forward)

    def cost(self, job: specs.Job) -> Cost:
        match job:
            case specs.Download():
                return Cost(disk=sum(file.size or 0 for file in job.files))
            case specs.Pack():
                size = self._pack(job.id)
                return Cost(
                    size.images * size.seconds_each, size.images * (size.bytes_each + ROW_BYTES)
                )
            case specs.Split():
                return Cost(import_seconds("headstart.data.splitting"))
            case specs.Weights():
                return Cost(self._start(job.model), self._timer(job.model, Recipe()).weights_bytes)
            case specs.Check():
                return Cost(max(self._start(use.model) for use in job.models))
            case specs.Pretrain():
                return self._pretrain(job)
            case specs.Disentangle():
                return self._disentangle(job)
            case specs.Finetune():
                return self._finetune(job)
            case specs.Search():
                return Cost(60 * job.minutes - OTHER_STEPS_SECONDS, final_fits=2)
            case specs.Refit():
                of = job.entries[0].of
                once = of.model_copy(update={"alphas": [0], "tunings": {}, "checkpoints": []})
                return Cost(self._finetune(once).seconds)
            case specs.Select():
                return self._select(job)
            case specs.Represent():
                return self._looking(job.of, min(MOST_IMAGES, self._split(job.of.split)[1]))
            case specs.Probe():
                return self._looking(job.of, sum(self._split(job.split)))
        return Cost(import_seconds(job.runner.partition(":")[0]))
