"""The select step: a source and a checkpoint, chosen from the target's training images alone.

Every candidate gets two cheap scores. Short cross-validated fine-tunes decide among the leaders.
"""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import torch

from headstart.jobs.records import SELECTION_FILE, FoldScore, Ranked, Selection
from headstart.jobs.specs import Context, Select
from headstart.methods.base import Method, Task
from headstart.progress import progress
from headstart.training.evaluation import evaluate, pooled_features
from headstart.training.snapshot import Snapshot
from headstart.transfer.crossvalidation import merit
from headstart.transfer.target import Target
from headstart.transfer.transferability import log_me, probe_scores

LEARNT = 0.8


def _cheap_scores(target: Target, place: int, checkpoint: str, folds: int) -> Ranked:
    started, split = time.perf_counter(), target.split
    images, classes = target.images(split.train), len(split.classes)
    features = pooled_features(target.source(checkpoint), images)
    held_out = [torch.tensor(split.held_out(fold, folds)) for fold in range(folds)]
    accuracy, loss = merit(probe_scores(features, images, classes, held_out))
    evidence = log_me(features, images.labels, classes)
    seconds = time.perf_counter() - started
    return Ranked(
        source=place,
        checkpoint=checkpoint,
        epoch=target.epoch(checkpoint) or 0,
        log_me=evidence,
        probe_accuracy=accuracy,
        probe_loss=-loss,
        cheap_seconds=seconds,
        seconds=seconds,
    )


def _short_fits(job: Select, target: Target, ranked: Ranked, path: Path, minutes: float) -> Ranked:
    source, recipe = target.source(ranked.checkpoint), job.of[ranked.source].recipe
    recipe = recipe.shortened(job.settings.epochs_of(recipe))
    scores, seconds = list[FoldScore](), ranked.seconds
    for fold in range(job.settings.folds):
        training, held_out = map(target.images, target.split.fold(fold, job.settings.folds))
        task = Task(source, training, len(target.split.classes), job.of[0].seed, {})
        snapshot = Snapshot(path.with_suffix(f".{fold}.snapshot"), minutes)
        student, epochs = Method(task).fit(recipe, 0.0, "short fine-tune", snapshot)
        for _ in epochs:
            pass
        scores.append(evaluate(student, held_out).score())
        seconds += snapshot.seconds
    accuracy, loss = merit(scores)
    return ranked.model_copy(update={"cv_accuracy": accuracy, "cv_loss": -loss, "seconds": seconds})


def _best_first(candidates: list[Ranked]) -> list[Ranked]:
    """By the sum of their ranks in the two scores."""
    scores = np.array([[-each.log_me, each.probe_loss] for each in candidates])
    ranks = scores.argsort(0).argsort(0).sum(1)
    return [candidates[place] for place in np.lexsort([scores[:, 1], ranks])]


def leaders(candidates: list[Ranked], count: int) -> list[Ranked]:
    """Fixed features do not show how well a checkpoint will train on, and late ones often look
    best. So a source's epochs are cut into stretches, and each stretch enters only its best."""
    entered = []
    for source in {each.source for each in candidates}:
        own = sorted((each for each in candidates if each.source == source), key=lambda c: c.epoch)
        for stretch in np.array_split(range(len(own)), min(count, len(own))):
            entered.append(_best_first([own[place] for place in stretch])[0])
    return _best_first(entered)[:count]


def winner(finalists: list[Ranked]) -> Ranked:
    """Fine-tunes that end far below a probe were too short to tell, and change nothing."""
    best = max(finalists, key=lambda each: (each.cv_accuracy, -(each.cv_loss or 0)))
    has_learnt = (best.cv_accuracy or 0) >= LEARNT * max(each.probe_accuracy for each in finalists)
    return best if has_learnt else finalists[0]


def _kept(path: Path, compute: Callable[[], Ranked]) -> Ranked:
    if not path.exists():
        compute().write(path)
    return Ranked.read(path)


def select(job: Select, context: Context, folder: Path) -> None:
    targets = [Target(transfer, context) for transfer in job.of]
    places = [(i, name) for i, target in enumerate(targets) for name in target.checkpoints]
    candidates = {}
    for place, checkpoint in progress(places, "scoring: source"):
        candidates[place, checkpoint] = _kept(
            folder / f"scores-{place}-{checkpoint}.json",
            partial(_cheap_scores, targets[place], place, checkpoint, job.settings.folds),
        )
    finalists = []
    for leader in leaders([*candidates.values()], job.settings.leaders_of(len(places))):
        path = folder / f"fits-{leader.source}-{leader.checkpoint}.json"
        fits = partial(_short_fits, job, targets[leader.source], leader, path, context.save_minutes)
        finalists.append(_kept(path, fits))
        candidates[leader.source, leader.checkpoint] = finalists[-1]
    Selection(candidates=[*candidates.values()], chosen=winner(finalists)).write(
        folder / SELECTION_FILE
    )
