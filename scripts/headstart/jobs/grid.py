"""The grid expands an experiment into the jobs that prepare and train its fits."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any, TypeVar

from headstart.errors import InputError, at_key
from headstart.jobs.data import Download, Pack, Split, Unlabelled
from headstart.jobs.fingerprints import fingerprint_or_last_known, was_known
from headstart.jobs.fits import (
    Disentangle,
    Finetune,
    Represent,
    RepresentFit,
    ScoreSourceTask,
    Select,
    Transfer,
)
from headstart.jobs.job import Cell, Job
from headstart.jobs.models import Entrant, Refit, Search
from headstart.jobs.results import Selected
from headstart.jobs.sources import MethodChoice, Pretrain, Weights
from headstart.jobs.workspace import JobId, Workspace
from headstart.study.catalogue import Counts, RemoteFile, catalogue
from headstart.study.comparing import UNLABELLED_EACH_MINUTE, Compare
from headstart.study.declarations import declaration
from headstart.study.experiment import Experiment
from headstart.study.fields import ALL
from headstart.study.inputs import BUILT_IN_SIZE, NONE, is_built_in
from headstart.study.labels import Columns
from headstart.study.naming import part_within
from headstart.study.recipe import AUTO, BATCHING, Recipe, short_side
from headstart.study.schema import Study
from headstart.study.variants import Variant

SomeJob = TypeVar("SomeJob", bound=Job)
# The settings of a recipe that decide which maps the source gives.
_BATCH_SETTINGS = BATCHING | {"image_size", "resize", "crop", "balance", "precision", "rescale"}


@dataclass(frozen=True)
class Point:
    """A point is one place in an experiment's grid, at which every method is fitted."""

    experiment: str
    source: str
    net: int
    target: str
    spc: str
    variant: str
    seed: int

    def cell(self, job: JobId, method: str = "", picks: bool = False) -> Cell:
        return Cell(
            job=job,
            experiment=self.experiment,
            source=self.source,
            source_net=self.net,
            target=self.target,
            spc=self.spc,
            variant=self.variant,
            method=method,
            picks=picks,
        )


