"""This saves and tests a finished model, and stores what the report tells of it."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from headstart.data.batches import ImageSet
from headstart.errors import InputError
from headstart.jobs.records import OUTCOME_FILE, Estimate, Mistake, Outcome
from headstart.models.classifier import Classifier, Member
from headstart.study.card import ModelCard
from headstart.study.recipe import Recipe
from headstart.training.evaluation import Evaluation
from headstart.transfer.target import Target

Z = 1.96
MOST_SHOWN = 24
DOUBTED_ODDS = 10  # how much likelier than an image's own label another must be
BINS = 10
COMPARED_ON = 2  # images


Part = tuple[Classifier, list[int]]  # a model of some of another's members, and their places


def scored(
    classifier: Classifier, images: ImageSet, parts: Sequence[Part] = ()
) -> list[Evaluation]:
    """Returns its result and those of its parts, for which its networks need not run again."""
    models, logits = [(classifier, [*range(len(classifier.members))]), *parts], []
    for batch in images.centred_for(classifier.largest_size, "testing"):
        features = [member(batch.images) for member in classifier.members]
        logits.append([model.from_features([features[p] for p in its]) for model, its in models])
    by_model = (torch.cat(each).cpu() for each in zip(*logits, strict=True))
    return [Evaluation(each, images.labels, images.class_weights) for each in by_model]


def _units(target: Target, rows: list[int] | None = None) -> np.ndarray:
    """A group's images, or a picture's copies, are one draw. By default, of the scored rows."""
    return np.unique(target.pack.units[rows or target.split.scored.rows], return_inverse=True)[1]


def _variance_of_mean(values: Tensor, weights: Tensor, units: np.ndarray) -> float:
    shares = weights / weights.sum()
    pulls = shares * (values - shares @ values)
    return float(np.square(np.bincount(units, pulls.numpy())).sum())


def _worth_in_images(weights: np.ndarray) -> float:
    """Returns how many images of one weight would be as certain (Kish, 1965)."""
    return float(weights.sum() ** 2 / np.square(weights).sum())


def accuracy_estimate(result: Evaluation, target: Target) -> Estimate:
    """Gives Wilson's interval, for as many independent images as would be as certain."""
    from scipy.stats import binomtest

    share, weights = min(1.0, result.weighted_accuracy / 100), result.weights
    worth = _worth_in_images(np.bincount(_units(target), weights.numpy()))
    if 0 < result.right.sum() < len(weights):
        variance = _variance_of_mean(result.right, weights, _units(target))
        worth = min(_worth_in_images(weights.numpy()), share * (1 - share) / max(variance, 1e-12))
    count = max(1, round(worth))
    low, high = binomtest(round(share * count), count).proportion_ci(method="wilson")
    return Estimate(value=100 * share, low=100 * min(low, share), high=100 * max(high, share))


def paired_gain(
    result: Evaluation, baseline: Evaluation, target: Target, rows: list[int] | None = None
) -> Estimate:
    """Adds Agresti and Min's half an image to each cell: few disagreements are no certainty."""
    gains, weights = result.right - baseline.right, result.weights
    gain, count = float(weights @ gains / weights.sum()), _worth_in_images(weights.numpy())
    centre = gain * count / (count + 2)
    variance = _variance_of_mean(gains, weights, _units(target, rows))
    half = Z * (count**2 * variance + 1) ** 0.5 / (count + 2)
    return Estimate(value=100 * gain, low=100 * (centre - half), high=100 * (centre + half))


def _mistakes(logits: Tensor, labels: Tensor, rows: Sequence[int], among: Tensor) -> list[Mistake]:
    """Returns the most confident first."""
    confidence, predicted = logits.softmax(1).nan_to_num(0.0).max(1)
    return [
        Mistake(
            row=rows[i],
            label=int(labels[i]),
            predicted=int(predicted[i]),
            confidence=float(confidence[i]),
        )
        for i in confidence.argsort(descending=True, stable=True).tolist()
        if among[i] and predicted[i] != labels[i]
    ]


def doubted(held_out: Evaluation, rows: Sequence[int]) -> list[Mistake]:
    """Finds training images that are likely mislabelled, by calibrated held-out logits. The
    doubt must stand both if all classes are equally common and at their training frequencies."""
    logits, labels = held_out.logits, held_out.labels
    frequencies = labels.bincount(minlength=logits.shape[1]).clamp(min=1).log()
    otherwise = logits - frequencies if held_out.class_weights is None else logits + frequencies

    def is_doubted(odds: Tensor) -> Tensor:
        given = odds.gather(1, labels[:, None])[:, 0]
        return odds.amax(1) > (DOUBTED_ODDS * given).clamp(min=0.5)

    among = is_doubted(logits.softmax(1)) & is_doubted(otherwise.softmax(1))
    return _mistakes(logits, labels, rows, among)


def calibration_error(result: Evaluation) -> float:
    """Returns, in points, how far confidence is from accuracy, over bins of confidence."""
    bins = (result.confidence * BINS).long().clamp(max=BINS - 1)
    gaps = bins.bincount(result.weights * (result.confidence - result.right))
    return 100 * float(gaps.abs().sum() / result.weights.sum())


def save_model(classifier: Classifier, target: Target, recipe: Recipe, folder: Path) -> ModelCard:
    flip = recipe.settled(target.pack.preprocessing).flip
    card = ModelCard(
        classes=target.split.classes,
        short_side=target.pack.short_side,
        image_size=target.size,
        precision="bfloat16" if target.precision == torch.bfloat16 else "float32",
        preprocessing=target.pack.preprocessing.model_copy(update={"flip": flip}),
        members=[member.card for member in classifier.members if isinstance(member, Member)],
    )
    classifier.save(folder, card)
    return card


def save_and_test(
    classifier: Classifier,
    target: Target,
    recipe: Recipe,
    folder: Path,
    parts: Sequence[Classifier] = (),
) -> tuple[list[Evaluation], float | None]:
    """Tests the model as it loads from its files, and these parts of it. If a method made the
    trained network compute something that the files do not hold, its accuracy is returned too."""
    card = save_model(classifier, target, recipe, folder)
    try:
        saved = Classifier.load(folder, card).place(target.device, target.precision)
    except RuntimeError:
        raise InputError(
            "the winning method changes the layers of its backbone, so it cannot be exported."
        ) from None
    some = next(target.train.centred(COMPARED_ON)).images
    is_same = torch.allclose(saved(some), classifier(some), rtol=1e-3, atol=1e-3, equal_nan=True)
    unsaved = None if is_same else scored(classifier, target.scored)[0].weighted_accuracy
    placed = [(part, [*map(classifier.networks.index, part.networks)]) for part in parts]
    return scored(saved, target.scored, placed), unsaved


def keep_outcome(target: Target, result: Evaluation, folder: Path, **about: Any) -> None:
    """`about` has the fields of an outcome that tell how the model was chosen."""
    split, everything = target.split, torch.ones_like(result.labels, dtype=torch.bool)
    Outcome(
        classes=split.classes,
        n_train=len(split.train.rows),
        scored_on=split.score_on,
        accuracy=accuracy_estimate(replace(result, class_weights=None), target),
        class_average=None if result.class_weights is None else accuracy_estimate(result, target),
        balanced_accuracy=result.balanced_accuracy,
        calibration_error=calibration_error(result),
        labels=result.labels.tolist(),
        predicted=result.predicted.tolist(),
        mistakes=_mistakes(result.logits, result.labels, split.scored.rows, everything)[
            :MOST_SHOWN
        ],
        **about,
    ).write(folder / OUTCOME_FILE)
