"""The pack step: every image decoded once, in its own shape."""

import hashlib
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryFile
from typing import BinaryIO

import h5py
import numpy as np

from headstart.data.decoding import UNREADABLE, Pixels, decode
from headstart.data.listing import Entry, list_images, selected
from headstart.data.official import list_official
from headstart.data.packed import PACK_FILE
from headstart.errors import InputError, at_key
from headstart.jobs.specs import Context, Pack
from headstart.jobs.workspace import Workspace
from headstart.progress import progress
from headstart.storage import FORMAT_VERSION, atomic
from headstart.study.card import CARD_FILE, Card
from headstart.study.recipe import short_side

_DECODED_AT_ONCE = 256


def entries_of(job: Pack, workspace: Workspace) -> list[Entry]:
    path = Path(job.path or "")
    if job.download:
        path = workspace.downloaded(job.download) / job.within
        if [file.suffix for file in path.glob("*")] == [".npz"]:
            [path] = path.iterdir()
    entries = list_official(job.catalogue, path) if job.catalogue else list_images(path)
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
    with atomic(folder / PACK_FILE) as path:
        write_pack(path, entries, side, context.threads)


def _spool(
    entries: Sequence[Entry], side: int, threads: int, spool: BinaryIO
) -> tuple[list[tuple[int, ...]], list[int]]:
    """Writes all pixels to `spool`, and returns each image's shape and the digest of its pixels."""

    def attempt(entry: Entry) -> Pixels | str:
        try:
            return decode(entry.origin, side)
        except UNREADABLE as error:
            where = entry.origin if isinstance(entry.origin, Path) else entry.name
            return f"  {where}: {str(error).removesuffix(f' {str(where)!r}')}"

    shapes, digests, unreadable = [], [], []
    with ThreadPoolExecutor(threads) as pool:
        decoded = (
            result
            for start in range(0, len(entries), _DECODED_AT_ONCE)
            for result in pool.map(attempt, entries[start : start + _DECODED_AT_ONCE])
        )
        for pixels in progress(decoded, "packing: image", len(entries)):
            if isinstance(pixels, str):
                unreadable.append(pixels)
                continue
            spool.write(pixels.data)
            shapes.append(pixels.shape[:2])
            digests.append(int.from_bytes(hashlib.sha256(pixels.data).digest()[:8]))
    if unreadable:
        heading = "These files cannot be read as images. Mend them, or move them away:"
        raise InputError("\n".join([heading, *unreadable]))
    return shapes, digests


def write_pack(path: Path, entries: Sequence[Entry], side: int, threads: int = 1) -> None:
    # The pixels must lie in one piece to be mapped into memory, so their total comes first.
    with TemporaryFile(dir=path.parent) as spool, h5py.File(path, "w", locking=False) as file:
        shapes, digests = _spool(entries, side, threads, spool)
        pixels = file.create_dataset("pixels", (spool.tell() // 3, 3), np.uint8)
        spool.seek(0)
        start = 0
        while block := spool.read(3 * 2**22):
            rows = np.frombuffer(block, np.uint8).reshape(-1, 3)
            pixels[start : start + len(rows)] = rows
            start += len(rows)
        file.attrs.update(format=FORMAT_VERSION, short_side=side)
        file["shapes"] = np.array(shapes, np.int64)
        file["digests"] = np.array(digests, np.uint64)
        file["is_test"] = np.array([entry.is_test for entry in entries], bool)
        for column, texts in (
            ("names", [entry.name for entry in entries]),
            ("labels", [entry.label for entry in entries]),
        ):
            # A file name need not be valid UTF-8.
            encoded = [text.encode(errors="backslashreplace") for text in texts]
            file.create_dataset(column, data=encoded, dtype=h5py.string_dtype())
