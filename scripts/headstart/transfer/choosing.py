"""These rules choose a method's alpha and tuned settings, and say if its grids were too short.

On a few dozen images the accuracy mostly ties or is noise. The loss tells more, once it is
calibrated: a penalty also changes how confident a network is, which says nothing of its errors.
"""

from collections.abc import Iterator, Mapping
from math import ceil

import torch
from torch import Tensor

from headstart.export.calibration import calibrated
from headstart.jobs.fits import Candidate, Finetune
from headstart.training.evaluation import WORST_LOSS, Evaluation

# What each step from the middle of the grid must gain, in the loss summed over the images.
PULL = 0.5
STANDARD_ERRORS = 2
FAR_BEHIND = 2.0  # in that loss: the held-out labels are then seven times less likely


def image_losses(held_out: Evaluation) -> Tensor:
    """Returns the calibrated losses, weighted so that the average image counts once."""
    if not held_out.logits.isfinite().all():
        return torch.full_like(held_out.weights, WORST_LOSS)
    calibration = calibrated(held_out.logits, held_out.labels, held_out.class_weights)
    losses = calibration.losses(held_out.logits, held_out.labels)
    return losses * held_out.weights / held_out.weights.mean()


def pulled_loss(job: Finetune, candidate: Candidate, losses: Tensor) -> float:
    steps = abs(job.alphas.index(candidate.alpha) - (len(job.alphas) - 1) / 2)
    return float(losses.sum()) + PULL * steps


def contenders(job: Finetune, losses: Mapping[Candidate, Tensor]) -> list[Candidate]:
    """Returns the better half, without those that are far behind the best."""
    pulled = {candidate: pulled_loss(job, candidate, its) for candidate, its in losses.items()}
    best, *others = sorted(pulled, key=pulled.__getitem__)[: ceil(len(pulled) / 2)]
    return [best, *(each for each in others if pulled[each] < pulled[best] + FAR_BEHIND)]


def _lines(job: Finetune, chosen: Candidate) -> Iterator[tuple[str, list[Candidate]]]:
    """Yields, for each number, the candidates that differ from the chosen in it alone, in order."""

    def settings(candidate: Candidate) -> dict[str, object]:
        recipe, method = job.recipes[candidate.tuning], job.method_with(candidate.tuning)
        return {**method.options, **dict(recipe), "alpha": candidate.alpha}

    every = {candidate: settings(candidate) for candidate in job.candidates}
    for key, value in every[chosen].items():
        line = {
            candidate: number
            for candidate, others in every.items()
            if others | {key: value} == every[chosen]
            if isinstance(number := others[key], int | float) and not isinstance(number, bool)
        }
        if len(line) > 1 and line.get(chosen):  # nothing lies beyond 0
            yield key, sorted(line, key=line.__getitem__)


def _still_falls(edge: Tensor, next_in: Tensor, *further: Tensor) -> bool:
    gains = next_in - edge
    if next_in.max() >= WORST_LOSS:
        return False  # which says only that its neighbour diverged
    if gains.mean() <= STANDARD_ERRORS * gains.std() / len(gains) ** 0.5:
        return False
    # A parabola through three points then has its lowest point beyond the edge.
    return not further or bool(3 * gains.sum() > (further[0] - next_in).sum())


def edges(job: Finetune, chosen: Candidate, losses: Mapping[Candidate, Tensor]) -> list[str]:
    """Names the grids at whose end the chosen is, with a loss that is still clearly falling."""
    found = []
    for key, line in _lines(job, chosen):
        for end, inwards in {"lowest": line[:3], "highest": line[::-1][:3]}.items():
            images = min(len(losses[candidate]) for candidate in inwards)  # losers have fewer
            if inwards[0] == chosen and _still_falls(*(losses[c][:images] for c in inwards)):
                found.append(f"{end} {key}")
    return found
