"""The search step: screen the sources, give the leaders the time that is left, and only then test.

Its choices depend on how fast the machine is, so two searches need not end alike.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor

from headstart.errors import InputError
from headstart.export.outcomes import doubted, keep_model, paired_gain, tested
from headstart.jobs.records import JOB_FILE, Finished, Tried
from headstart.jobs.specs import Context, Search
from headstart.models.classifier import Classifier, Member
from headstart.models.network import Network
from headstart.search.clock import Clock
from headstart.search.heldout import Folds, HeldOut
from headstart.search.probes import Block, Joined, Probe, Screen
from headstart.search.tuning import OutOfTime, TailTuning, Tuning
from headstart.search.views import SIZES, View, affordable_view, view_at
from headstart.study.card import POOLED
from headstart.study.recipe import Recipe
from headstart.training.evaluation import Evaluation, evaluate
from headstart.training.snapshot import Snapshot
from headstart.transfer.recording import record_fit
from headstart.transfer.target import Images

# Shares of the whole time.
SCREENING, CHOOSING, KEPT_FOR_BASELINE = 0.2, 0.06, 0.12
BASELINE = 0.6  # at most, of the time that the probe leaves
MOST_SCREENED = 1500
ENOUGH_TO_DROP = 50  # held-out images
SAVING_SECONDS = 4


@dataclass(frozen=True)
class Tuned:
    """A fine-tuned network that beat the probe, alone or added to it."""

    tuning: Tuning
    network: Network
    own_scale: float
    probe_scale: float  # 0 if it stands alone
    held_out: HeldOut


class Searcher:
    def __init__(self, job: Search, context: Context, folder: Path) -> None:
        self.job, self.context, self.folder = job, context, folder
        packed = Finished.read(context.workspace.folder(job.pack) / JOB_FILE)
        self.clock = Clock(job.minutes, packed.seconds)
        self.target = Images(job.pack, job.split, Recipe(), job.image_size, context)
        self.tests = len(self.target.split.scored.rows)
        self.folds = Folds.of(self.target.split)
        self.tried: list[Tried] = []

    def note(self, what: str, result: HeldOut | None = None, remark: str = "") -> None:
        accuracy, images = (result.accuracy, len(result.labels)) if result else (None, 0)
        self.tried.append(Tried(what=what, accuracy=accuracy, images=images, remark=remark))
        score = [f"{accuracy:.1f}% of {images:,} held-out images"] if result else []
        print(f"{what[0].upper()}{what[1:]}: {', '.join([*score, *filter(None, [remark])])}.")

    def views(self) -> list[View]:
        views, quickest, limit = [], float("inf"), self.job.max_parameters
        for name, source in self.job.sources.items():
            folder = self.context.workspace.folder(source)
            view, seconds = affordable_view(
                name, folder, self.target, self.clock, self.folder, self.context.save_minutes
            )
            quickest = min(quickest, seconds)
            if view is None:
                self.note(f"a probe on {name}", remark="too slow for the time")
            elif limit and sum(p.numel() for p in view.network.backbone.parameters()) > limit * 1e6:
                self.note(f"a probe on {name}", remark=f"over {limit:g} million parameters")
            else:
                views.append(view)
        if not views and self.clock.allows_a_pass(quickest):
            raise InputError(
                f"every source that is quick enough has over {limit:g} million parameters."
            )
        if not views:
            raise self.clock.too_short(quickest, len(self.target.train) + self.tests)
        return views

    def screen(self, views: list[View]) -> tuple[list[View], list[Block]]:
        """The views from best to worst, and the blocks to go on with."""
        clock, each = self.clock, sum(view.seconds_each for view in views)
        sample = Folds.of(
            self.target.split, min(MOST_SCREENED, int(SCREENING * clock.whole / each))
        )
        screen = Screen(views, sample)
        alone = {view: screen.at_best_strength([Block(view, POOLED)])[0] for view in views}
        for view, result in alone.items():
            self.note(f"a probe on {view.title}", result)
        until = clock.left - CHOOSING * clock.whole
        spare = until - (CHOOSING + KEPT_FOR_BASELINE) * clock.whole

        def seconds(chosen: set[View]) -> float:
            return sum((view.unseen + self.tests) * view.seconds_each for view in chosen)

        ranked = sorted(views, key=lambda view: alone[view].loss)
        # The best source may take the baseline's time, if it needs it.
        possible = [view for view in ranked if seconds({view}) <= until]
        possible = possible or [min(views, key=lambda view: seconds({view}))]
        spare = max(spare, seconds({possible[0]}))
        return ranked, screen.combine(
            possible, lambda own: seconds(own) <= spare, lambda: clock.left > until
        )

    def _tuning(self, kind: type[Tuning], view: View) -> Tuning:
        return kind(view, self.target.train, self.folds, self.folder, self.context.save_minutes)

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
            return Tuned(tuning, network, alone.scale, 0.0, alone)
        return Tuned(tuning, network, alone.scale * both.scale, both.scale, both)

    def tune(
        self, ranked: list[View], probe: Probe, keep: float, baseline: tuple[Tuning, Network] | None
    ) -> Tuned | None:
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


def _classifier(joined: Joined, probe: Probe, tuned: Tuned | None) -> Classifier:
    weight, bias = joined.head(probe)
    if tuned is None:
        return Classifier(probe.members, weight, bias)
    own = [tuned.own_scale * parameter.cpu() for parameter in tuned.network.head.parameters()]
    if not tuned.probe_scale:
        return Classifier([Member(tuned.network)], *own)
    weight, bias = tuned.probe_scale * weight, tuned.probe_scale * bias
    return Classifier(
        [*probe.members, Member(tuned.network)], torch.cat([weight, own[0]], 1), bias + own[1]
    )


def _by_spc(joined: Joined, probe: Probe, clock: Clock, keep: float) -> list[tuple[float, float]]:
    """The probe's held-out accuracy, from fewer images of each class."""
    folds, points = joined.folds, []
    most = int((~folds.held_out[0]).sum()) / folds.classes
    for each in (2**power for power in range(20) if 2**power < 0.8 * most):
        if clock.left > keep:
            points.append(
                (
                    float(each),
                    joined.cross_validated(probe.kind, probe.strength, each).held_out.accuracy,
                )
            )
    return [*points, (round(most, 1), probe.held_out.accuracy)]


