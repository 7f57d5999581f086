"""The predict command writes a row for each image as it goes."""

import csv
import sys
from collections.abc import Iterable
from typing import TextIO

from headstart.errors import InputError, unreadable_images
from headstart.inference.pictures import Named
from headstart.inference.predicting import Model
from headstart.storage import spreadsheet_text


def write_labels(
    model: Model,
    images: Iterable[Named],
    file: TextIO,
    *,
    unfamiliar: bool,
    top: int,
    probabilities: bool,
) -> None:
    familiarity = model.require_familiarity() if unfamiliar else model.familiarity
    if top > len(model.classes):
        raise InputError(f"--top is {top}, but the model has {len(model.classes)} classes.")
    headings = ["path", "label", "confidence", *["unfamiliar"] * unfamiliar]
    headings += [f"{name}_{n}" for n in range(2, top + 1) for name in ("label", "confidence")]
    headings += [f"probability_{name}" for name in model.classes] * probabilities
    (rows := csv.writer(file, lineterminator="\n")).writerow(headings)
    labels, unreadable, count, flagged = [*map(spreadsheet_text, model.classes)], list[str](), 0, 0
    for passed in model.stream(images, unreadable):
        flags = familiarity.flags(passed.features) if familiarity else [False] * len(passed.images)
        count, flagged = count + len(flags), flagged + sum(flags)
        for image, odds, flag in zip(passed.images, passed.probabilities, flags, strict=True):
            best = (-odds).argsort(kind="stable")[:top]
            cells = [cell for label in best for cell in (labels[label], f"{odds[label]:.4f}")]
            cells[2:2] = [str(flag).lower()] * unfamiliar
            cells += [f"{each:.6f}" for each in odds] if probabilities else []
            rows.writerow([spreadsheet_text(image.name), *cells])
    if flagged:
        print(
            f"Unlike any that the model was trained on: {flagged:,} of {count:,} images, where up "
            f"to 1 in 15 is usual.{' --unfamiliar marks them.' * (not unfamiliar)}",
            file=sys.stderr,
        )
    if unreadable:
        raise unreadable_images(unreadable)
