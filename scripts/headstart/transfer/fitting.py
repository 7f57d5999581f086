"""This is the one way to run a fit: a description goes in, and held-out logits come out.

Studies, source selection, export and `compare` only decide which fits to ask for.
"""

import time
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor

from headstart.jobs.essences import fit_entry
from headstart.jobs.fits import Fit, Start
from headstart.jobs.job import Context
from headstart.jobs.records import FIT_FILE, LOGITS_FILE, PREDICTIONS_FILE, SCORE_FILE, FoldScore
from headstart.methods.base import Method, Task, method_class
from headstart.methods.probe import Probe
from headstart.models.adapters import merge_adapters
from headstart.models.checkpoints import load_tensors, save_tensors
from headstart.models.network import Network
from headstart.training.evaluation import Evaluation, evaluate, pooled_features
from headstart.training.snapshot import Snapshot
from headstart.transfer.disentangling import disentangler_file, load_disentangler
from headstart.transfer.recording import record_fit
from headstart.transfer.target import Target

MOST_TIMED, TIMED_SECONDS = 8, 4
MustEnd = Callable[[], bool]  # asked after each epoch


class Trained(NamedTuple):
    network: Network
    losses: list[float]  # by epoch
    accuracies: list[float]  # by epoch but the last, for curves
    seconds: float


class _Loaded:
    """This is a checkpoint on the device, with what all fits from it can share."""

    def __init__(self, target: Target, source: Network) -> None:
        self.target, self.source = target, source

    @cached_property
    def features(self) -> Tensor:
        return pooled_features(self.source, self.target.train)


def _target_key(start: Start) -> object:
    recipe = start.recipe
    return (
        start.split,
        recipe.image_size or start.source,
        recipe.balance,
        recipe.precision,
        recipe.rescale,
    )


def _preparation_key(fit: Fit) -> object:
    return fit.model_dump(exclude={"alpha", "recipe", "curves"}), _target_key(fit)


