"""The search step screens the sources, gives the leaders the time left, and only then tests.

Its choices depend on how fast the machine is, so two searches need not end alike.
"""

from dataclasses import replace
from pathlib import Path

import torch

from headstart.errors import InputError
from headstart.export.outcomes import doubted, keep_outcome, paired_gain, save_and_test
from headstart.jobs.job import Context
from headstart.jobs.models import Search
from headstart.jobs.records import Estimate, Mistake
from headstart.models.classifier import Classifier, Member
from headstart.search.challenging import Challenger, Final, Tuned
from headstart.search.clock import Clock
from headstart.search.heldout import Folds, HeldOut
from headstart.search.probes import RIDGE, STRENGTHS, Joined, JoinedProbe
from headstart.search.screening import CHOOSING
from headstart.study.fields import images_in
from headstart.training.evaluation import Evaluation, evaluate
from headstart.transfer.recording import record_fit
from headstart.transfer.target import Target

SAVING_SECONDS = 4


def _classifier(joined: Joined, probe: JoinedProbe, tuned: Tuned | None) -> Classifier:
    weight, bias = joined.head(probe)
    if tuned is None:
        return Classifier(probe.members, weight, bias)
    member = Member(tuned.final.trained.network)
    head, alone = member.network.head, tuned.alone
    tuned_weight, tuned_bias = alone.scale * head.weight.cpu(), alone.of(head.bias.cpu())
    if (both := tuned.with_probe) is None:
        return Classifier([member], tuned_weight, tuned_bias)
    weight = both.scale * torch.cat([weight, tuned_weight], 1)
    return Classifier([*probe.members, member], weight, both.of(bias + tuned_bias))


def _by_spc(joined: Joined, probe: JoinedProbe, clock: Clock, keep: float) -> dict[float, HeldOut]:
    """Returns the probe's held-out outputs, from fewer images of each class and then from all."""
    folds, points = joined.folds, {}
    most = int((~folds.held_out[0]).sum()) / folds.classes
    for each in (2**power for power in range(20) if 2**power < 0.8 * most):
        if clock.left > keep:
            points[float(each)] = joined.cross_validated(probe.kind, probe.strength, each).held_out
    return points | {round(most, 1): probe.held_out}


def _last_rise(curve: list[HeldOut], folds: Folds, target: Target) -> Estimate | None:
    """It is over the highest point before, since a dip would make noise look like a rise."""
    *fewer, last = curve
    if not fewer:
        return None
    highest = max(fewer, key=lambda point: point.cv_accuracy)
    return paired_gain(last.evaluation, highest.evaluation, target, folds.rows_in(target.split))


def _suspects(joined: Joined, probe: JoinedProbe, target: Target) -> list[Mistake]:
    """A large set was judged on only some folds, and gets the quicker kind of probe on all."""
    folds, held_out = replace(joined.folds, enough=len(target.train)), probe.held_out
    if len(held_out.labels) < folds.enough:
        strength = probe.strength if probe.kind == RIDGE else STRENGTHS[RIDGE][-1]
        held_out = joined.cross_validated(RIDGE, strength, folds=folds).held_out
    return doubted(held_out.evaluation, folds.rows_in(target.split))


def _require_two_of_each(target: Target, spc: str) -> None:
    name, count = target.split.scarcest()
    if count > 1:
        return
    pack = target.pack
    sides = [pack.is_test[row] for row, label in enumerate(pack.labels) if label == name]
    tests, others = sum(sides), len(sides) - sum(sides)
    if images_in(spc, others) < 2 <= others:
        cause = f"spc {spc} leaves it one of its {others}. Raise --spc"
    elif others == 1:
        held = f"{tests} {'is' if tests == 1 else 'are'} held out for testing"
        cause = f"of its {len(sides)} images {held}. Add images to it, or leave it out"
    else:
        cause = (
            f"its {others} count as one, or are left out, as copies or as one group. Add other "
            "images to it, or leave it out"
        )
    raise InputError(f"the class '{name}' needs two training images for a comparison, but {cause}.")


def search(job: Search, context: Context, folder: Path) -> None:
    searcher = Challenger(job, context, folder)
    target, clock, folds = searcher.target, searcher.clock, searcher.folds
    _require_two_of_each(target, job.spc)
    ranked, blocks = searcher.screen(searcher.sources())
    joined = Joined(blocks, folds)
    probe = joined.best(CHOOSING * clock.whole)
    sources = " + ".join(source.title for source in probe.sources)
    winner = f"a {probe.kind} probe on {sources}"
    searcher.note(winner, probe.held_out, f"from {len(blocks)} layer{'s' * (len(blocks) > 1)}")
    probe_seconds = clock.whole - clock.left
    suspects = _suspects(joined, probe, target)
    if suspects:
        print(f"Training images that may be mislabelled: {len(suspects)}. The report shows them.")

    keep = SAVING_SECONDS + searcher.tests * sum(source.seconds_each for source in probe.sources)
    by_spc = _by_spc(joined, probe, clock, keep)
    baseline = searcher.baseline(ranked, keep)
    keep += searcher.tests * baseline.tuning.source.seconds_each if baseline else 0
    tuned = searcher.tune(ranked, probe, keep, baseline)
    method, held_out = "probe", probe.held_out
    if tuned:
        tuning = tuned.final.tuning
        winner = tuning.title + (f", added to {winner}" if tuned.with_probe else "")
        sources = " + ".join([tuning.source.title, *([sources] if tuned.with_probe else [])])
        method, held_out = tuning.method, tuned.held_out

    def record(file: str, result: Evaluation, final: Final | None, **names: str) -> None:
        record_fit(
            folder / f"fit-{file}.json",
            folder / f"fit-{file}.csv",
            target,
            result,
            final.tuning.fit().recipe if final else None,
            names=names,
            cv_accuracy=held_out.cv_accuracy if file == "winner" else None,
            seconds=round(final.trained.seconds if final else probe_seconds, 2),
        )

    # The choice is made. Only now are the test images read.
    classifier = _classifier(joined, probe, tuned).place(target.device, target.precision)
    (result, _), gain = save_and_test(classifier, target, target.recipe, folder), None
    record(
        "winner",
        result,
        tuned.final if tuned else None,
        source=sources,
        method=method,
        variant="winner",
    )
    if baseline:
        plain, source = evaluate(baseline.trained.network, target.scored), baseline.tuning.source
        record("plain", plain, baseline, source=source.title, method="none", variant="baseline")
        gain = paired_gain(result, plain, target)
    keep_outcome(
        target,
        result,
        folder,
        winner=winner,
        baseline=baseline.tuning.title if baseline else None,
        gain=gain,
        tried=searcher.tried,
        by_spc=[(each, point.cv_accuracy) for each, point in by_spc.items()],
        last_rise=_last_rise([*by_spc.values()], folds, target),
        suspects=suspects,
    )
