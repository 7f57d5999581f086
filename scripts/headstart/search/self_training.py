"""Self-training: a head learns from its own surest labels for other images, in a few rounds."""

from typing import NamedTuple

import torch
from torch import Tensor

# In each round, of the images that it takes for each class. The rest may belong to none.
SURE_SHARES = (0.2, 0.4, 0.6, 0.8, 0.9)
SHARPNESS = 10  # turns a ridge regression's outputs into logits
# How far the classes' shares seem to be from the labelled ones, as a root mean square of ratios.
EVEN, UNEVEN = 0.3, 0.55
LEAST_TRUST = 0.02


class Lessons(NamedTuple):
    """These are what a ridge regression learns from, with a row for each image."""

    features: Tensor
    targets: Tensor  # each class's probability
    weights: Tensor


def _outputs(lessons: Lessons, asked: Tensor, taught: Tensor, strength: float) -> Tensor:
    """`taught` are those of `asked` that end the lessons. Each gets the output that it would
    have without its own lesson, or a wrong label would only confirm itself."""
    features, targets, weights = lessons
    centre, shares = (weights @ part / weights.sum() for part in (features, targets))
    centred = features - centre
    gram = centred @ centred.T + (strength / weights).diag()
    inverse = torch.cholesky_inverse(torch.linalg.cholesky(gram))
    duals = inverse @ (targets - shares)
    outputs = (asked - centre) @ (centred.T @ duals) + shares
    last = slice(len(features) - len(taught), None)
    outputs[taught] = targets[last] - duals[last] / inverse.diag()[last, None]
    return outputs


def _evened(probabilities: Tensor, shares: Tensor) -> Tensor:
    """Moves the classes' totals halfway to these shares. Not to move them lets one class swallow
    another, and to move them all the way does harm where the unlabelled classes are unequal."""
    wanted = (probabilities.mean(0) * shares).sqrt()
    for _ in range(20):
        probabilities = probabilities * wanted / probabilities.mean(0).clamp(min=1e-12)
        probabilities /= probabilities.sum(1, keepdim=True)
    return probabilities


def self_trained(labelled: Lessons, unlabelled: Tensor, strength: float) -> Lessons:
    shares = labelled.weights @ labelled.targets / labelled.weights.sum()
    lessons, sure = labelled, torch.empty(0, dtype=torch.long)
    # Where the classes are unequal, what it takes for a rare one is mostly of a common one.
    seeming = (SHARPNESS * _outputs(lessons, unlabelled, sure, strength)).softmax(1).mean(
        0
    ) / shares
    unevenness = (shares @ (seeming - 1).square()).sqrt()
    trust = ((UNEVEN - unevenness) / (UNEVEN - EVEN)).clamp(LEAST_TRUST, 1)
    for share in SURE_SHARES:
        outputs = _outputs(lessons, unlabelled, sure, strength)
        probabilities = _evened((SHARPNESS * outputs).softmax(1), shares)
        confidence, labels = probabilities.max(1)
        order = confidence.argsort(descending=True, stable=True)
        by_class = (order[labels[order] == label] for label in range(len(shares)))
        taken = zip(by_class, (share * seeming.clamp(max=1)).tolist(), strict=True)
        sure = torch.cat([rows[: round(part * len(rows))] for rows, part in taken])
        # A class that is common among them must not outweigh the others.
        totals = probabilities[sure].sum(0)
        weights = (shares * totals.sum() / totals.clamp(min=1)).clamp(1e-3, 1)[labels[sure]]
        added = unlabelled[sure], probabilities[sure], trust * weights
        lessons = Lessons(*(torch.cat(both) for both in zip(labelled, added, strict=True)))
    return lessons
