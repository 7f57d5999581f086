"""This is cross-validation, with the rule by which held-out images decide between methods."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from math import ceil
from typing import Protocol, TypeVar

from headstart.jobs.records import FoldScore

Candidate = TypeVar("Candidate", bound=Hashable)


class Judged(Protocol):
    """This is anything that held-out images have scored."""

    @property
    def cv_accuracy(self) -> float | None: ...

    @property
    def cv_loss(self) -> float | None: ...


def merit(judged: Judged) -> tuple[float, float]:
    """The highest accuracy wins. Few images often give ties, and then the lowest loss does."""
    return judged.cv_accuracy or 0, -(judged.cv_loss or 0)


class Pooled:
    """These are the scores of several folds as one."""

    def __init__(self, scores: Sequence[FoldScore]) -> None:
        images = sum(score.images for score in scores)
        self.cv_accuracy = 100 * sum(score.correct for score in scores) / images
        self.cv_loss = sum(score.loss * score.images for score in scores) / images


def cross_validate(
    candidates: Sequence[Candidate],
    folds: int,
    score: Callable[[int, list[Candidate]], Iterable[FoldScore]],
    *,
    drop_losers: bool = False,
    ranked: Callable[[list[Candidate]], list[Candidate] | None] = lambda _: None,
    contenders: Callable[[list[Candidate]], list[Candidate]] | None = None,
) -> tuple[Candidate, Pooled]:
    """Returns the winner. `drop_losers` halves the field after each fold. `ranked` may put the
    field in order by the folds so far, the best first, and otherwise merit does. `contenders` says
    which go on to the next fold, and the last one left has won."""
    scores: dict[Candidate, list[FoldScore]] = {candidate: [] for candidate in candidates}
    field = list(candidates)
    for fold in range(folds):
        for candidate, result in zip(field, score(fold, field), strict=True):
            scores[candidate].append(result)
        if drop_losers or fold == folds - 1:
            by_merit = sorted(field, key=lambda each: merit(Pooled(scores[each])), reverse=True)
            field = (ranked(by_merit) or by_merit)[: ceil(len(field) / 2)]
        elif contenders and len(field := contenders(field)) == 1:
            break
    return field[0], Pooled(scores[field[0]])
