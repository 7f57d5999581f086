"""Testing a finished model, and storing it with what the report tells of it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from headstart.data.batches import ImageSet
from headstart.jobs.records import OUTCOME_FILE, Estimate, Mistake, Outcome
from headstart.models.classifier import Classifier, Member
from headstart.study.card import ModelCard
from headstart.training.evaluation import Evaluation
from headstart.transfer.target import Images

Z = 1.96
MOST_SHOWN = 24
DOUBTED_ODDS = 10  # how much likelier than an image's own label another must be
BINS = 10


def tested(classifier: Classifier, images: ImageSet) -> Evaluation:
    batches = images.centred_for(classifier.largest_size, "testing")
    return Evaluation(
        torch.cat([classifier(batch.images) for batch in batches]).cpu(), images.labels
    )


def _variance_of_sum(values: Tensor, target: Images) -> float:
    """A group's images, or a picture's copies, are one draw."""
    units = np.unique(target.pack.units[target.split.scored.rows], return_inverse=True)[1]
    return float(np.square(np.bincount(units, (values - values.mean()).numpy())).sum())


def _right(result: Evaluation) -> Tensor:
    return (result.predicted == result.labels).double()


def accuracy_estimate(result: Evaluation, target: Images) -> Estimate:
    """Wilson's interval, for as many independent images as would be as certain."""
    from scipy.stats import binomtest

    right = _right(result)
    share, grouped = float(right.mean()), _variance_of_sum(right, target)
    count = len(set(target.pack.units[target.split.scored.rows]))
    if grouped:
        count = max(1, min(len(right), round(len(right) ** 2 * share * (1 - share) / grouped)))
    low, high = binomtest(round(share * count), count).proportion_ci(method="wilson")
    return Estimate(value=100 * share, low=100 * min(low, share), high=100 * max(high, share))


def paired_gain(result: Evaluation, baseline: Evaluation, target: Images) -> Estimate:
    """With Agresti and Min's half an image in each cell: few disagreements are no certainty."""
    gains = _right(result) - _right(baseline)
    centre = float(gains.sum()) / (count := len(gains) + 2)
    half = Z * (_variance_of_sum(gains, target) + 1) ** 0.5 / count
    return Estimate(
        value=100 * float(gains.mean()), low=100 * (centre - half), high=100 * (centre + half)
    )


def _mistakes(logits: Tensor, labels: Tensor, rows: Sequence[int], among: Tensor) -> list[Mistake]:
    """The most confident first."""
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


def doubted(logits: Tensor, labels: Tensor, rows: Sequence[int]) -> list[Mistake]:
    """Training images that are likely mislabelled, by calibrated logits from held-out folds."""
    odds = logits.softmax(1)
    own = odds.gather(1, labels[:, None])[:, 0]
    return _mistakes(logits, labels, rows, odds.amax(1) > (DOUBTED_ODDS * own).clamp(min=0.5))


def calibration_error(result: Evaluation) -> float:
    """In points: how far confidence is from accuracy, over bins of confidence."""
    bins = (result.confidence * BINS).long().clamp(max=BINS - 1)
    return 100 * float(bins.bincount(result.confidence - _right(result)).abs().sum()) / len(bins)


def keep_model(
    classifier: Classifier, target: Images, result: Evaluation, folder: Path, **about: Any
) -> None:
    """`about` has the fields of an outcome that tell how the model was chosen."""
    split, everything = target.split, torch.ones_like(result.labels, dtype=torch.bool)
    card = ModelCard(
        classes=split.classes,
        short_side=int(target.pack.shapes[0].min()),
        image_size=target.size,
        precision="bfloat16" if target.precision == torch.bfloat16 else "float32",
        members=[member.card for member in classifier.members if isinstance(member, Member)],
    )
    classifier.save(folder, card)
    Outcome(
        classes=split.classes,
        n_train=len(split.train.rows),
        scored_on=split.score_on,
        accuracy=accuracy_estimate(result, target),
        balanced_accuracy=result.balanced_accuracy,
        calibration_error=calibration_error(result),
        labels=result.labels.tolist(),
        predicted=result.predicted.tolist(),
        mistakes=_mistakes(result.logits, result.labels, split.scored.rows, everything)[
            :MOST_SHOWN
        ],
        **about,
    ).write(folder / OUTCOME_FILE)
