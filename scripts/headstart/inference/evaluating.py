"""The evaluate command scores a model on labelled images, and compares it with another."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from headstart.data.batches import weights_of
from headstart.data.duplicates import equal_pairs, linked
from headstart.data.listing import Entry, list_images
from headstart.errors import InputError, unreadable_images
from headstart.export.scoring import paired_gain, scores_of
from headstart.export.wording import accuracy_in_words, gain_in_words, never_found_in_words
from headstart.inference.known import sketches_of
from headstart.inference.pictures import Named
from headstart.inference.predicting import Model
from headstart.jobs.fingerprints import missing
from headstart.jobs.records import Scores
from headstart.progress import progress
from headstart.storage import short_hash
from headstart.study.labels import Columns
from headstart.study.naming import first_few
from headstart.training.evaluation import Evaluation

MOST_NAMED = 20  # classes


class Evaluated(NamedTuple):
    entries: list[Entry]  # which the scores' rows are of
    scores: Scores
    findings: list[str]
    cautions: list[str]


class _Answers(NamedTuple):
    """These have a row for each image that could be read."""

    entries: list[Entry]
    logits: np.ndarray
    pictures: list[int]  # equal for equal images
    learnt: np.ndarray
    unfamiliar: np.ndarray


def _answers(model: Model, entries: Sequence[Entry], unreadable: list[str]) -> _Answers:
    by_name, read, parts = {entry.name: entry for entry in entries}, list[Entry](), []
    images = progress((Named(e.name, e.origin) for e in entries), "scoring: image", len(entries))
    for passed in model.stream(images, unreadable):
        read += [by_name[image.name] for image in passed.images]
        hashes = np.array([short_hash(small.tobytes()) for small in passed.thumbnails], np.uint64)
        flags = model.familiarity.flags(passed.features) if model.familiarity else [0] * len(hashes)
        parts.append((passed.logits, hashes, sketches_of(passed.thumbnails), flags))
    if not parts:
        raise unreadable_images(unreadable)
    logits, pictures, sketches, unfamiliar = map(np.concatenate, zip(*parts, strict=True))
    learnt = model.known.were_learnt(sketches) if model.known else np.zeros(len(read), bool)
    return _Answers(read, logits, pictures.tolist(), learnt, unfamiliar)


def _listed(data: Path, columns: Columns, models: list[Model]) -> tuple[list[Entry], list[str]]:
    if not data.exists():
        raise missing(data)
    entries, notes = list_images(data, columns)
    notes = [note for note in notes if not note.startswith("The test set is")]
    for model in (model for model in models if model.known is None):
        tests = [entry for entry in entries if entry.is_test]
        entries = tests or entries
        notes.append(
            f"{model.folder} is from before version 0.2.0, and cannot recognise the images that it "
            f"was trained on. {'So only the test set is' if tests else 'Any here are'} counted."
        )
    return entries, notes


def _lacking(model: Model, entries: list[Entry]) -> list[str]:
    classes = set(model.classes)
    counts = Counter(entry.label for entry in entries if entry.label not in classes)
    if counts.total() == len(entries):
        raise InputError(
            f"{model.folder} has none of these classes: {first_few(counts)}. Its own are "
            f"{first_few(model.classes)}."
        )
    names = first_few([f"'{label}' ({count:,})" for label, count in counts.items()], MOST_NAMED)
    return [f"Not counted, as {model.folder} lacks their classes: {names}."] * bool(counts)


def _result(model: Model, answers: _Answers, rows: list[int]) -> Evaluation:
    places = {name: place for place, name in enumerate(model.classes)}
    labels = torch.tensor([places[answers.entries[row].label] for row in rows])
    weights = weights_of(labels, len(places))
    return Evaluation(torch.from_numpy(answers.logits[rows]), labels, weights)


def evaluate(
    model: Model, data: Path, columns: Columns, other: Model | None, skip_unreadable: bool
) -> Evaluated:
    """Both models are scored on the images that neither has learnt, of the classes of both."""
    models, unreadable = [model, *filter(None, [other])], list[str]()
    entries, cautions = _listed(data, columns, models)
    cautions += [line for each in models for line in _lacking(each, entries)]
    shared = set.intersection(*({*each.classes} for each in models))
    if not (entries := [entry for entry in entries if entry.label in shared]):
        raise InputError(f"the two models share none of the classes in {data}.")
    ours = _answers(model, entries, unreadable)
    answers = [ours, *(_answers(each, ours.entries, unreadable) for each in models[1:])]
    if unreadable and (not skip_unreadable or len(answers[-1].entries) < len(ours.entries)):
        raise unreadable_images(unreadable, "Mend or move them, or give --skip-unreadable.")
    cautions += [f"Unreadable, and skipped: {first_few(unreadable)}."] * bool(unreadable)

    groups = equal_pairs(entry.group for entry in ours.entries)
    units = linked(len(ours.entries), [*equal_pairs(ours.pictures), *groups])
    is_learnt = np.isin(units, units[np.any([each.learnt for each in answers], 0)])
    trained = "a model was" if other else "the model was"
    if not (rows := np.flatnonzero(~is_learnt).tolist()):
        raise InputError(f"{trained} trained on all {len(units):,} of these images.")
    if is_learnt.any():
        cautions.append(
            f"Not counted, as {trained} trained on them, their copies or their groups: "
            f"{is_learnt.sum():,} of {len(units):,} images."
        )
    result, *others = (_result(*both, rows) for both in zip(models, answers, strict=True))
    scores = scores_of(result, units[rows], rows, model.classes, "labelled")
    findings = [accuracy_in_words(scores, "Accuracy")]
    for theirs in others:
        assert other is not None
        accuracy = theirs.weighted_accuracy
        rival = f"{other.folder}, which gets {accuracy:.1f}%"
        findings.append(gain_in_words(paired_gain(result, theirs, units[rows]), rival))
    if flagged := int(ours.unfamiliar[rows].sum()):
        findings.append(f"Unlike any that it was trained on: {flagged:,} of them.")
    return Evaluated(ours.entries, scores, findings, cautions + never_found_in_words(scores))
