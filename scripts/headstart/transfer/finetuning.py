"""The finetune step: one method, seed and SPC, over its checkpoints, alphas and folds.

Each fit is saved as it ends, and a job that is started again skips those that it finds.
"""

from itertools import product
from pathlib import Path
from typing import NamedTuple

import torch

from headstart.data.batches import ImageSet
from headstart.jobs.records import Choice, FoldScore
from headstart.jobs.specs import Context, Finetune
from headstart.methods.base import Method, Task, method_class
from headstart.models.network import Network
from headstart.progress import progress
from headstart.storage import digest
from headstart.study.inputs import BEST
from headstart.training.evaluation import Evaluation, evaluate
from headstart.training.snapshot import Snapshot
from headstart.transfer.crossvalidation import cross_validate, merit
from headstart.transfer.disentangling import disentangler_file, load_disentangler
from headstart.transfer.recording import record_fit
from headstart.transfer.target import Target


class Candidate(NamedTuple):
    alpha: float
    tuning: str  # the name of one of the job's recipes


class Trained(NamedTuple):
    student: Network
    losses: list[float]  # by epoch
    accuracies: list[float]  # by epoch, for curves
    result: Evaluation


class CheckpointFits:
    """All of a job's fits that start from one checkpoint."""

    def __init__(
        self, job: Finetune, context: Context, target: Target, checkpoint: str, folder: Path
    ) -> None:
        self.job, self.target, self.checkpoint, self.folder = job, target, checkpoint, folder
        self.workspace, self.save_minutes = context.workspace, context.save_minutes
        self.source = target.source(checkpoint)
        self.training_sets = target.split.training_sets(job.folds)
        self.recipes = job.tunings or {"": job.recipe}
        self.candidates = [Candidate(*both) for both in product(job.alphas, self.recipes)]
        self._prepared: dict[str, Method] = {}

    def _snapshot(self, name: str) -> Snapshot:
        return Snapshot(self.folder / f"{name}.snapshot", self.save_minutes)

    def method(self, training_set: str) -> Method:
        """Prepared once for all alphas, from the named images alone."""
        if training_set not in self._prepared:
            job, disentangler = self.job, None
            if job.disentangler:
                folder = self.workspace.folder(job.disentangler)
                path = disentangler_file(folder, self.checkpoint, training_set)
                disentangler = load_disentangler(path, self.target.device)
            task = Task(
                self.source,
                self.target.images(self.training_sets[training_set]),
                len(self.target.split.classes),
                job.seed,
                job.method.options,
                disentangler,
                self._snapshot(f"{self.checkpoint}-{training_set}"),
                fits=len(job.alpha_scales if training_set == "all" else self.candidates),
            )
            # Only the latest is kept, with what it remembers of its batches.
            self._prepared = {training_set: method_class(job.method.name, job.method.code)(task)}
        return self._prepared[training_set]

    def train(
        self,
        training_set: str,
        candidate: Candidate,
        scored: ImageSet,
        snapshot: Snapshot,
        curves: bool = False,
    ) -> Trained:
        method, recipe = self.method(training_set), self.recipes[candidate.tuning]
        count = recipe.epochs * method.trains
        losses = torch.zeros(count, device=scored.device)
        accuracies = torch.zeros(count * curves, dtype=torch.float64)
        snapshot.track("curves", {"losses": losses, "accuracies": accuracies})
        what = f"{self.job.label}, alpha {candidate.alpha:g}, {candidate.tuning} {training_set}"
        student, epochs = method.fit(recipe, candidate.alpha, what, snapshot)
        for epoch in epochs:
            losses[epoch.number - 1] = epoch.loss
            if curves and epoch.number < count:
                accuracies[epoch.number - 1] = evaluate(student, scored).weighted_accuracy
        result = evaluate(student, scored)
        accuracies[-1:] = result.weighted_accuracy
        return Trained(student, losses.tolist(), accuracies.tolist(), result)

    def fold_file(self, fold: int, candidate: Candidate) -> Path:
        tuning = f"-{digest(candidate.tuning)}" if candidate.tuning else ""
        name = f"{self.checkpoint}-fold{fold}-alpha{candidate.alpha!r}{tuning}.json"
        return self.folder / "cv" / name

    def _fold_score(self, fold: int, candidate: Candidate) -> FoldScore:
        if not (path := self.fold_file(fold, candidate)).exists():
            held_out = self.target.images(self.target.split.fold(fold, self.job.folds)[1])
            snapshot = self._snapshot(path.stem)
            result = self.train(f"fold{fold}", candidate, held_out, snapshot).result
            result.score(**candidate._asdict()).write(path)
            snapshot.discard()
        return FoldScore.read(path)

    def _edges(self, chosen: Candidate) -> list[str]:
        """The numbers for which a value beyond the grid might have been better."""
        grids = {"alpha": (chosen.alpha, self.job.alphas)}
        for key, value in self.recipes[chosen.tuning]:
            grids[key] = value, [getattr(recipe, key) for recipe in self.recipes.values()]
        return [
            f"{'highest' if value == max(grid) else 'lowest'} {key}"
            for key, (value, grid) in grids.items()
            if all(type(each) in (int, float) for each in grid) and len(set(grid)) > 1
            if value in (min(grid), max(grid)) and value > 0
        ]

    def choose(self) -> Choice:
        job, name = self.job, f"alpha-{self.checkpoint}.json"
        if job.alpha_from:
            choice = Choice.read(self.workspace.folder(job.alpha_from) / name)
        elif job.folds:
            best, scores = cross_validate(
                self.candidates, job.folds, self._fold_score, drop_losers=job.drop_losers
            )
            accuracy, loss = merit(scores[best])
            choice = Choice(
                **best._asdict(), cv_accuracy=accuracy, cv_loss=-loss, at_edge=self._edges(best)
            )
        else:
            choice = Choice(**self.candidates[0]._asdict())
        choice.write(self.folder / name)
        return choice

    def final_fit(self, choice: Choice, scale: float) -> None:
        path = self.folder / f"fit-{self.checkpoint}-x{scale!r}.json"
        if path.exists():
            return
        job, target, snapshot = self.job, self.target, self._snapshot(path.stem)
        candidate = Candidate(float(f"{choice.alpha * scale:.12g}"), choice.tuning)
        _, losses, accuracies, result = self.train(
            "all", candidate, target.scored, snapshot, job.curves
        )
        epoch = target.epoch(self.checkpoint)
        record_fit(
            path,
            target,
            result,
            checkpoint=self.checkpoint,
            source_epoch=epoch,
            source_best=BEST in job.checkpoints and epoch == target.card.best_epoch,
            alpha=candidate.alpha,
            alpha_scale=scale,
            tuned=choice.tuning,
            seed=job.seed,
            cv_accuracy=choice.cv_accuracy if scale == 1 else None,
            cv_loss=choice.cv_loss if scale == 1 else None,
            at_edge=", ".join(choice.at_edge) if scale == 1 else "",
            seconds=round(snapshot.seconds, 2),
            recipe=target.resolved(self.method("all").recipe(self.recipes[choice.tuning])),
            options=job.method.options,
            losses=losses,
            accuracies=accuracies,
        )
        snapshot.discard()


def finetune(job: Finetune, context: Context, folder: Path) -> None:
    target = Target(job, context)
    for checkpoint in progress(target.checkpoints, f"{job.label}: checkpoint"):
        fits = CheckpointFits(job, context, target, checkpoint, folder)
        choice = fits.choose()
        for scale in job.alpha_scales:
            fits.final_fit(choice, scale)