class Fitter:
    """A fitter keeps the latest images and checkpoint, so fits that share them go in turn."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._targets: dict[object, Target] = {}
        self._checkpoints: dict[object, _Loaded] = {}

    def target(self, start: Start) -> Target:
        if (key := _target_key(start)) not in self._targets:
            self._targets, self._checkpoints = {}, {}
            self._targets[key] = Target.of(start, self._context)
        return self._targets[key]

    def _loaded(self, fit: Fit) -> _Loaded:
        target, key = self.target(fit), (fit.source, fit.checkpoint, fit.input_size)
        if key not in self._checkpoints:
            self._checkpoints = {}
            source = target.source(fit.source, fit.checkpoint, fit.input_size)
            self._checkpoints[key] = _Loaded(target, source)
        return self._checkpoints[key]

    def features(self, fit: Fit) -> Tensor:
        """Returns the pooled features that its source gives of all the training images."""
        return self._loaded(fit).features

    def _snapshot(self, path: Path) -> Snapshot:
        return Snapshot(Path(f"{path}.snapshot"), self._context.save_minutes)

    def method(self, fit: Fit, snapshot: Snapshot | None = None, fits: int = 1) -> Method:
        """Prepares its method from the images that it learns from, and from no others."""
        loaded, disentangler = self._loaded(fit), None
        target, (learnt, _) = loaded.target, loaded.target.places(fit.fold)
        if fit.disentangler:
            folder = self._context.workspace.folder(fit.disentangler)
            path = disentangler_file(folder, fit.checkpoint, fit.fold)
            disentangler = load_disentangler(path, target.device)
        task = Task(
            loaded.source,
            target.train[learnt],
            len(target.split.classes),
            fit.seed,
            fit.method.options,
            disentangler,
            snapshot or Snapshot(),
            fits,
            known_features=lambda: loaded.features[learnt],
        )
        return method_class(fit.method.name, fit.method.code)(task)

    def _train(
        self, fit: Fit, method: Method, snapshot: Snapshot, must_end: MustEnd = bool
    ) -> Trained:
        target, count = self.target(fit), fit.recipe.epochs * method.trains
        losses = torch.zeros(count, device=target.device)
        accuracies = torch.zeros(count * fit.curves, dtype=torch.float64)
        snapshot.track("curves", {"losses": losses, "accuracies": accuracies})
        part = f"fold {fit.fold.number}" if fit.fold else "all images"
        model = method.task.source.card.model
        what = f"{fit.method.name} on {model}, seed {fit.seed}, alpha {fit.alpha:g}, {part}"
        student, epochs = method.fit(fit.recipe, fit.alpha, what, snapshot)
        for epoch in epochs:
            losses[epoch.number - 1] = epoch.loss
            if fit.curves and epoch.number < count:
                accuracies[epoch.number - 1] = evaluate(student, target.scored).weighted_accuracy
            if must_end():
                losses = losses[: epoch.number]
                break
        return Trained(student, losses.tolist(), accuracies[:-1].tolist(), snapshot.seconds)

    def _held_out(self, fit: Fit, student: Network) -> Evaluation:
        loaded = self._loaded(fit)
        images = loaded.target.train[held := loaded.target.places(fit.fold)[1]]
        if fit.method.name != Probe.name:
            return evaluate(student, images)
        logits = student.head(loaded.features[held]).detach().cpu()
        return Evaluation(logits, images.labels, images.class_weights)

    def _store(
        self,
        fit: Fit,
        prepare: Callable[[Path], Method],
        folder: Path,
    ) -> None:
        snapshot, target = self._snapshot(folder / "training"), self.target(fit)
        trained = self._train(fit, method := prepare(folder), snapshot)
        if fit.fold:
            result = self._held_out(fit, trained.network)
            save_tensors(folder / LOGITS_FILE, {"logits": result.logits})
            result.score(round(snapshot.seconds, 3)).write(folder / SCORE_FILE)
            return
        result = evaluate(trained.network, target.scored)
        record_fit(
            folder / FIT_FILE,
            folder / PREDICTIONS_FILE,
            target,
            result,
            method.recipe(fit.recipe),
            alpha=fit.alpha,
            seed=fit.seed,
            seconds=round(snapshot.seconds, 2),
            options=fit.method.options,
            losses=trained.losses,
            accuracies=[*trained.accuracies, result.weighted_accuracy]
            * (fit.curves and method.trains),
        )

    def _prepared_once(self, fits: list[Fit]) -> Callable[[Path], Method]:
        prepared = list[Method]()

        def prepare(folder: Path) -> Method:
            if not prepared:
                prepared.append(self.method(fits[0], self._snapshot(folder / "method"), len(fits)))
            return prepared[0]

        return prepare

    def run(self, fits: Sequence[Fit]) -> list[Path]:
        """Trains those that are not stored, and returns each one's folder in the store."""
        folders, store, workspace = [], self._context.store, self._context.workspace
        for _, group in groupby(fits, _preparation_key):
            prepare = self._prepared_once(alike := list(group))
            for fit in alike:
                make = partial(self._store, fit, prepare)
                folders.append(store.entry(fit_entry(fit, workspace), make))
        return folders

    def scores(self, fits: Sequence[Fit]) -> list[FoldScore]:
        return [FoldScore.read(folder / SCORE_FILE) for folder in self.run(fits)]

    def logits(self, fits: Sequence[Fit]) -> list[Tensor]:
        """Returns each one's logits for its held-out fold."""
        folders = self.run(fits)
        for fit, folder in zip(fits, folders, strict=True):
            if not (folder / LOGITS_FILE).exists():  # format 1 kept only the score
                student = self._train(fit, self.method(fit), Snapshot()).network
                held_out = self._held_out(fit, student)
                save_tensors(folder / LOGITS_FILE, {"logits": held_out.logits})
        return [load_tensors(folder / LOGITS_FILE)["logits"] for folder in folders]

    def network(self, fit: Fit, name: Path, must_end: MustEnd = bool) -> Trained:
        """Trains a fit for its weights, which the store does not keep. Snapshots get this name."""
        snapshot = self._snapshot(name)
        trained = self._train(
            fit, self.method(fit, self._snapshot(Path(f"{name}-method"))), snapshot, must_end
        )
        merge_adapters(trained.network)  # of a fit that was cut short
        return trained._replace(network=trained.network.frozen())

    def epoch_seconds(self, fit: Fit) -> float:
        """Times a few steps on some training images, and scales the quickest to an epoch."""
        target, size = self.target(fit), fit.recipe.batch_size
        some = target.train[[*range(min(size, len(target.train)))]]
        task = Task(self._loaded(fit).source, some, len(target.split.classes), fit.seed, {})
        in_steps = {"epochs": 10**6, "epoch_images": size, "repeat": 1}
        _, steps = Method(task).fit(fit.recipe.model_copy(update=in_steps), fit.alpha)
        times = list[float]()
        while len(times) < 2 or (len(times) < MOST_TIMED and sum(times[1:]) < TIMED_SECONDS):
            started = time.perf_counter()
            float(next(steps).loss)
            times.append(time.perf_counter() - started)
        return min(times[1:]) * fit.recipe.shown(target.train.epoch_size) / size
