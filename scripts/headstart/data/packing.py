"""The pack step: every image decoded once, with what its training images decide for all."""

import os
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import h5py
import numpy as np
from numpy.typing import NDArray

from headstart.data.audit import AUDIT_FILE, Audit, audit
from headstart.data.duplicates import equal_pairs, linked
from headstart.data.framing import Framing
from headstart.data.ledger import Ledger, contents_of
from headstart.data.listing import Entry, Listing, list_images, with_more
from headstart.data.lookalikes import Rows
from headstart.data.official import list_official
from headstart.data.packed import PACK_FILE, read_pack
from headstart.data.shuffling import some_of_each
from headstart.data.sides import of_classes, within_limit
from headstart.data.spooling import Spool, training_levels
from headstart.errors import at_key
from headstart.jobs.data import Pack
from headstart.jobs.job import Context
from headstart.jobs.records import FINDINGS_FILE
from headstart.jobs.workspace import Workspace
from headstart.storage import FORMAT_VERSION, atomic, printable, write_text
from headstart.study.card import CARD_FILE, Card
from headstart.study.preprocessing import Preprocessing

SAMPLED_FOR_FRAMING = 600
HELD_OUT = "It has no test images of its own, so a fifth of each class is held out."
_PIXELS_AT_ONCE = 2**22
# From the images, their contents and their units, to the images on their final sides.
FinalSides = Callable[[list[Entry], list[int], Sequence[Hashable]], list[Entry]]


@dataclass(frozen=True)
class Packing:
    short_side: int
    image_size: int | None = None  # None if the images are to be cropped, to any size
    decides_crop: bool = True  # or else they are squeezed to that size
    interpolation: str = "bilinear"
    threads: int = 1
    skip_unreadable: bool = False
    near_duplicates: bool = True


def _path_of(job: Pack, workspace: Workspace) -> Path:
    if not job.download:
        return Path(job.path or "")
    path = workspace.downloaded(job.download) / job.within
    files = [*path.glob("*")]
    return files[0] if [file.suffix for file in files] == [".npz"] else path


def listing_of(job: Pack, workspace: Workspace) -> tuple[Listing, bool]:
    """The images of the job's classes, and whether the dataset has a test set of its own."""
    path = _path_of(job, workspace)
    if job.catalogue:
        entries, notes = list_official(job.catalogue, path), list[str]()
    else:
        entries, notes = list_images(path, job.columns)
    for more in job.more or []:
        entries, notes = with_more(Listing(entries, notes), Path(more))
    with at_key(f"dataset '{job.dataset}'"):
        return Listing(of_classes(entries, job.classes), notes), any(e.is_test for e in entries)


def _packing_of(job: Pack, context: Context) -> Packing:
    side, size, interpolation = job.short_side, job.image_size, "bilinear"
    if side is None:
        assert job.sized_for is not None
        card = Card.read(context.workspace.folder(job.sized_for) / CARD_FILE)
        side, size, interpolation = card.short_side, card.image_size, card.interpolation
    return Packing(
        side,
        None if job.crop else size,
        job.crop is None,
        interpolation,
        context.threads,
        job.skip_unreadable,
        job.duplicates == "near",
    )


def pack(job: Pack, context: Context, folder: Path) -> None:
    (entries, notes), has_tests = listing_of(job, context.workspace)
    contents, final_sides = None, None
    with at_key(f"dataset '{job.dataset}'"):
        if not has_tests:
            contents, notes = contents_of(entries), [*notes, HELD_OUT]
            ledger = Ledger(context.workspace, job.dataset, _path_of(job, context.workspace))
            units = [e.group or content for e, content in zip(entries, contents, strict=True)]
            # Copies can join one side only once they are found, unless a limit picks by side.
            entries = ledger.with_sides(entries, contents, units, keep=bool(job.limit))
            final_sides = None if job.limit else partial(ledger.with_sides, keep=True)
        if job.limit:
            rows = within_limit(entries, job.limit)
            entries = [entries[row] for row in rows]
            contents = contents and [contents[row] for row in rows]
        found = write_pack(folder, entries, _packing_of(job, context), contents, final_sides)
    found = found.model_copy(update={"notes": [*map(printable, notes)]})
    found.write(folder / AUDIT_FILE)
    findings = list(found.findings())
    write_text(folder / FINDINGS_FILE, "\n".join(findings))
    print("".join(f"{job.dataset}: {finding}\n" for finding in findings), end="")


