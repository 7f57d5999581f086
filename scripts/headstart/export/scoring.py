"""This turns a model's outputs into scores, with their intervals.

`units` gives each image a number. Those of one group, or copies of one picture, are one draw.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from torch import Tensor

from headstart.jobs.records import Estimate, Mistake, Requirement, Scores
from headstart.training.evaluation import Evaluation

Z = 1.96
MOST_SHOWN = 24
BINS = 10
WANTED, TRIED_SHARES, RISK = (95, 99), 10, 0.05


def _sums(values: Tensor, units: np.ndarray) -> np.ndarray:
    return np.bincount(np.unique(units, return_inverse=True)[1], values.numpy())


def _variance_of_mean(values: Tensor, weights: Tensor, units: np.ndarray) -> float:
    shares = weights / weights.sum()
    pulls = shares * (values - shares @ values)
    return float(np.square(_sums(pulls, units)).sum())


def _worth_in_images(weights: np.ndarray) -> float:
    """Returns how many images of one weight would be as certain (Kish, 1965)."""
    return float(weights.sum() ** 2 / np.square(weights).sum())


def accuracy_estimate(result: Evaluation, units: np.ndarray) -> Estimate:
    """Gives Wilson's interval, for as many independent images as would be as certain."""
    from scipy.stats import binomtest

    share, weights = min(1.0, result.weighted_accuracy / 100), result.weights
    worth = _worth_in_images(_sums(weights, units))
    if 0 < result.right.sum() < len(weights):
        variance = _variance_of_mean(result.right, weights, units)
        worth = min(_worth_in_images(weights.numpy()), share * (1 - share) / max(variance, 1e-12))
    count = max(1, round(worth))
    low, high = binomtest(round(share * count), count).proportion_ci(method="wilson")
    return Estimate(value=100 * share, low=100 * min(low, share), high=100 * max(high, share))


def paired_gain(result: Evaluation, baseline: Evaluation, units: np.ndarray) -> Estimate:
    """Adds Agresti and Min's half an image to each cell: few disagreements are no certainty."""
    gains, weights = result.right - baseline.right, result.weights
    gain, count = float(weights @ gains / weights.sum()), _worth_in_images(weights.numpy())
    centre = gain * count / (count + 2)
    variance = _variance_of_mean(gains, weights, units)
    half = Z * (count**2 * variance + 1) ** 0.5 / (count + 2)
    return Estimate(value=100 * gain, low=100 * (centre - half), high=100 * (centre + half))


def calibration_error(result: Evaluation) -> float:
    """Returns, in points, how far confidence is from accuracy, over bins of confidence."""
    bins = (result.confidence * BINS).long().clamp(max=BINS - 1)
    gaps = bins.bincount(result.weights * (result.confidence - result.right))
    return 100 * float(gaps.abs().sum() / result.weights.sum())


def _mistakes(result: Evaluation, rows: Sequence[int]) -> list[Mistake]:
    """Returns the most confident."""
    confidence, predicted = result.logits.softmax(1).nan_to_num(0.0).max(1)
    order = confidence.argsort(descending=True, stable=True)
    return [
        Mistake(
            row=rows[i],
            label=int(result.labels[i]),
            predicted=int(predicted[i]),
            confidence=float(confidence[i]),
        )
        for i in order[(predicted != result.labels)[order]][:MOST_SHOWN].tolist()
    ]


def requirement(result: Evaluation, units: np.ndarray, wanted: int) -> Requirement:
    """Finds the lowest confidence above which so many percent are right, at 95% certainty.

    Ten confidences are tried, so each gets a tenth of the risk. The one at which a few images
    happened to reach the goal would fall short of it on the next ones, half of the time.
    """
    from scipy.stats import beta

    confidence, is_in_sight = result.confidence.double(), False
    for tenth in range(TRIED_SHARES):
        least = float((1e4 * confidence.quantile(tenth / TRIED_SHARES)).floor()) / 1e4 * bool(tenth)
        taken = confidence >= least
        share = float(result.right[taken].mean())
        count = _worth_in_images(_sums(taken.double(), units))
        bound = beta.ppf(RISK / TRIED_SHARES, share * count, (1 - share) * count + 1)
        if 100 * bound >= wanted:
            left = 100 * float((~taken).double().mean())
            return Requirement(wanted=wanted, confidence=least, left=left)
        is_in_sight |= 100 * share >= wanted
    too_few = (RISK / TRIED_SHARES) ** (1 / len(confidence)) < wanted / 100
    return Requirement(wanted=wanted, too_few=is_in_sight or too_few)


def scores_of(
    result: Evaluation, units: np.ndarray, rows: Sequence[int], classes: list[str], scored_on: str
) -> Scores:
    of_second = result.logits.double().softmax(1)[:, -1].nan_to_num(0.5)
    return Scores(
        classes=classes,
        scored_on=scored_on,
        accuracy=accuracy_estimate(replace(result, class_weights=None), units),
        class_average=None if result.class_weights is None else accuracy_estimate(result, units),
        balanced_accuracy=result.balanced_accuracy,
        calibration_error=calibration_error(result),
        labels=result.labels.tolist(),
        predicted=result.predicted.tolist(),
        of_second_class=of_second.tolist() if len(classes) == 2 else [],
        requirements=[requirement(result, units, wanted) for wanted in WANTED],
        mistakes=_mistakes(result, rows),
    )
