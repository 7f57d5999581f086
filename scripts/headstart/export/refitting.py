"""The refit step trains an experiment's cross-validated winner again, to keep its weights."""

from pathlib import Path

import torch
from torch import Tensor
from torch.nn.functional import pad

from headstart.export.calibration import calibrated
from headstart.export.doubting import doubted
from headstart.export.outcomes import Exported, keep_outcome, save_and_test
from headstart.inference.familiarity import familiarity_of, some_places
from headstart.jobs.fits import Candidate, Finetune
from headstart.jobs.job import Cell, Context
from headstart.jobs.models import Refit
from headstart.jobs.records import Choice, Tried
from headstart.models.classifier import Classifier, Member, taps_of
from headstart.models.network import Network
from headstart.study.card import LAST_MAP, POOLED
from headstart.study.declarations import declaration
from headstart.study.inputs import BEST
from headstart.training.evaluation import Evaluation
from headstart.transfer.crossvalidation import Pooled, merit
from headstart.transfer.fitting import Fitter
from headstart.transfer.target import Target


def _exported(network: Network, weight: Tensor, bias: Tensor, target: Target) -> Exported:
    """Earlier layers, which training has changed little, are read only for familiarity."""
    images = target.train[places := some_places(len(target.train))]
    taps = [tap for tap in taps_of(network, next(images.centred(1)).images) if tap != LAST_MAP]
    member = Member(network, taps)
    batches = [member.tapped(b.images) for b in images.centred_for(network.card.image_size)]
    blocks = [torch.cat(tap).cpu().numpy() for tap in zip(*batches, strict=True)]
    used, units = [tap != POOLED or len(taps) == 1 for tap in taps], target.split.units
    familiarity = familiarity_of(blocks, used, images.labels.tolist(), [units[p] for p in places])
    weight = pad(weight, (0, sum(block.shape[1] for block in blocks[1:])))
    return Exported(Classifier([member], weight, bias), familiarity, quick=True)


def _on_all_folds(choice: Choice, job: Finetune, checkpoint: str, fitter: Fitter) -> Choice:
    """A race may have ended on fewer, and the entrants must be judged by the same images."""
    if not job.races:
        return choice
    candidate = Candidate(choice.alpha, choice.tuning)
    scores = fitter.scores([job.fit(checkpoint, candidate, fold) for fold in job.parts[:-1]])
    return choice.model_copy(update=vars(Pooled(scores)))


def refit(job: Refit, context: Context, folder: Path) -> None:
    fitter = Fitter(context)
    choices = [
        (_on_all_folds(Choice.read(path), entry.of, checkpoint, fitter), entry, checkpoint)
        for entry in job.entries
        for path in sorted(context.workspace.folder(entry.cell.job).glob("alpha-*.json"))
        for checkpoint in [path.stem.removeprefix("alpha-")]
    ]
    choices.sort(key=lambda chosen: merit(chosen[0]), reverse=True)
    choice, entry, checkpoint = choices[0]
    candidate = Candidate(choice.alpha, choice.tuning)
    *folds, final = (entry.of.fit(checkpoint, candidate, fold) for fold in entry.of.parts)

    target, logits = fitter.target(final), torch.cat(fitter.logits(folds))
    places = [place for fit in folds for place in target.places(fit.fold)[1]]
    labels, weights = target.train.labels[places], target.train.class_weights
    calibration = calibrated(logits, labels, weights)
    network = fitter.network(final.model_copy(update={"curves": False}), folder / "final").network
    weight, bias = calibration.scale * network.head.weight, calibration.of(network.head.bias)
    model = _exported(network, weight, bias, target)
    test = save_and_test(model, target, final.recipe, folder)

    tried = [
        Tried(what=_in_words(entrant.cell, name), accuracy=chosen.cv_accuracy, images=len(labels))
        for chosen, entrant, name in choices
    ]
    rows = [target.split.train.rows[place] for place in places]
    keep_outcome(
        target,
        test,
        folder,
        context.workspace.model,
        winner=tried[0].what,
        cell=entry.cell.model_dump(include={"experiment", "target", "source", "variant", "method"})
        | {"checkpoint": checkpoint},
        tried=tried,
        suspects=doubted(Evaluation(calibration.of(logits), labels, weights), rows),
    )


def _in_words(cell: Cell, checkpoint: str) -> str:
    epoch = "at its best epoch" if checkpoint == BEST else f"at epoch {checkpoint}"
    words = [
        f"the method {declaration(cell.method).title} from {cell.source}",
        epoch * (checkpoint == BEST or checkpoint.isdecimal()),
        cell.variant and f"with {cell.variant}",
    ]
    return " ".join(filter(None, words))
