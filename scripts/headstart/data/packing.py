"""The pack step: every image decoded once, in its own shape."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import BinaryIO, NamedTuple

import h5py
import numpy as np

from headstart.data.audit import AUDIT_FILE, audit
from headstart.data.decoding import (
    THUMBNAIL,
    UNREADABLE,
    Pixels,
    cause_of,
    in_threads,
    resized,
    thumbnail,
    upright,
)
from headstart.data.duplicates import equal_pairs, linked, near_pairs
from headstart.data.listing import Entry, list_images
from headstart.data.official import list_official
from headstart.data.packed import PACK_FILE, read_pack
from headstart.data.sides import selected, with_test_side
from headstart.errors import at_key, unreadable_images
from headstart.jobs.specs import Context, Pack
from headstart.jobs.workspace import Workspace
from headstart.progress import progress
from headstart.storage import FORMAT_VERSION, atomic
from headstart.study.card import CARD_FILE, Card
from headstart.study.recipe import short_side

_PIXELS_AT_ONCE = 2**22


def entries_of(job: Pack, workspace: Workspace) -> list[Entry]:
    path = Path(job.path or "")
    if job.download:
        path = workspace.downloaded(job.download) / job.within
        if [file.suffix for file in path.glob("*")] == [".npz"]:
            [path] = path.iterdir()
    entries = (
        list_official(job.catalogue, path)
        if job.catalogue
        else with_test_side(list_images(path, job.columns).entries)
    )
    with at_key(f"dataset '{job.dataset}'"):
        return selected(entries, job.classes, job.limit)


def pack(job: Pack, context: Context, folder: Path) -> None:
    entries = entries_of(job, context.workspace)
    side = job.short_side
    if side is None:
        assert job.sized_for is not None
        side = short_side(
            Card.read(context.workspace.folder(job.sized_for) / CARD_FILE).image_size, None
        )
    with atomic(folder / PACK_FILE) as path, at_key(f"dataset '{job.dataset}'"):
        skipped = write_pack(
            path, entries, side, context.threads, job.skip_unreadable, job.duplicates == "near"
        )
    found = audit(read_pack(folder), skipped)
    found.write(folder / AUDIT_FILE)
    for finding in found.findings():
        print(f"{job.dataset}: {finding}")


class _Decoded(NamedTuple):
    entries: list[Entry]
    shapes: list[tuple[int, ...]]
    digests: list[int]  # of the packed pixels
    unreadable: list[str]


def _spool(
    entries: Sequence[Entry], side: int, threads: int, pixels: BinaryIO, thumbnails: BinaryIO
) -> _Decoded:
    def attempt(entry: Entry) -> tuple[Pixels, Pixels, int] | str:
        try:
            image = upright(entry.origin, side)
        except UNREADABLE as error:
            where = entry.origin if isinstance(entry.origin, Path) else entry.name
            return f"{where}: {cause_of(error)}".encode(errors="backslashreplace").decode()
        packed = resized(image, side)
        return packed, thumbnail(image), int.from_bytes(hashlib.sha256(packed.data).digest()[:8])

    decoded = _Decoded([], [], [], [])
    results = progress(in_threads(attempt, entries, threads), "packing: image", len(entries))
    for entry, result in zip(entries, results, strict=True):
        if isinstance(result, str):
            decoded.unreadable.append(result)
            continue
        pixels.write(result[0].data)
        thumbnails.write(result[1].data)
        decoded.entries.append(entry)
        decoded.shapes.append(result[0].shape[:2])
        decoded.digests.append(result[2])
    return decoded


def _copies(digests: list[int], thumbnails: BinaryIO | None) -> list[tuple[int, int]]:
    pairs = [*equal_pairs(digests)]
    if thumbnails:
        thumbnails.flush()
        mapped = np.memmap(thumbnails, np.uint8, "r", shape=(len(digests), THUMBNAIL, THUMBNAIL, 3))
        pairs += near_pairs(mapped, np.unique(np.array(digests, np.uint64), return_index=True)[1])
    return pairs


def write_pack(
    path: Path,
    entries: Sequence[Entry],
    side: int,
    threads: int = 1,
    skip_unreadable: bool = False,
    near_duplicates: bool = True,
) -> list[str]:
    """Returns the files that it skipped."""
    with TemporaryFile(dir=path.parent) as thumbnails, _pixels_of(path) as pixels:
        entries, shapes, digests, unreadable = _spool(entries, side, threads, pixels, thumbnails)
        if unreadable and not (skip_unreadable and entries):
            advice = "Mend or move them, or set skip_unreadable (in compare, --skip-unreadable)."
            raise unreadable_images(unreadable, advice)
        copies = _copies(digests, thumbnails if near_duplicates else None)

    with h5py.File(path, "r+", locking=False) as file:
        file.attrs.update(format=FORMAT_VERSION, short_side=side)
        file["shapes"] = np.array(shapes, np.int64)
        file["digests"] = np.array(digests, np.uint64)
        file["copies"] = linked(len(entries), copies)
        file["units"] = linked(len(entries), [*copies, *equal_pairs(e.group for e in entries)])
        file["is_test"] = np.array([entry.is_test for entry in entries], bool)
        for column, texts in (
            ("names", [entry.name for entry in entries]),
            ("labels", [entry.label for entry in entries]),
        ):
            # A file name need not be valid UTF-8.
            encoded = [text.encode(errors="backslashreplace") for text in texts]
            file.create_dataset(column, data=encoded, dtype=h5py.string_dtype())
    return unreadable


@contextmanager
def _pixels_of(path: Path) -> Iterator[BinaryIO]:
    """The pixels must lie in one piece to be mapped into memory, so their total comes first."""
    with TemporaryFile(dir=path.parent) as spool:
        yield spool
        with h5py.File(path, "w", locking=False) as file:
            pixels = file.create_dataset("pixels", (spool.tell() // 3, 3), np.uint8)
            # From the end, so that the spool shrinks as the pack grows.
            for start in reversed(range(0, len(pixels), _PIXELS_AT_ONCE)):
                spool.seek(3 * start)
                rows = np.frombuffer(spool.read(), np.uint8).reshape(-1, 3)
                pixels[start : start + len(rows)] = rows
                spool.truncate(3 * start)
