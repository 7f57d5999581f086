"""The refit step: an experiment's winner by cross-validation, trained again to keep its weights."""

from pathlib import Path

import torch

from headstart.data.batches import ImageSet
from headstart.export.calibration import calibrated
from headstart.export.outcomes import doubted, keep_model, tested
from headstart.jobs.records import Choice, Tried
from headstart.jobs.specs import Cell, Context, Refit
from headstart.models.classifier import Classifier, Member
from headstart.study.declarations import declaration
from headstart.study.inputs import BEST
from headstart.training.evaluation import Evaluation
from headstart.training.snapshot import Snapshot
from headstart.transfer.finetuning import Candidate, CheckpointFits, Trained
from headstart.transfer.target import Target


def refit(job: Refit, context: Context, folder: Path) -> None:
    choices = [
        (Choice.read(path), entry, path.stem.removeprefix("alpha-"))
        for entry in job.entries
        for path in sorted(context.workspace.folder(entry.cell.job).glob("alpha-*.json"))
    ]
    choices.sort(key=lambda own: (-(own[0].cv_accuracy or 0), own[0].cv_loss or 0))
    choice, entry, checkpoint = choices[0]
    target = Target(entry.of, context)
    fits = CheckpointFits(entry.of, context, target, checkpoint, folder)
    candidate = Candidate(choice.alpha, choice.tuning)

    def trained(name: str, scored: ImageSet) -> Trained:
        return fits.train(
            name,
            candidate,
            scored,
            Snapshot(folder / f"refit-{name}.snapshot", context.save_minutes),
        )

    held = [target.split.fold(fold, entry.of.folds)[1] for fold in range(entry.of.folds)]
    results = [trained(f"fold{fold}", target.images(own)).result for fold, own in enumerate(held)]
    logits, labels = (
        torch.cat([getattr(r, part) for r in results]) for part in ("logits", "labels")
    )
    weights = target.train.class_weights
    calibration = calibrated(logits, labels, weights)
    network = trained("all", target.train[[0]]).student.frozen()
    weight, bias = calibration.scale * network.head.weight, calibration.of(network.head.bias)
    classifier = Classifier([Member(network)], weight, bias)

    rows = [row for fold in held for row in fold.rows]
    tried = [
        Tried(what=_in_words(e.cell, name), accuracy=own.cv_accuracy, images=len(labels))
        for own, e, name in choices
    ]
    keep_model(
        classifier,
        target,
        tested(classifier, target.scored),
        folder,
        winner=tried[0].what,
        cell=entry.cell.model_dump(include={"experiment", "target", "source", "variant", "method"})
        | {"checkpoint": checkpoint},
        tried=tried,
        suspects=doubted(Evaluation(calibration.of(logits), labels, weights), rows),
    )


def _in_words(cell: Cell, checkpoint: str) -> str:
    epoch = f"at epoch {checkpoint}" * checkpoint.isdecimal() or "at its best epoch" * (
        checkpoint == BEST
    )
    words = [
        f"the method {declaration(cell.method).title} from {cell.source}",
        epoch,
        cell.variant and f"with {cell.variant}",
    ]
    return " ".join(filter(None, words))