class Grid:
    """Each method adds a job to `jobs`, after those that it needs, and returns it."""

    def __init__(self, study: Study, workspace: Workspace, remembers_copies: bool) -> None:
        """With `remembers_copies`, a catalogue's dataset whose copy has gone is not fetched."""
        self.study, self._remembers_copies = study, remembers_copies
        self.workspace = workspace
        self.jobs: dict[JobId, Job] = {}
        self.counts: dict[str, Counts] = {}  # roughly, of the users' folders, by fingerprint
        self.absent: dict[str, str] = {}  # why a user's files cannot be read, by fingerprint
        self._cache = workspace.work / "fingerprints"
        self._fingerprints: dict[object, str] = {}
        self._packs: dict[object, JobId] = {}
        self._of_sources: dict[str, list[Split]] = {}
        self._variants = {name: each.variants() for name, each in study.experiments.items()}

    def add(self, job: SomeJob) -> SomeJob:
        self.jobs.setdefault(job.id, job)
        return job

    def points(self, name: str) -> Iterator[Point]:
        experiment = self.study.experiments[name]
        axes = experiment.sources, experiment.targets, experiment.spc, self._variants[name]
        for source, target, spc, variant in product(*axes):
            for net, seed in product(range(self.study.nets(source)), experiment.seeds):
                yield Point(name, source, net, target, spc, variant, seed)

    def variant(self, point: Point) -> Variant:
        return self._variants[point.experiment][point.variant]

    def tunings(self, point: Point, shared: Transfer, method: str) -> dict[str, Variant]:
        tuned = self.study.experiments[point.experiment].tuned(method)
        variant = self.variant(point)._replace(recipe=shared.recipe)
        return variant.combinations(tuned) if tuned else {}

    def is_first(self, point: Point) -> bool:
        return (point.net, point.seed) == (0, self.study.experiments[point.experiment].seeds[0])

    def _local(self, key: str, path: str | None, columns: Columns | None = None) -> dict[str, Any]:
        if path is None:
            return {}
        expanded = Path(path).expanduser()
        if (path, columns) not in self._fingerprints:
            require_outside(key, path, self.workspace)
            with at_key(key):
                (content, files, classes), absent = fingerprint_or_last_known(
                    path, self._cache, columns
                )
            if absent:
                self.absent[content] = f"{key}: {absent}"
            self._fingerprints[path, columns] = content
            if files > 1:
                self.counts[content] = Counts(classes=classes, train=files, test=files // 2)
        return {"path": str(expanded), "content": self._fingerprints[path, columns]}

    def _download(self, files: list[RemoteFile]) -> JobId | None:
        return self.add(Download(files=files)).id if files else None

    def _origin(self, name: str) -> dict[str, Any]:
        """Says where a dataset's images are. One of the catalogue's is fetched, or has a copy."""
        dataset, key = self.study.dataset(name), f"datasets.{name}.path"
        if dataset.catalogue is None:
            download = self._download(dataset.remote_files(unpack=True))
            return {**self._local(key, dataset.path, dataset.columns), "download": download}
        listed = catalogue().datasets[dataset.catalogue]
        root = Path(dataset.path or self.study.data_dir).expanduser()
        copy = root if root.name == listed.folder else root / listed.folder
        was_here = self._remembers_copies and was_known(str(copy), self._cache)
        if listed.files and (dataset.path or copy.exists() or was_here):
            return self._local(key, str(copy))
        return {"download": self._download(listed.files), "within": listed.folder}

    def _pack(self, name: str, recipe: Recipe, weights: JobId | None = None) -> JobId:
        dataset, size = self.study.dataset(name), recipe.image_size
        crop = recipe.stated_crop
        key = (name, size, recipe.resize, crop, None if size else weights)
        if key not in self._packs:
            more = [self._local(f"datasets.{name}.more", path) for path in dataset.more or []]
            job = Pack(
                dataset=name,
                **self._origin(name),
                more=[each["path"] for each in more] or None,
                more_contents=[each["content"] for each in more] or None,
                catalogue=dataset.catalogue,
                columns=dataset.columns,
                classes=sorted(dataset.classes) if dataset.classes else None,
                limit=dataset.limit,
                skip_unreadable=dataset.skip_unreadable,
                duplicates=dataset.duplicates,
                short_side=short_side(size, recipe.resize) if size else None,
                crop=crop,
                image_size=None if crop else size,
                sized_for=None if size else weights,
            )
            self._packs[key] = self.add(job).id
        return self._packs[key]

    def source(self, name: str, net: int) -> Weights | Pretrain:
        source = self.study.source(name)
        pretrain = source.pretrain
        if pretrain is None:
            listed = None if name in self.study.sources else catalogue().sources.get(name)
            weights = Weights(
                model=source.model,
                **self._local(f"sources.{name}.weights", source.weights),
                download=self._download(
                    listed.files if listed else source.remote_files(unpack=False)
                ),
                mean=source.mean,
                std=source.std,
            )
            return self.add(weights)
        recipe = _sized(pretrain.recipe, BUILT_IN_SIZE if is_built_in(source.model) else 224)
        validates = pretrain.validation != NONE
        split = Split(
            dataset=pretrain.dataset,
            pack=self._pack(pretrain.dataset, recipe),
            spc=pretrain.spc,
            seed=0,  # all nets of a source learn from, and are judged on, the same images
            score_on="validation" if validates else "test",
            validation=pretrain.validation if validates else None,
        )
        job = Pretrain(
            model=source.model,
            pack=split.pack,
            split=self.add(split).id,
            net=net,
            epochs_kept=pretrain.epochs_kept,
            keeps_best=validates,
            bn_scale=pretrain.bn_scale,
            recipe=recipe,
        )
        return self.add(job)

    def _learnt_from(self, experiment: str) -> list[Split]:
        """Covers all of an experiment's sources, so that they are scored on the same images."""
        if experiment not in self._of_sources:
            sources = (self.source(name, 0) for name in self.study.experiments[experiment].sources)
            names = {source.split for source in sources if isinstance(source, Pretrain)}
            splits = [self.jobs[name] for name in sorted(names)]
            self._of_sources[experiment] = [s for s in splits if isinstance(s, Split)]
        return self._of_sources[experiment]

    def transfer(self, point: Point) -> Transfer:
        """Returns what all jobs at a point have in common, which is not itself a job to run."""
        experiment = self.study.experiments[point.experiment]
        source = self.source(point.source, point.net)
        recipe = self.variant(point).recipe
        if isinstance(source, Pretrain):
            recipe = _sized(recipe, source.recipe.image_size)
        split = Split(
            dataset=point.target,
            pack=self._pack(point.target, recipe, source.id),
            spc=point.spc,
            seed=0 if point.spc == ALL else point.seed,
            score_on=experiment.score_on,
            of_sources=self._learnt_from(point.experiment),
        )
        return Transfer(
            source=source.id,
            checkpoints=self.study.checkpoints(experiment, point.source),
            pack=split.pack,
            split=self.add(split).id,
            seed=point.seed,
            recipe=recipe,
            folds=0,
        )

    def disentangler(
        self, point: Point, shared: Transfer, method: str, least_folds: int = 0
    ) -> Disentangle | None:
        experiment = self.study.experiments[point.experiment]
        settings = experiment.disentangling(method)
        if settings is None:
            return None
        recipe = Recipe(**shared.recipe.model_dump(include=_BATCH_SETTINGS))
        fields = shared.fields(
            recipe=recipe, folds=max(least_folds, folds(experiment, point, method))
        )
        return self.add(Disentangle(**fields, settings=settings))

    def _races(self, experiment: Experiment, method: str) -> bool:
        """A race scores its winner on only some folds, and so not where a method is picked."""
        is_slow = experiment.cross_validates(method) and declaration(method).trains
        by_loss = experiment.drop_losers == AUTO and experiment.choose_by == "loss"
        return is_slow and by_loss and not experiment.pick_method

    def finetune(
        self, point: Point, shared: Transfer, method: str, least_folds: int = 0
    ) -> Finetune:
        experiment = self.study.experiments[point.experiment]
        variant, tunings = self.variant(point), self.tunings(point, shared, method)
        its_folds = max(least_folds, folds(experiment, point, method))
        alpha_from = None
        if experiment.cross_validates(method) and not its_folds:
            first = replace(point, seed=0)
            alpha_from = self.finetune(first, self.transfer(first), method).id
        disentangler = self.disentangler(point, shared, method, least_folds)
        job = Finetune(
            **shared.fields(folds=its_folds),
            method=method_choice(variant, method),
            alphas=experiment.alphas(method),
            tunings={name: tuning.recipe for name, tuning in tunings.items()},
            tuned_options={
                name: tuning.options_of(method)
                for name, tuning in tunings.items()
                if tuning.options != variant.options
            },
            drop_losers=experiment.drop_losers is True and experiment.cross_validates(method),
            races=bool(its_folds) and self._races(experiment, method),
            choose_by=experiment.choose_by if its_folds else "accuracy",  # which renames no job
            alpha_from=alpha_from,
            disentangler=disentangler.id if disentangler else None,
            curves=experiment.curves,
        )
        return self.add(job)

    def fits(self, point: Point) -> dict[str, list[Cell]]:
        """Returns each method's fits at the chosen alpha, and then those of its sweep."""
        experiment, shared = self.study.experiments[point.experiment], self.transfer(point)
        scales = sorted(scale for scale in experiment.alpha_scales if scale != 1)
        cells = {}
        for method in experiment.methods:
            job = self.finetune(point, shared, method)
            cells[method] = [point.cell(job.id, method, experiment.pick_method)]
            if scales and max(job.alphas) > 0:
                sweep = job.fields(folds=0, alpha_from=job.id, alpha_scales=scales)
                cells[method].append(point.cell(self.add(Finetune(**sweep)).id, method))
        return cells

    def search(self, compare: Compare) -> Search:
        pack = self._pack(compare.target, Recipe(image_size=compare.image_size, crop=compare.crop))
        split = Split(dataset=compare.target, pack=pack, spc=compare.spc, seed=0, score_on="test")
        unlabelled = None
        if compare.unlabelled:
            dataset = self.study.dataset(compare.target)
            require_apart(compare.unlabelled, dataset.path)
            unlabelled = Unlabelled(
                **self._local("compare.unlabelled", compare.unlabelled),
                pack=pack,
                most=round(UNLABELLED_EACH_MINUTE * compare.minutes),
                skip_unreadable=dataset.skip_unreadable,
            )
        job = Search(
            sources={name: self.source(name, 0).id for name in compare.sources},
            pack=pack,
            split=self.add(split).id,
            unlabelled=self.add(unlabelled).id if unlabelled else None,
            **compare.model_dump(include=Search.model_fields.keys() - {"sources", "unlabelled"}),
        )
        return self.add(job)

    def refit(self, name: str, target: str) -> Refit:
        """Enters the fits of the first net and seed on the most images, all cross-validated."""
        experiment, entries = self.study.experiments[name], []
        for point in self.points(name):
            if (point.target, point.spc) == (target, experiment.most_spc) and self.is_first(point):
                for method in experiment.methods:
                    job = self.finetune(point, self.transfer(point), method, experiment.folds)
                    entries.append(Entrant(cell=point.cell(job.id, method), of=job))
        return self.add(Refit(entries=entries))

    def selections(self, name: str) -> Iterator[Selected]:
        """Yields one choice among all the sources, for each subset and each number of a net."""
        experiment = self.study.experiments[name]
        assert experiment.select is not None
        most_nets = max(experiment.sources, key=self.study.nets)
        for point in (point for point in self.points(name) if point.source == most_nets):
            nets = [point.net % self.study.nets(source) for source in experiment.sources]
            transfers = [
                self.transfer(replace(point, source=source, net=net))
                for source, net in zip(experiment.sources, nets, strict=True)
            ]
            cell = point.cell(self.add(Select(of=transfers, settings=experiment.select)).id)
            yield Selected(cell=cell, seed=point.seed, sources=experiment.sources, nets=nets)

    def representation(self, point: Point) -> Cell:
        of = self.disentangler(point, self.transfer(point), "tred")
        assert of is not None
        return point.cell(self.add(Represent(disentangler=of.id, of=of)).id)

    def fine_tuned(self, point: Point, method: str) -> Cell:
        of = self.finetune(point, self.transfer(point), method)
        return point.cell(self.add(RepresentFit(fits=of.id, of=of)).id, method)

    def probe(self, point: Point, method: str, dataset: str) -> Cell:
        of = self.disentangler(point, self.transfer(point), method)
        assert of is not None
        pack = self._pack(dataset, of.recipe, of.source)
        split = self.add(Split(dataset=dataset, pack=pack, spc=ALL, seed=0, score_on="test"))
        job = ScoreSourceTask(disentangler=of.id, of=of, pack=pack, split=split.id)
        return point.cell(self.add(job).id)


def require_outside(key: str, path: str, workspace: Workspace) -> None:
    if workspace.results.resolve().is_relative_to(Path(path).expanduser().resolve()):
        raise InputError(f"{key}: the results would be written into {path}. Run from outside it.")


def require_apart(unlabelled: str, data: str | None) -> None:
    """A folder directly in the labelled one would be read as a class too."""
    folder = Path(unlabelled).expanduser().resolve()
    is_part = part_within(folder.name)
    if (
        data
        and folder.is_dir()
        and folder.parent == Path(data).expanduser().resolve()
        and not is_part
    ):
        raise InputError(f"unlabelled: {unlabelled} lies among the classes of {data}. Move it out.")


def method_choice(variant: Variant, method: str) -> MethodChoice:
    declared, options = declaration(method), variant.options_of(method)
    return MethodChoice(name=method, version=declared.version, options=options, code=declared.code)


def folds(experiment: Experiment, point: Point, method: str) -> int:
    """With all of a target's images every seed has the same ones, so seed 0 chooses for all."""
    chooses = experiment.cross_validates(method) and (point.spc != ALL or point.seed == 0)
    return experiment.folds if chooses else 0


def _sized(recipe: Recipe, default: int | None) -> Recipe:
    return recipe.model_copy(update={"image_size": recipe.image_size or default})
