"""These linear probes join the features of several sources and layers, and choose which."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import one_hot

from headstart.data.batches import ImageSet, weights_of
from headstart.export.calibration import Calibration
from headstart.search.frozen_sources import FrozenSource
from headstart.search.heldout import Folds, HeldOut
from headstart.search.self_training import Lessons, self_trained
from headstart.study.card import POOLED
from headstart.training.linear_probe import linear_probe
from headstart.transfer.crossvalidation import merit

RIDGE, LOGISTIC = "ridge", "logistic"
STRENGTHS = {RIDGE: (0.03, 0.1, 0.3, 1.0), LOGISTIC: (0.003, 0.03)}
MOST_CHANGES = 4
LEAST_GAIN = 0.05  # of the held-out loss: a smaller one is likely luck


class Block(NamedTuple):
    source: FrozenSource
    tap: str
    share: float = 1.0  # its weight, beside those of the other blocks


class Fitting(NamedTuple):
    """This says how a head is fitted."""

    kind: str
    strength: float
    calibration: Calibration


def sources_of(blocks: Sequence[Block]) -> list[FrozenSource]:
    return list(dict.fromkeys(block.source for block in blocks))


def _standardised(block: Block, places: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Returns them centred, with a mean squared length of 1, and the centre and the length."""
    features = block.source.features(block.tap, places)
    centre = features.mean(0)
    length = (features - centre).square().sum(1).mean().sqrt().clamp(min=1e-12)
    return (features - centre) / length, centre, length.expand(len(centre))


def _ridge(gram: Tensor, wanted: Tensor, strengths: Tensor) -> Tensor:
    """With a kernel, an image of twice the weight is one of half the strength."""
    return torch.cholesky_solve(wanted, torch.linalg.cholesky(gram + strengths.diag()))


def _class_weights(labels: Tensor, folds: Folds) -> Tensor | None:
    """Returns the weights for training on these of the folds' images."""
    return None if folds.class_weights is None else weights_of(labels, folds.classes)


def _targets(labels: Tensor, folds: Folds) -> tuple[Tensor, Tensor]:
    """Returns the one-hot labels, and each image's weight."""
    by_class, wanted = _class_weights(labels, folds), one_hot(labels, folds.classes).float()
    return wanted, torch.ones(len(labels)) if by_class is None else by_class[labels].float()


class Screen:
    """A screen regresses from kernels, so that a combination costs a sum and a few solves."""

    def __init__(self, sources: Sequence[FrozenSource], folds: Folds) -> None:
        self.folds, self._kernels = folds, {}
        for block in (Block(source, tap) for source in sources for tap in source.taps):
            features, *_ = _standardised(block, folds.places)
            self._kernels[block] = features @ features.T

    def score(self, blocks: Sequence[Block], strength: float) -> HeldOut:
        kernel = torch.stack([self._kernels[block] for block in blocks]).mean(0)

        def logits_for(held: Tensor) -> Tensor:
            wanted, weights = _targets(self.folds.labels[~held], self.folds)
            # Centred on the images that it learns from: held-out ones must not move the centre.
            columns, parts = kernel[:, ~held], weights / weights.sum()
            columns -= (columns @ parts)[:, None]
            columns -= parts @ columns[~held]
            shares = parts @ wanted
            duals = _ridge(columns[~held], wanted - shares, strength / weights)
            return columns[held] @ duals + shares

        return self.folds.cross_validate(logits_for)

    def at_best_strength(self, blocks: Sequence[Block]) -> tuple[HeldOut, float]:
        scores = [(self.score(blocks, strength), strength) for strength in STRENGTHS[RIDGE]]
        return min(scores, key=lambda both: both[0].cv_loss)

    def combine(
        self,
        ranked: Sequence[FrozenSource],
        affordable: Callable[[set[FrozenSource]], bool],
        has_time: Callable[[], bool],
    ) -> list[Block]:
        """Starts from the leaders' last layers, and adds or drops one block at a time.

        Starting from several is the safer bet: with few images, their gain can hide in the noise.
        """
        blocks = [Block(ranked[0], POOLED)]
        for source in ranked[1:3]:
            more = [*blocks, Block(source, POOLED)]
            blocks = more if affordable({block.source for block in more}) else blocks
        best, strength = self.at_best_strength(blocks)
        for _ in range(MOST_CHANGES):
            toggled = (
                [b for b in self._kernels if (b in blocks) != (b == one)] for one in self._kernels
            )
            allowed = [some for some in toggled if some and affordable({b.source for b in some})]
            losses = [self.score(some, strength).cv_loss for some in allowed if has_time()]
            if not losses or min(losses) > (1 - LEAST_GAIN) * best.cv_loss:
                break
            blocks = allowed[losses.index(min(losses))]
            best, strength = self.at_best_strength(blocks)
        return [block for block in self._kernels if block in blocks]


