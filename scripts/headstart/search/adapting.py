"""A search gives most of its time to two networks of different kinds, whose errors differ."""

import gc
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from headstart.jobs.fits import Fit
from headstart.search.frozen_sources import FrozenSource, sizes_for
from headstart.search.screening import CHOOSING, Screening
from headstart.search.searcher import ENDING_SECONDS, Searcher
from headstart.search.tuning import GOOD_SIZE, Tuning, can_be_adapted
from headstart.storage import digest
from headstart.study.card import LAST_MAP, MIRRORED, TURNED, View

PLAIN_SHARE = 0.3  # of the time for both
VIEW_SHARE = 0.03  # of the whole time: a second view gains too little to be worth more
AS_QUICK = 2  # times the quickest source's time
SHORTEST = 3  # epochs


class Tuned(NamedTuple):
    source: FrozenSource  # the trained network
    fit: Fit
    seconds: float


def _in_order(tunings: list[Tuning], screening: Screening, seconds: float) -> list[Tuning]:
    """Keeps the order of those that have the time and are not far behind another."""

    def shown(tuning: Tuning) -> float:
        return tuning.guess_shown(seconds, min(GOOD_SIZE, sizes_for(tuning.source.size)[0]))

    def pace(tuning: Tuning) -> float:
        return tuning.source.seconds_in_torch / tuning.source.size**2

    quickest = min(map(pace, tunings), default=0)
    in_time = [t for t in tunings if shown(t) >= t.enough or pace(t) <= AS_QUICK * quickest]
    rivals = [tuning.source for tuning in in_time]
    return sorted(
        tunings, key=lambda t: (t not in in_time, screening.is_far_behind(t.source, rivals))
    )


def plan(
    template: Tuning, screening: Screening, seconds: float, kept: list[FrozenSource]
) -> list[Tuning]:
    """Returns the tunings that have the time, and fit into one model with `kept`, in turn."""
    searcher, planned = template.searcher, list[Tuning]()
    listed = sorted(screening.ranked, key=lambda source: [*searcher.job.sources].index(source.name))

    def allows(source: FrozenSource) -> bool:
        return searcher.allows([*kept, *(tuning.source for tuning in planned), source])

    def add(sources: list[FrozenSource], time: float, adapts: bool) -> None:
        tunings = [replace(template, source=source, adapts=adapts) for source in sources]
        sized = (each.sized(time, allows) for each in _in_order(tunings, screening, time))
        planned[:0] = [first] if (first := next(filter(None, sized), None)) else []

    add([*filter(can_be_adapted, listed)], (1 - PLAIN_SHARE) * seconds, True)
    others = [source for source in listed if source.name not in (t.source.name for t in planned)]
    convolutional = [source for source in others if LAST_MAP not in source.taps]
    add(convolutional or others, seconds * (PLAIN_SHARE if planned else 1), False)
    return planned


def _views(tuning: Tuning) -> list[View]:
    searcher, recipe = tuning.searcher, tuning.fit.recipe
    if (
        searcher.job.max_ms
        or tuning.afterwards > ENDING_SECONDS + VIEW_SHARE * searcher.clock.whole
    ):
        return []
    flips = recipe.settled(searcher.target.pack.preprocessing).flip
    return [TURNED] if recipe.turns else [MIRRORED] if flips else []


def train(searcher: Searcher, planned: list[Tuning], kept: list[FrozenSource]) -> Iterator[Tuned]:
    """The last takes all the time that is left. One that falls behind its timing is cut short."""
    clock, kept = searcher.clock, [*kept]
    for tuning in planned:
        views = _views(tuning)
        keep = searcher.to_end([*kept, tuning.source]) - searcher.to_end([tuning.source])
        keep += len(views) * tuning.afterwards + bool(tuning.fold) * CHOOSING * clock.whole
        keep += searcher.converting([tuning.source])
        later = (1 - PLAIN_SHARE) * (clock.left - keep) * (tuning is not planned[-1])
        tuning = tuning.timed(keep + later)
        if tuning.epochs < SHORTEST:
            searcher.note(tuning.title, remark="no time for it")
            continue
        gc.collect()  # the sources that were not chosen, and the network that was timed
        fit, until = tuning.fit, keep + tuning.afterwards
        name = searcher.folder / digest(fit.model_dump_json())
        trained = searcher.fitter.network(fit, name, lambda: clock.left < until)  # noqa: B023
        about = tuning.source.name, tuning.source.job, trained.network, searcher.target.train
        source = FrozenSource(*about, views=views)
        source.title, source.is_trained = tuning.title, True
        searcher.convert([source])
        steps = len(trained.losses) * searcher.target.train.batches_in_epoch(fit.recipe)
        searcher.note(source.title, remark=f"trained for {steps:,} steps", sources=[source])
        kept.append(source)
        yield Tuned(source, fit, trained.seconds)
