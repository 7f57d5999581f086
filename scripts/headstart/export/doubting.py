"""This finds the training images that are likely mislabelled, from their held-out logits.

Each label is taken to be either right, or a slip to another class. The share of slips and the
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
SHARPNESS = 2  # since means over a class are flatter than the logits of its images


def _landings(logits: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """For each class, this is where its slips land: half anywhere, and half on the classes that
    look like it. Both go by the classes' shares, which spares the rare ones."""
    from scipy.special import softmax

    members = logits.argmax(1) == np.arange(len(shares))[:, None]
    likeness = members @ logits / members.sum(1, keepdims=True).clip(1)
    anywhere = np.where(np.eye(len(shares)), -np.inf, np.log(shares))
    return (softmax(anywhere, 1) + softmax(anywhere + SHARPNESS * likeness, 1)) / 2


def chances_of_slips(held_out: Evaluation) -> np.ndarray:
    from scipy.optimize import minimize
    from scipy.special import softmax

    logits, labels = held_out.logits.double().nan_to_num(0, 0, 0).numpy(), held_out.labels.numpy()
    shares = np.bincount(labels, minlength=logits.shape[1]).clip(1) / len(labels)
    # With weights, the logits are those of equally common classes.
    priors = np.zeros_like(shares) if held_out.class_weights is None else np.log(shares)

    landings = _landings(logits, shares)[:, labels].T

    def right_and_slipped(log_scale: float, log_slips: float) -> tuple[np.ndarray, np.ndarray]:
        odds, slips = softmax(np.exp(log_scale) * logits + priors, 1), np.exp(log_slips)
        given = odds[np.arange(len(labels)), labels]
        return (1 - slips) * given + 1e-300, slips * (odds * landings).sum(1)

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