def _links(spool: Spool, near_duplicates: bool) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """For each row, the first with the same picture, and the first of its unit."""
    finder, entries, contents = spool.copy_finder(), spool.entries, spool.contents
    copies = [*equal_pairs(contents)]
    # Pictures that differ can be equal once they are shrunk.
    copies += [
        (first, second)
        for first, second in equal_pairs(spool.digests)
        if contents[first] != contents[second] and finder.are_equal((first, second))
    ]
    others = [*equal_pairs(entry.group for entry in entries)]
    if near_duplicates:
        copies += finder.copies(np.unique(linked(len(entries), copies)))
        # Under another label, a mirror image may be just what is to be learnt.
        others += finder.variants(
            np.unique(linked(len(entries), copies)),
            lambda pair: entries[pair[0]].label == entries[pair[1]].label,
        )
    return linked(len(entries), copies), linked(len(entries), [*copies, *others])


def _framing(spool: Spool, units: NDArray[np.int64], size: int) -> Framing:
    tested = {unit for unit, entry in zip(units, spool.entries, strict=True) if entry.is_test}
    one_of_each = {
        (unit, entry.label): row
        for row, (unit, entry) in enumerate(zip(units, spool.entries, strict=True))
        if unit not in tested
    }
    training = {row: label for (_, label), row in one_of_each.items()}
    rows = some_of_each(training, spool.contents, SAMPLED_FOR_FRAMING, least=6, most=40)
    return Framing(spool.packed(rows), [training[row] for row in rows], size)


def write_pack(
    folder: Path,
    entries: Sequence[Entry],
    how: Packing,
    contents: list[int] | None = None,
    final_sides: FinalSides | None = None,
) -> Audit:
    contents = contents or contents_of(entries)
    levels = training_levels(entries, contents, how.threads)
    reading = Preprocessing(levels=levels, interpolation=how.interpolation)  # type: ignore[arg-type]
    with Spool(folder, how.short_side, reading) as spool:
        spool.fill(entries, contents, how.threads)
        spool.require_readable(how.skip_unreadable)
        copies, units = _links(spool, how.near_duplicates)
        if final_sides:
            spool.entries = final_sides(spool.entries, spool.contents, units.tolist())
        framing = _framing(spool, units, how.image_size or how.short_side)
        crop = how.image_size is None or (how.decides_crop and framing.may_crop())
        if not crop:
            spool.squeeze(how.image_size or how.short_side, how.threads)
        preprocessing = reading.model_copy(update={"crop": crop, "flip": framing.may_flip()})
        store_pack(folder, spool, preprocessing, copies, units)
    return audit(read_pack(folder), spool.unreadable, spool.remarks)


def store_pack(
    folder: Path, spool: Spool, preprocessing: Preprocessing, copies: Rows, units: Rows
) -> None:
    with atomic(folder / PACK_FILE) as path, h5py.File(path, "w", locking=False) as file:
        file.attrs["preprocessing"] = preprocessing.model_dump_json()
        file["copies"], file["units"] = copies, units
        _store(spool, file)


def _store(spool: Spool, file: h5py.File) -> None:
    file.attrs.update(format=FORMAT_VERSION, short_side=spool.side)
    file["shapes"] = np.array(spool.shapes, np.int64)
    file["digests"] = np.array(spool.digests, np.uint64)
    file["contents"] = np.array(spool.contents, np.uint64)
    file["is_test"] = np.array([entry.is_test for entry in spool.entries], bool)
    file["thumbnails"] = spool.thumbnails
    for column, texts in (
        ("names", [entry.name for entry in spool.entries]),
        ("labels", [entry.label for entry in spool.entries]),
    ):
        file.create_dataset(column, data=[*map(printable, texts)], dtype=h5py.string_dtype())
    # In one piece, to be mapped into memory. From the end, so that the spool shrinks meanwhile.
    pixels = file.create_dataset("pixels", (spool.pixels.seek(0, os.SEEK_END) // 3, 3), np.uint8)
    for start in reversed(range(0, len(pixels), _PIXELS_AT_ONCE)):
        spool.pixels.seek(3 * start)
        rows = np.frombuffer(spool.pixels.read(), np.uint8).reshape(-1, 3)
        pixels[start : start + len(rows)] = rows
        spool.pixels.truncate(3 * start)