def _head(
    features: Tensor, labels: Tensor, folds: Folds, kind: str, strength: float
) -> tuple[Tensor, Tensor]:
    """Returns its weights, features × classes, and its biases."""
    if kind == LOGISTIC:
        head = linear_probe(
            features, labels, folds.classes, strength, _class_weights(labels, folds)
        )
        return head.weight.T, head.bias
    return _ridge_head(Lessons(features, *_targets(labels, folds)), strength)


def _ridge_head(lessons: Lessons, strength: float) -> tuple[Tensor, Tensor]:
    features, wanted, weights = lessons
    features = features - (centre := weights @ features / weights.sum())
    wanted = wanted - (shares := weights @ wanted / weights.sum())
    if len(features) < features.shape[1]:
        weight = features.T @ _ridge(features @ features.T, wanted, strength / weights)
    else:
        weighted, strengths = features.T * weights, torch.full(features.shape[1:], strength)
        weight = _ridge(weighted @ features, weighted @ wanted, strengths)
    return weight, shares - centre @ weight


@dataclass(frozen=True)
class JoinedProbe:
    blocks: list[Block]
    kind: str
    strength: float
    held_out: HeldOut

    @property
    def sources(self) -> list[FrozenSource]:
        return sources_of(self.blocks)

    @property
    def fitting(self) -> Fitting:
        return Fitting(self.kind, self.strength, self.held_out.calibration)


class Joined:
    """These are blocks side by side, for the folds' images."""

    def __init__(self, blocks: list[Block], folds: Folds) -> None:
        self.blocks, self.folds, total = blocks, folds, sum(block.share for block in blocks)
        features, centres, lengths = zip(
            *(_standardised(b, folds.places) for b in blocks), strict=True
        )
        pairs = zip(centres, blocks, strict=True)
        scales = torch.cat([torch.full_like(c, (b.share / total) ** 0.5) for c, b in pairs])
        self._centre, self._length = torch.cat(centres), torch.cat(lengths) / scales
        self.features = torch.cat(features, 1).mul_(scales)

    def features_of(self, images: ImageSet) -> Tensor:
        batches = {source: [*source.batches_of(images)] for source in sources_of(self.blocks)}
        columns = [torch.cat([each[b.tap] for each in batches[b.source]]) for b in self.blocks]
        return (torch.cat(columns, 1) - self._centre) / self._length

    def cross_validated(
        self, kind: str, strength: float, each_class: int | None = None, folds: Folds | None = None
    ) -> JoinedProbe:
        folds = folds or self.folds

        def logits_for(held: Tensor) -> Tensor:
            [taken] = torch.where(~held)
            if each_class:
                rank = torch.arange(len(taken)) - torch.searchsorted(*[folds.labels[taken]] * 2)
                taken = taken[rank < each_class]
            weight, bias = _head(self.features[taken], folds.labels[taken], folds, kind, strength)
            return self.features[held] @ weight + bias

        return JoinedProbe(self.blocks, kind, strength, folds.cross_validate(logits_for))

    def best(self, seconds: float) -> JoinedProbe:
        """Logistic regression is tried too where, at a slow core's pace, it has the time."""
        count, width = self.features.shape
        flops = 400 * count * min(count, width) * self.folds.classes
        fits = len(STRENGTHS[LOGISTIC]) * len(self.folds.held_out) + 1
        kinds = (
            [RIDGE, LOGISTIC]
            if fits * flops / 4e10 / torch.get_num_threads() < seconds
            else [RIDGE]
        )
        probes = [self.cross_validated(kind, each) for kind in kinds for each in STRENGTHS[kind]]
        return max(probes, key=lambda probe: merit(probe.held_out))

    def head(
        self,
        fitting: Fitting,
        unlabelled: Tensor | None = None,
        more: tuple[Tensor, Tensor] | None = None,
    ) -> tuple[Tensor, Tensor]:
        """Returns the weights and biases that give calibrated logits from the members' features.
        `more` are such features of further images, and their labels."""
        folds, (kind, strength, calibration) = self.folds, fitting
        features, labels = self.features, folds.labels
        if more:
            features = torch.cat([features, (more[0] - self._centre) / self._length])
            labels = torch.cat([labels, more[1]])
        if unlabelled is None:
            weight, bias = _head(features, labels, folds, kind, strength)
        else:
            labelled = Lessons(features, *_targets(labels, folds))
            weight, bias = _ridge_head(self_trained(labelled, unlabelled, strength), strength)
        weight = weight / self._length[:, None]
        return calibration.scale * weight.T, calibration.of(bias - self._centre @ weight)
