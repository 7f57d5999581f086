"""The finetune step fits one method, seed and SPC, over its checkpoints, alphas and folds."""

from collections.abc import Iterator
from pathlib import Path

import torch
from torch import Tensor

from headstart.data.batches import weights_of
from headstart.data.splitting import SPLIT_FILE, Split
from headstart.jobs.fits import Candidate, Finetune, Fold
from headstart.jobs.job import Context
from headstart.jobs.records import (
    FIT_FILE,
    LOGITS_FILE,
    PREDICTIONS_FILE,
    SCORE_FILE,
    Choice,
    FitRecord,
    FoldScore,
)
from headstart.jobs.store import link
from headstart.models.checkpoints import load_tensors
from headstart.progress import progress
from headstart.storage import digest
from headstart.study.inputs import BEST
from headstart.training.evaluation import Evaluation
from headstart.transfer.choosing import contenders, edges, image_losses, pulled_loss
from headstart.transfer.crossvalidation import cross_validate
from headstart.transfer.fitting import Fitter
from headstart.transfer.target import card_of


def choice_file(folder: Path, checkpoint: str) -> Path:
    return folder / f"alpha-{checkpoint}.json"


class _HeldOut:
    """These are one checkpoint's candidates, with what each made of the folds so far."""

    def __init__(
        self, job: Finetune, checkpoint: str, fitter: Fitter, context: Context, folder: Path
    ) -> None:
        self._split = Split.read(context.workspace.folder(job.split) / SPLIT_FILE)
        self._job, self._checkpoint, self._fitter, self._folder = job, checkpoint, fitter, folder
        self._logits = {candidate: list[Path]() for candidate in job.candidates}
        self.losses: dict[Candidate, Tensor] = {}

    def score(self, number: int, field: list[Candidate]) -> Iterator[FoldScore]:
        fits = [self._job.fit(self._checkpoint, c, Fold(number, self._job.folds)) for c in field]
        for candidate, stored in zip(field, self._fitter.run(fits), strict=True):
            self._logits[candidate].append(stored / LOGITS_FILE)
            (alpha, tuning), result = candidate, FoldScore.read(stored / SCORE_FILE)
            name = (
                f"{self._checkpoint}-fold{number}-alpha{alpha!r}{tuning and f'-{digest(tuning)}'}"
            )
            named = result.model_copy(update=candidate._asdict())
            named.write(self._folder / "cv" / f"{name}.json")
            yield result

    def ranked(self, field: list[Candidate]) -> list[Candidate] | None:
        job, split, labels = self._job, self._split, list[int]()
        if not all(path.exists() for paths in self._logits.values() for path in paths):
            self.losses = {}
            return None  # format 1 kept only the scores, and so its choice stands
        for number in range(len(self._logits[field[0]])):
            labels += split.fold(number, job.folds)[1].labels
        weights = weights_of(torch.tensor(split.train.labels), len(split.classes))
        for candidate in field:
            logits = torch.cat([load_tensors(path)["logits"] for path in self._logits[candidate]])
            held_out = Evaluation(
                logits, torch.tensor(labels), weights if job.recipe.balance else None
            )
            self.losses[candidate] = image_losses(held_out)
        if job.choose_by == "accuracy":
            return None
        return sorted(field, key=lambda each: pulled_loss(job, each, self.losses[each]))

    def contenders(self, field: list[Candidate]) -> list[Candidate]:
        if self.ranked(field) is None:
            return field
        return contenders(self._job, {candidate: self.losses[candidate] for candidate in field})


def _cross_validated(job: Finetune, held_out: _HeldOut) -> Choice:
    best, pooled = cross_validate(
        job.candidates,
        job.folds,
        held_out.score,
        drop_losers=job.drop_losers,
        ranked=held_out.ranked,
        contenders=held_out.contenders if job.races else None,
    )
    at_edge = edges(job, best, held_out.losses) if held_out.losses else []
    return Choice(**best._asdict(), **vars(pooled), at_edge=at_edge)


def finetune(job: Finetune, context: Context, folder: Path) -> None:
    fitter, card = Fitter(context), card_of(job.source, context)
    for checkpoint in progress(card.distinct(job.checkpoints), f"{job.label}: checkpoint"):
        if job.alpha_from:
            choice = Choice.read(choice_file(context.workspace.folder(job.alpha_from), checkpoint))
        elif job.folds:
            choice = _cross_validated(job, _HeldOut(job, checkpoint, fitter, context, folder))
        else:
            choice = Choice(**job.candidates[0]._asdict())
        choice.write(choice_file(folder, checkpoint))

        alphas = [float(f"{choice.alpha * scale:.12g}") for scale in job.alpha_scales]
        fits = [job.fit(checkpoint, Candidate(alpha, choice.tuning)) for alpha in alphas]
        for scale, stored in zip(job.alpha_scales, fitter.run(fits), strict=True):
            path, epoch = folder / f"fit-{checkpoint}-x{scale!r}.json", card.epoch(checkpoint)
            link(stored / PREDICTIONS_FILE, path.with_suffix(".csv"))
            # What the fit is to this job. Another may have asked for it in another part.
            part = {
                "checkpoint": checkpoint,
                "source_epoch": epoch,
                "source_best": BEST in job.checkpoints and epoch == card.best_epoch,
                "alpha_scale": scale,
                "tuned": choice.tuning,
                "cv_accuracy": choice.cv_accuracy if scale == 1 else None,
                "cv_loss": choice.cv_loss if scale == 1 else None,
                "at_edge": ", ".join(choice.at_edge) if scale == 1 else "",
            }
            FitRecord.read(stored / FIT_FILE).model_copy(update=part).write(path)
