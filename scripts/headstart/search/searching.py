"""The search step screens the sources, adapts two of them in the time left, and only then tests.

Its choices depend on how fast the machine is, so two searches need not end alike.
"""

from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from headstart.data.audit import AUDIT_FILE, Audit
from headstart.data.packing import HELD_OUT
from headstart.data.sides import require_held_out
from headstart.errors import InputError
from headstart.export.calibration import Calibration
from headstart.jobs.job import Context
from headstart.jobs.models import Search
from headstart.search import adapting
from headstart.search.advice import advice
from headstart.search.augmenting import changes_in_words, harmless_changes
from headstart.search.combining import (
    Finalist,
    borrowed_calibration,
    combined,
    head_images,
    pruned,
    with_unlabelled,
)
from headstart.search.ending import draft_of, end, end_with_draft, in_words, save_draft
from headstart.search.frozen_sources import FrozenSource
from headstart.search.probes import Block, Joined, sources_of
from headstart.search.screening import CHECKING_LABELS, CHOOSING, Affordable, Screening
from headstart.search.searcher import Searcher
from headstart.search.tuning import Tuning
from headstart.study.fields import images_in
from headstart.transfer.target import Target

FIRST_MODEL = 0.015  # of the whole time
# No gain could be told over a probe that is this accurate, on so many held-out images.
FLAWLESS, FLAWLESS_IMAGES = 99, 100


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


def _sources(searcher: Searcher) -> list[FrozenSource]:
    """Saves a first model as soon as it has one source."""
    affordable, sources = Affordable(searcher), list[FrozenSource]()
    for source in filter(None, map(affordable.source, affordable.smallest_first())):
        if not sources:
            sample = searcher.sample(FIRST_MODEL * searcher.clock.whole / source.seconds_each, 2)
            joined = Joined([Block(source, tap) for tap in source.taps], sample)
            first = Finalist.of(joined, joined.best(0))
            save_draft(searcher, first, draft_of(searcher, first, []))
        sources.append(source)
    if not sources:
        raise affordable.refusal()
    return sources


def _plan(searcher: Searcher, screening: Screening, kept: list[FrozenSource]) -> list[Tuning]:
    """`kept` are the probe's sources, if it is to be a part of the model."""
    folds, fold = head_images(searcher, with_probe=bool(kept))
    template = Tuning(searcher, screening.ranked[0], False, {}, fold, len(folds.labels))
    before = 0 if kept else CHECKING_LABELS * searcher.clock.whole
    seconds = searcher.clock.left - before - searcher.to_end(kept)
    return adapting.plan(template, screening, seconds, kept)


class _Survey(NamedTuple):
    probe: Finalist | None  # if it is to be a part of the model
    calibration: Calibration | None  # for a model that has no held-out images
    advice: dict[str, Any]
    planned: list[Tuning]


def _survey(searcher: Searcher) -> _Survey:
    """This is all that the frozen sources are asked, so that those not chosen can then be freed."""
    screening = Screening(searcher, _sources(searcher))
    planned = _plan(searcher, screening, []) if screening.favours_training() else []
    keeps_probe = not planned

    blocks, folds = screening.probe(is_exported=keeps_probe)
    searcher.convert(sources_of(blocks) if keeps_probe else [])
    if reused := max(source.reused for source in screening.ranked):
        searcher.notes.append(f"Features of {reused:,} images were kept from an earlier run.")
    joined = Joined(blocks, folds)
    best = joined.best(keeps_probe * CHOOSING * searcher.clock.whole)
    probe, advised = Finalist.of(joined, best), advice(searcher, joined, best)
    layers = f"{best.kind}, from {len(joined.blocks)} layer{'s' * (len(joined.blocks) > 1)}"
    searcher.note(in_words(probe.sources, []), best.held_out, layers, probe.sources)
    if keeps_probe:
        save_draft(searcher, probe, draft_of(searcher, probe, [], **advised))
        if best.held_out.cv_accuracy >= FLAWLESS and len(best.held_out.labels) >= FLAWLESS_IMAGES:
            searcher.note("fine-tuning", remark="not tried, since no gain could be told")
        else:
            planned = _plan(searcher, screening, probe.sources)
    else:
        searcher.notes.append(
            "No large source was far ahead and had time for every image, so no probe is kept."
        )
    if planned:
        smallest = min(screening.ranked, key=lambda source: source.parameters)
        changes = harmless_changes(smallest, searcher.target.train)
        searcher.notes.append(changes_in_words(changes))
        planned = [replace(tuning, changes=changes) for tuning in planned]
    borrows = planned and planned[0].fold is None
    calibration = borrowed_calibration(joined) if borrows else None
    return _Survey(probe if keeps_probe else None, calibration, advised, planned)


def search(job: Search, context: Context, folder: Path) -> None:
    searcher = Searcher(job, context, folder)
    if job.draft:
        return end_with_draft(searcher, context.workspace.first_model)
    _require_two_of_each(searcher.target, job.spc)
    if job.train_on_test:
        notes = Audit.read(context.workspace.folder(job.pack) / AUDIT_FILE).notes
        require_held_out(HELD_OUT in notes)
    probe, calibration, advised, planned = _survey(searcher)
    finalist, tuned = probe, list[adapting.Tuned]()
    folds, _ = head_images(searcher, with_probe=bool(probe))
    for each in adapting.train(searcher, planned, probe.sources if probe else []):
        tuned.append(each)
        finalist = combined(searcher, probe, [t.source for t in tuned], folds, calibration)
        if len(tuned) < len(planned):
            save_draft(searcher, finalist, draft_of(searcher, finalist, tuned, **advised))
    if finalist is None:  # the machine has slowed down so much
        return end_with_draft(searcher, context.workspace.first_model)
    if tuned and finalist.held_out:
        searcher.note(in_words(finalist.sources, tuned), finalist.held_out, "", finalist.sources)

    whole, finalist = finalist, pruned(searcher, finalist)
    shown = [*finalist.sources, *(t.source for t in tuned if not t.fit.recipe.adapter_rank)]
    parts = {source: whole.only([source]).classifier() for source in shown if tuned}
    finalist = with_unlabelled(searcher, finalist)
    model, draft = (
        finalist.exported(searcher.target.split),
        draft_of(searcher, finalist, tuned, **advised),
    )
    return end(searcher, model, draft, parts, tuned, finalist if job.train_on_test else None)
