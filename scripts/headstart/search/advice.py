"""A search's probe also tells which labels look wrong, and whether more labels would pay."""

from dataclasses import replace
from typing import Any

from headstart.export.doubting import doubted
from headstart.export.scoring import paired_gain
from headstart.jobs.records import Estimate, Mistake
from headstart.search.heldout import Folds, HeldOut
from headstart.search.probes import RIDGE, STRENGTHS, Joined, JoinedProbe
from headstart.search.searcher import Searcher
from headstart.transfer.target import Target

CURVE_SHARE = 0.02  # of the whole time


def _by_spc(searcher: Searcher, joined: Joined, probe: JoinedProbe) -> dict[float, HeldOut]:
    """Returns the probe's held-out outputs, from fewer images of each class and then from all."""
    folds, clock, points = joined.folds, searcher.clock, {}
    until = max(searcher.to_test(probe.sources), clock.left - CURVE_SHARE * clock.whole)
    most = int((~folds.held_out[0]).sum()) / len(folds.labels.unique())
    for each in (2**power for power in range(20) if 2**power < 0.8 * most):
        if clock.left > until:
            points[float(each)] = joined.cross_validated(probe.kind, probe.strength, each).held_out
    return points | {round(most, 1): probe.held_out}


def _last_rise(curve: list[HeldOut], folds: Folds, target: Target) -> Estimate | None:
    """It is over the highest point before, since a dip would make noise look like a rise."""
    *fewer, last = curve
    if not fewer:
        return None
    highest = max(fewer, key=lambda point: point.cv_accuracy)
    units = target.pack.units[folds.rows_in(target.split)]
    return paired_gain(last.evaluation, highest.evaluation, units)


def _suspects(joined: Joined, probe: JoinedProbe, target: Target) -> list[Mistake]:
    """A large set was judged on only some folds, and gets the quicker kind of probe on all."""
    folds, held_out = replace(joined.folds, enough=len(joined.folds.labels)), probe.held_out
    if len(held_out.labels) < folds.enough:
        strength = probe.strength if probe.kind == RIDGE else STRENGTHS[RIDGE][-1]
        held_out = joined.cross_validated(RIDGE, strength, folds=folds).held_out
    return doubted(held_out.evaluation, folds.rows_in(target.split))


def advice(searcher: Searcher, joined: Joined, probe: JoinedProbe) -> dict[str, Any]:
    """Returns these fields of an outcome."""
    target, curve = searcher.target, _by_spc(searcher, joined, probe)
    if (checked := len(joined.folds.labels)) < len(target.train):
        searcher.notes.append(
            f"There was time to check the labels of {checked:,} of the {len(target.train):,} "
            "training images."
        )
    if suspects := _suspects(joined, probe, target):
        print(f"Training images that may be mislabelled: {len(suspects)}. The report shows them.")
    return {
        "suspects": suspects,
        "by_spc": [(each, point.cv_accuracy) for each, point in curve.items()],
        "last_rise": _last_rise([*curve.values()], joined.folds, target),
    }