def search(job: Search, context: Context, folder: Path) -> None:
    searcher = Searcher(job, context, folder)
    target, clock, folds = searcher.target, searcher.clock, searcher.folds
    name, count = target.split.scarcest()
    if count < 2:
        raise InputError(
            f"the class '{name}' has only one training image or group, and a comparison needs two. "
            "Add images to it, or leave it out."
        )
    ranked, blocks = searcher.screen(searcher.views())
    joined = Joined(blocks, folds)
    probe = joined.best(CHOOSING * clock.whole)
    sources = " + ".join(view.title for view in probe.views)
    winner = f"a {probe.kind} probe on {sources}"
    searcher.note(winner, probe.held_out, f"from {len(blocks)} layers")
    probe_seconds = clock.whole - clock.left
    places = torch.cat([folds.places[held] for held in folds.held_out])
    suspects = doubted(
        probe.held_out.logits, probe.held_out.labels, [target.split.train.rows[p] for p in places]
    )
    if suspects:
        print(f"Training images that may be mislabelled: {len(suspects)}. The report shows them.")

    keep = SAVING_SECONDS + searcher.tests * sum(view.seconds_each for view in probe.views)
    by_spc = _by_spc(joined, probe, clock, keep)
    baseline = searcher.baseline(ranked, keep)
    keep += searcher.tests * baseline[0].view.seconds_each if baseline else 0
    tuned = searcher.tune(ranked, probe, keep, baseline)
    method, held_out = "probe", probe.held_out
    if tuned:
        winner = tuned.tuning.title + (f", added to {winner}" if tuned.probe_scale else "")
        sources = " + ".join([tuned.tuning.view.title, *([sources] if tuned.probe_scale else [])])
        method, held_out = tuned.tuning.method, tuned.held_out

    # The choice is made. Only now are the test images read.
    classifier = _classifier(joined, probe, tuned).place(target.device, target.precision)
    result, gain, plain = tested(classifier, target.scored), None, None

    def record(file: str, own: Evaluation, tuning: Tuning | None, **names: str) -> None:
        record_fit(
            folder / f"fit-{file}.json",
            target,
            own,
            names=names,
            cv_accuracy=held_out.accuracy if file == "winner" else None,
            seconds=round(tuning.seconds if tuning else probe_seconds, 2),
            recipe=tuning.recipe().resolved(target.size) if tuning else {},
        )

    record(
        "winner",
        result,
        tuned.tuning if tuned else None,
        source=sources,
        method=method,
        variant="winner",
    )
    if baseline:
        tuning, network = baseline
        own, plain = evaluate(network, target.scored), tuning.title
        record("plain", own, tuning, source=tuning.view.title, method="none", variant="baseline")
        gain = paired_gain(result, own, target)
    keep_model(
        classifier,
        target,
        result,
        folder,
        winner=winner,
        baseline=plain,
        gain=gain,
        tried=searcher.tried,
        by_spc=by_spc,
        suspects=suspects,
    )
