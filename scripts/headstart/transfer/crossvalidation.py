"""Choosing among candidates by their scores on held-out folds."""

from collections.abc import Callable, Hashable, Sequence
from math import ceil
from typing import TypeVar

from headstart.jobs.records import FoldScore

Candidate = TypeVar("Candidate", bound=Hashable)


def merit(scores: Sequence[FoldScore]) -> tuple[float, float]:
    """The accuracy, and then the loss negated: with so few images, ties are common."""
    images = sum(score.images for score in scores)
    loss = sum(score.loss * score.images for score in scores) / images
    return 100 * sum(score.correct for score in scores) / images, -loss


def cross_validate(
    candidates: Sequence[Candidate],
    folds: int,
    score: Callable[[int, Candidate], FoldScore],
    *,
    drop_losers: bool = False,
) -> tuple[Candidate, dict[Candidate, list[FoldScore]]]:
    """The best, and every candidate's scores. `drop_losers` halves the field after each fold."""
    scores: dict[Candidate, list[FoldScore]] = {candidate: [] for candidate in candidates}
    field = list(candidates)
    for fold in range(folds):
        for candidate in field:
            scores[candidate].append(score(fold, candidate))
        field.sort(key=lambda candidate: merit(scores[candidate]), reverse=True)
        if drop_losers:
            del field[ceil(len(field) / 2) :]
    return field[0], scores
