"""The two kinds of fine-tuning that a search tries, each sized to the time that it is given."""

import time
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import torch
from torch import Tensor

from headstart.data.batches import ImageSet
from headstart.errors import InputError
from headstart.models.network import Network
from headstart.search.clock import Clock
from headstart.search.heldout import Folds
from headstart.search.tail import Stored, Tail, cut_in_two
from headstart.search.views import View
from headstart.storage import digest
from headstart.study.card import POOLED
from headstart.study.recipe import Recipe, Switch
from headstart.training.evaluation import evaluate
from headstart.training.linear_probe import linear_probe
from headstart.training.loop import train
from headstart.training.snapshot import Snapshot

BATCH_SIZE = 16
EPOCHS = (20, 14, 10, 7, 5, 3)
# Fewer steps would give a baseline that is too easy to beat; more add little.
LEAST_STEPS, MOST_STEPS = 80, 3000
MOST_STORED_BYTES = 2**31


class OutOfTime(Exception):
    pass


@dataclass
class Tuning:
    """Plain fine-tuning: every layer, from a new head."""

    view: View
    images: ImageSet
    flip: Switch
    folds: Folds
    folder: Path
    save_minutes: float

    method = "none"
    epochs = 0
    seconds = 0.0  # of its fit on all the images

    @property
    def title(self) -> str:
        return f"plain fine-tuning of {self.view.title} for {self.epochs} epochs"

    def recipe(self) -> Recipe:
        # Layers before BatchNorm take about ten times the rate that the others bear.
        backbone = 2e-4 if self.view.network.batch_norms() else 2e-5
        return self._recipe(lr=1e-3, backbone_lr=backbone)

    def _recipe(self, lr: float, backbone_lr: float) -> Recipe:
        return Recipe(
            epochs=(epochs := self.epochs or 10**6),
            batch_size=BATCH_SIZE,
            optimizer="adamw",
            lr=lr,
            backbone_lr=backbone_lr,
            weight_decay=0.05,
            schedule="cosine",
            warmup=epochs / 10,
            flip=self.flip,
            balance=self.folds.class_weights is not None,
        )

    def _student(self, taken: Tensor) -> tuple[Network, Network]:
        """The whole network, and the part of it that trains."""
        whole = self.view.network.with_new_head(self.folds.classes, 0)
        return whole, whole

    @property
    def _inputs(self) -> ImageSet:
        return self.images

    def _timed_inputs(self, some: ImageSet) -> ImageSet:
        return some

    @property
    def preparing_seconds(self) -> float:
        return 0.0

    @cached_property
    def epoch_seconds(self) -> float:
        """With all the training images, from one timed step."""
        taken = torch.arange(min(BATCH_SIZE // 2, len(self.images)))
        some = self._timed_inputs(self.images[taken.tolist()])
        steps = train(self._student(taken)[1], some, self.recipe(), 0)
        float(next(steps).loss)
        started = time.perf_counter()
        float(next(steps).loss)
        return (time.perf_counter() - started) * self.images.epoch_size / some.epoch_size

    def plan(self, seconds: float, fits: float) -> bool:
        """Takes the most epochs with which this many fits on all images have the time."""
        steps = self.images.epoch_size / BATCH_SIZE
        useful = [n for n in EPOCHS if n == EPOCHS[0] or n * steps >= LEAST_STEPS]
        useful = [n for n in useful if n == useful[-1] or n * steps <= MOST_STEPS]
        seconds -= self.preparing_seconds + fits * self.view.seconds_each
        if seconds <= 0 or fits * useful[-1] * self._least_epoch_seconds > seconds:
            return False  # without the cost of timing it
        self.epochs = next((n for n in useful if fits * n * self.epoch_seconds <= seconds), 0)
        return self.epochs > 0

    @property
    def _least_epoch_seconds(self) -> float:
        return 2.5 * self.images.epoch_size * self.view.seconds_each

    def fit(self, held: Tensor | None, clock: Clock, keep_seconds: float) -> tuple[Network, Tensor]:
        """Trains without the `held` images, and returns its logits for them. It gives up rather
        than leave less than `keep_seconds`."""
        taken = self.folds.places if held is None else self.folds.places[~held]
        whole, trained = self._student(taken)
        name = digest([self.title, taken.tolist()])
        snapshot = Snapshot(self.folder / f"{name}.snapshot", self.save_minutes)
        inputs = self._inputs[taken.tolist()]
        for epoch in train(trained, inputs, self.recipe(), 0, what=self.title, snapshot=snapshot):
            if epoch.number < self.epochs and clock.left - self.epoch_seconds / 2 < keep_seconds:
                raise OutOfTime
        if held is None:
            self.seconds = snapshot.seconds
            return whole.frozen(), torch.empty(0)
        return whole, evaluate(trained, self._inputs[self.folds.places[held].tolist()]).logits


class TailTuning(Tuning):
    """LP-FT of the last blocks alone."""

    method = "lpft"

    @property
    def title(self) -> str:
        return f"fine-tuning the last blocks of {self.view.title} for {self.epochs} epochs"

    def recipe(self) -> Recipe:
        return self._recipe(lr=1e-4, backbone_lr=1e-4)

    def _student(self, taken: Tensor) -> tuple[Network, Network]:
        whole, _ = super()._student(taken)
        features, labels = self.view.features(POOLED, taken), self.folds.labels[taken]
        whole.head.load_state_dict(
            linear_probe(
                features, labels, self.folds.classes, 0.1, self.folds.class_weights
            ).state_dict()
        )
        return whole, Tail(whole)

    @cached_property
    def _inputs(self) -> ImageSet:
        return Stored.of(self.view.network, self.images)

    def _timed_inputs(self, some: ImageSet) -> ImageSet:
        return Stored.of(self.view.network, some)

    @property
    def preparing_seconds(self) -> float:
        return (len(self.images) + self.view.unseen) * self.view.seconds_each

    @property
    def _least_epoch_seconds(self) -> float:
        return 0.3 * self.images.epoch_size * self.view.seconds_each

    def plan(self, seconds: float, fits: float) -> bool:
        try:
            cut_in_two(self.view.network)
        except InputError:
            return False
        each = Stored.of(self.view.network, self.images[[0]]).pixels.nbytes
        return each * len(self.images) <= MOST_STORED_BYTES and super().plan(seconds, fits)
