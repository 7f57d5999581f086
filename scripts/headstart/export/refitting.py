"""The refit step trains an experiment's cross-validated winner again, to keep its weights."""

from pathlib import Path

import torch

from headstart.export.calibration import calibrated
from headstart.export.outcomes import doubted, keep_outcome, save_and_test
from headstart.jobs.fits import Candidate
from headstart.jobs.job import Cell, Context
from headstart.jobs.models import Refit
from headstart.jobs.records import Choice, Tried
from headstart.models.classifier import Classifier, Member
from headstart.study.declarations import declaration
from headstart.study.inputs import BEST
from headstart.training.evaluation import Evaluation
from headstart.transfer.crossvalidation import merit
from headstart.transfer.fitting import Fitter


def refit(job: Refit, context: Context, folder: Path) -> None:
    choices = [
        (Choice.read(path), entry, path.stem.removeprefix("alpha-"))
        for entry in job.entries
        for path in sorted(context.workspace.folder(entry.cell.job).glob("alpha-*.json"))
    ]
    choices.sort(key=lambda chosen: merit(chosen[0]), reverse=True)
    (choice, entry, checkpoint), fitter = choices[0], Fitter(context)
    candidate = Candidate(choice.alpha, choice.tuning)
    *folds, final = (entry.of.fit(checkpoint, candidate, fold) for fold in entry.of.parts)

    target, logits = fitter.target(final), torch.cat(fitter.logits(folds))
    places = [place for fit in folds for place in target.places(fit.fold)[1]]
    labels, weights = target.train.labels[places], target.train.class_weights
    calibration = calibrated(logits, labels, weights)
    network = fitter.network(final.model_copy(update={"curves": False}), folder / "final").network
    weight, bias = calibration.scale * network.head.weight, calibration.of(network.head.bias)
    [result], unsaved_accuracy = save_and_test(
        Classifier([Member(network)], weight, bias), target, final.recipe, folder
    )

    tried = [
        Tried(what=_in_words(entrant.cell, name), accuracy=chosen.cv_accuracy, images=len(labels))
        for chosen, entrant, name in choices
    ]
    rows = [target.split.train.rows[place] for place in places]
    keep_outcome(
        target,
        result,
        folder,
        winner=tried[0].what,
        cell=entry.cell.model_dump(include={"experiment", "target", "source", "variant", "method"})
        | {"checkpoint": checkpoint},
        tried=tried,
        suspects=doubted(Evaluation(calibration.of(logits), labels, weights), rows),
        unsaved_accuracy=unsaved_accuracy,
    )


def _in_words(cell: Cell, checkpoint: str) -> str:
    epoch = "at its best epoch" if checkpoint == BEST else f"at epoch {checkpoint}"
    words = [
        f"the method {declaration(cell.method).title} from {cell.source}",
        epoch * (checkpoint == BEST or checkpoint.isdecimal()),
        cell.variant and f"with {cell.variant}",
    ]
    return " ".join(filter(None, words))
