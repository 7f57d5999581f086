"""A search's second half: plain fine-tuning as the baseline, and fine-tuning against the probe."""

from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch import Tensor

from headstart.export.calibration import Calibration
from headstart.models.network import Network
from headstart.search.heldout import HeldOut
from headstart.search.probes import Probe
from headstart.search.screening import Searcher
from headstart.search.tuning import OutOfTime, TailTuning, Tuning
from headstart.search.views import SIZES, View, view_at
from headstart.training.snapshot import Snapshot

BASELINE = 0.6  # at most, of the time that the probe leaves
ENOUGH_TO_DROP = 50  # held-out images


@dataclass(frozen=True)
class Tuned:
    """A fine-tuned network that beat the probe, alone or added to it."""

    tuning: Tuning
    network: Network
    alone: Calibration
    with_probe: Calibration | None  # of the sum of the two, unless it stands alone
    held_out: HeldOut


class Challenger(Searcher):
    def _tuning(self, kind: type[Tuning], view: View) -> Tuning:
        target, minutes = self.target, self.context.save_minutes
        return kind(view, target.train, target.recipe.flip, self.folds, self.folder, minutes)

    def _baseline_views(self, ranked: list[View]) -> Iterator[tuple[View, float]]:
        """Each with the share of the time left that it may take, in order of preference."""
        yield from ((view, BASELINE) for view in ranked)
        quickest = min(ranked, key=lambda view: view.seconds_each)
        yield quickest, 1.0
        source = self.context.workspace.folder(self.job.sources[quickest.name])
        yield view_at(SIZES[-1], quickest.name, source, self.target, Snapshot()), 1.0

    def baseline(self, ranked: list[View], keep: float) -> tuple[Tuning, Network] | None:
        """Plain fine-tuning of the best source that there is time to train properly."""
        for view, share in self._baseline_views(ranked):
            tuning, testing = self._tuning(Tuning, view), self.tests * view.seconds_each
            if tuning.plan(share * (self.clock.left - keep) - testing, 1):
                try:
                    return tuning, tuning.fit(None, self.clock, keep + testing)[0]
                except OutOfTime:
                    break
        self.note("plain fine-tuning", remark="no time for it")
        return None

    def challenge(
        self, tuning: Tuning, probe: Probe, keep: float, whole: Network | None
    ) -> Tuned | None:
        """Fold by fold, while it has a chance and the time. `whole` is its final fit, if made."""
        folds, logits = self.folds, list[Tensor]()
        finishing = 0 if whole else tuning.epochs * tuning.epoch_seconds
        try:
            for held in folds.held_out:
                if (
                    logits
                    and self.clock.left - keep - finishing < tuning.epochs * tuning.epoch_seconds
                ):
                    break
                logits.append(tuning.fit(held, self.clock, keep + finishing)[1])
                alone, theirs = (
                    HeldOut.of(logits, folds),
                    probe.held_out.by_fold(folds)[: len(logits)],
                )
                rival = HeldOut.of(theirs, folds)
                both = HeldOut.of(
                    [a + b for a, b in zip(alone.by_fold(folds), theirs, strict=True)], folds
                )
                best = min(alone, both, key=lambda result: result.loss)
                if len(alone.labels) >= ENOUGH_TO_DROP and best.loss >= rival.loss:
                    break
            is_judged = (
                len(logits) == len(folds.held_out) or len(alone.labels) >= 2 * ENOUGH_TO_DROP
            )
            wins = is_judged and best.beats(rival)
            remark = (
                f"{both.accuracy:.1f}% added to the probe, which gets {rival.accuracy:.1f}% of them"
            )
            self.note(tuning.title, alone, remark + ("" if wins else "; dropped"))
            if not wins:
                return None
            network = whole or tuning.fit(None, self.clock, keep)[0]
        except OutOfTime:
            self.note(tuning.title, remark="ran out of time")
            return None
        if best is alone:
            return Tuned(tuning, network, alone.calibration, None, alone)
        return Tuned(tuning, network, alone.calibration, both.calibration, both)

    def tune(
        self, ranked: list[View], probe: Probe, keep: float, baseline: tuple[Tuning, Network] | None
    ) -> Tuned | None:
        if probe.held_out.accuracy > 100 - 1e-9:
            self.note("fine-tuning", remark="not tried, since nothing could beat the probe")
            return None
        folds, won = self.folds, []
        sizes = torch.tensor([int(held.sum()) for held in folds.held_out]).cumsum(0)
        # The folds that it takes to judge by, in fits on all the images.
        fits = min(len(sizes), int((sizes < 2 * ENOUGH_TO_DROP).sum()) + 1) * (
            1 - sizes[0] / len(folds.labels)
        )
        if (
            baseline
            and (tuning := baseline[0]).epochs * tuning.epoch_seconds * fits
            < self.clock.left - keep
        ):
            won.append(self.challenge(tuning, probe, keep, baseline[1]))
        for view in ranked[:3]:
            tuning, testing = self._tuning(TailTuning, view), self.tests * view.seconds_each
            if not any(won) and tuning.plan(self.clock.left - keep - testing, float(fits) + 1):
                won.append(self.challenge(tuning, probe, keep + testing, None))
                break
        return next(filter(None, won), None)
