"""This finds the training images that are likely mislabelled, from their held-out logits.

Each label is taken to be either right, or a slip to any other class. The share of slips and the
logits' scale are those that make the labels likeliest. So on a set that is merely hard, where a
model's surprises are as frequent as it expects, few images are doubted.
"""

from collections.abc import Sequence
from math import log

import numpy as np

from headstart.jobs.records import Mistake
from headstart.training.evaluation import Evaluation

# Some slips are always expected, or a lone one among clean labels would pass.
FEWEST_SLIPS, MOST_SLIPS = 0.02, 0.3
LEAST_STRENGTH = 0.3


def chances_of_slips(held_out: Evaluation) -> np.ndarray:
    from scipy.optimize import minimize
    from scipy.special import softmax

    logits, labels = held_out.logits.double().nan_to_num(0, 0, 0).numpy(), held_out.labels.numpy()
    shares = np.bincount(labels, minlength=logits.shape[1]).clip(1) / len(labels)
    # With weights, the logits are those of equally common classes.
    priors = np.zeros_like(shares) if held_out.class_weights is None else np.log(shares)

    def right_and_slipped(log_scale: float, log_slips: float) -> tuple[np.ndarray, np.ndarray]:
        odds, slips = softmax(np.exp(log_scale) * logits + priors, 1), np.exp(log_slips)
        given = odds[np.arange(len(labels)), labels]
        # A slip lands on a class as often as its images do, which spares the rare ones.
        away = 1 / (1 - shares).clip(1e-9)
        others = (odds @ away - given * away[labels]).clip(0)
        return (1 - slips) * given + 1e-300, slips * shares[labels] * others

    best = minimize(
        lambda values: -np.log(np.add(*right_and_slipped(*values))).mean(),
        [0, log(FEWEST_SLIPS)],
        bounds=[(-2, 2), (log(FEWEST_SLIPS), log(MOST_SLIPS))],
    )
    right, slipped = right_and_slipped(*best.x)
    return slipped / (right + slipped)


def doubted(held_out: Evaluation, rows: Sequence[int]) -> list[Mistake]:
    """Takes calibrated logits, and returns the strongest doubt first."""
    strengths, predicted = chances_of_slips(held_out), held_out.predicted.tolist()
    labels, confidence = held_out.labels.tolist(), held_out.confidence.tolist()
    return [
        Mistake(
            row=rows[i],
            label=labels[i],
            predicted=predicted[i],
            confidence=confidence[i],
            strength=strengths[i],
        )
        for i in np.argsort(-strengths, kind="stable")
        if strengths[i] >= LEAST_STRENGTH and predicted[i] not in (labels[i], -1)
    ]
