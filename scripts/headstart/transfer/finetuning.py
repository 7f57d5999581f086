"""The finetune step: one method, seed and SPC, over its checkpoints, alphas and folds.

Each fit is saved as it ends, and a job that is started again skips those that it finds.
"""

import platform
from functools import cache, partial
from importlib.metadata import version
from pathlib import Path

import torch

from headstart import __version__
from headstart.data.batches import ImageSet
from headstart.jobs.records import Choice, Fit, FoldScore
from headstart.jobs.specs import Context, Finetune
from headstart.methods.base import Method, Task, method_class
from headstart.progress import progress
from headstart.storage import spreadsheet_text, write_rows
from headstart.study.inputs import BEST
from headstart.training.device import describe
from headstart.training.evaluation import NO_PREDICTION, Evaluation, evaluate
from headstart.training.loop import train
from headstart.training.snapshot import Snapshot
from headstart.transfer.disentangling import disentangler_file, load_disentangler
from headstart.transfer.target import Target


def best_alpha(scores: list[FoldScore]) -> Choice:
    """The alpha that gets most held-out images right. With so few, ties are common: the lower
    held-out loss breaks them."""

    def merit(alpha: float) -> tuple[float, float]:
        own = [score for score in scores if score.alpha == alpha]
        accuracy = 100 * sum(s.correct for s in own) / sum(s.images for s in own)
        return accuracy, -sum(s.loss * s.images for s in own)

    alpha = max(sorted({score.alpha for score in scores}), key=merit)
    return Choice(alpha=alpha, cv_accuracy=merit(alpha)[0])


class CheckpointFits:
    """All of a job's fits that start from one checkpoint."""

    def __init__(
        self, job: Finetune, context: Context, target: Target, checkpoint: str, folder: Path
    ) -> None:
        self.job, self.target, self.checkpoint, self.folder = job, target, checkpoint, folder
        self.workspace, self.save_minutes = context.workspace, context.save_minutes
        self.source = target.source(checkpoint)
        self.training_sets = target.split.training_sets(job.folds)
        self._methods: dict[str, Method] = {}

    def _snapshot(self, name: str) -> Snapshot:
        return Snapshot(self.folder / f"{name}.snapshot", self.save_minutes)

    def _method(self, training_set: str) -> Method:
        """Prepared once for all alphas, from the named images alone."""
        if training_set not in self._methods:
            job, disentangler = self.job, None
            if job.disentangler:
                folder = self.workspace.folder(job.disentangler)
                path = disentangler_file(folder, self.checkpoint, training_set)
                disentangler = load_disentangler(path, self.target.device)
            images = self.target.images(self.training_sets[training_set])
            classes = len(self.target.split.classes)
            options, snapshot = (
                job.method.options,
                self._snapshot(f"{self.checkpoint}-{training_set}"),
            )
            task = Task(self.source, images, classes, job.seed, options, disentangler, snapshot)
            self._methods[training_set] = method_class(job.method.name)(task)
        return self._methods[training_set]

    def _train(
        self, training_set: str, alpha: float, scored: ImageSet, snapshot: Snapshot, curves: bool
    ) -> tuple[list[float], list[float], Evaluation]:
        """Each epoch's loss and, for curves, its accuracy; and the last epoch's evaluation."""
        job, method = self.job, self._method(training_set)
        student = self.source.with_new_head(method.task.classes, job.seed)
        losses = torch.zeros(job.recipe.epochs, device=scored.device)
        accuracies = torch.zeros(job.recipe.epochs * curves, dtype=torch.float64)
        snapshot.track("curves", {"losses": losses, "accuracies": accuracies})
        for epoch in train(
            student,
            method.task.images,
            job.recipe,
            job.seed,
            what=f"{method.name}, seed {job.seed}, alpha {alpha:g}, {training_set}",
            penalty=partial(method.penalty, alpha=alpha),
            layers=method.layers,
            snapshot=snapshot,
        ):
            losses[epoch.number - 1] = epoch.loss
            if curves or epoch.number == job.recipe.epochs:
                result = evaluate(student, scored)
            if curves:
                accuracies[epoch.number - 1] = result.accuracy
        return losses.tolist(), accuracies.tolist(), result

    def _fold_score(self, fold: int, alpha: float) -> FoldScore:
        path = self.folder / "cv" / f"{self.checkpoint}-fold{fold}-alpha{alpha!r}.json"
        if not path.exists():
            held_out = self.target.images(self.target.split.fold(fold, self.job.folds)[1])
            snapshot = self._snapshot(path.stem)
            *_, result = self._train(f"fold{fold}", alpha, held_out, snapshot, curves=False)
            score = FoldScore(
                alpha=alpha, images=len(held_out), correct=result.correct, loss=result.loss
            )
            score.write(path)
            snapshot.discard()
        return FoldScore.read(path)

    def choose_alpha(self) -> Choice:
        job, name = self.job, f"alpha-{self.checkpoint}.json"
        if job.alpha_from:
            choice = Choice.read(self.workspace.folder(job.alpha_from) / name)
        elif job.folds:
            cells = [(fold, alpha) for fold in range(job.folds) for alpha in job.alphas]
            what = f"{job.method.name}, seed {job.seed}: cross-validation fit"
            choice = best_alpha([self._fold_score(*cell) for cell in progress(cells, what)])
        else:
            choice = Choice(alpha=job.alphas[0])
        choice.write(self.folder / name)
        return choice

    def final_fit(self, choice: Choice, scale: float) -> None:
        path = self.folder / f"fit-{self.checkpoint}-x{scale!r}.json"
        if path.exists():
            return
        job, target, snapshot = self.job, self.target, self._snapshot(path.stem)
        alpha = float(f"{choice.alpha * scale:.12g}")
        losses, accuracies, result = self._train("all", alpha, target.scored, snapshot, job.curves)
        self._save_predictions(result, path.with_suffix(".csv"))

        best_epoch = target.card.best_epoch
        epoch = int(self.checkpoint) if self.checkpoint.isdecimal() else None
        epoch = best_epoch if self.checkpoint == BEST else epoch
        is_finite = torch.tensor(losses).isfinite().all() and result.logits.isfinite().all()
        Fit(
            checkpoint=self.checkpoint,
            source_epoch=epoch,
            source_best=BEST in job.checkpoints and epoch == best_epoch,
            method=job.method.name,
            alpha=alpha,
            alpha_scale=scale,
            seed=job.seed,
            accuracy=result.accuracy,
            cv_accuracy=choice.cv_accuracy if scale == 1 else None,
            status="ok" if is_finite else "diverged",
            scored_on=target.split.score_on,
            n_train=len(target.split.train.rows),
            n_test=len(target.scored),
            seconds=round(snapshot.seconds, 2),
            device=describe(target.device),
            precision=str(target.precision).removeprefix("torch."),
            versions=_library_versions(),
            data=target.fingerprint,
            recipe=job.recipe.resolved(target.size),
            options=job.method.options,
            losses=losses,
            accuracies=accuracies,
        ).write(path)
        snapshot.discard()

    def _save_predictions(self, result: Evaluation, path: Path) -> None:
        split, names = self.target.split, self.target.pack.names
        classes = {**dict(enumerate(map(spreadsheet_text, split.classes))), NO_PREDICTION: ""}
        columns = split.scored.rows, split.scored.labels, result.predicted.tolist()
        rows = [
            {
                "image": spreadsheet_text(names[row]),
                "label": classes[label],
                "predicted": classes[predicted],
                "confidence": round(confidence, 4),
            }
            for row, label, predicted, confidence in zip(
                *columns, result.confidence.tolist(), strict=True
            )
        ]
        write_rows(path, rows)


@cache
def _library_versions() -> dict[str, str]:
    libraries = {name: version(name) for name in ("torch", "timm", "numpy", "pillow")}
    return {"headstart": __version__, "python": platform.python_version(), **libraries}


def finetune(job: Finetune, context: Context, folder: Path) -> None:
    target = Target(job, context)
    what = f"{job.method.name}, seed {job.seed}: checkpoint"
    for checkpoint in progress(target.checkpoints, what):
        fits = CheckpointFits(job, context, target, checkpoint, folder)
        choice = fits.choose_alpha()
        for scale in job.alpha_scales:
            fits.final_fit(choice, scale)
