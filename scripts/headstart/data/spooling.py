"""Decoding a dataset into temporary files, so that memory stays flat."""

import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile
from zlib import crc32

import numpy as np

from headstart.data.bands import Bands
from headstart.data.decoding import (
    THUMBNAIL,
    UNREADABLE,
    Picture,
    Pixels,
    cause_of,
    opened,
    read,
    resized,
    squeezed,
)
from headstart.data.duplicates import CopyFinder, pixel_sample
from headstart.data.levels import Sample, levels_of, sample_of
from headstart.data.listing import Entry
from headstart.data.lookalikes import thumbnail
from headstart.data.shuffling import some_of_each
from headstart.errors import unreadable_images
from headstart.progress import progress
from headstart.storage import printable, short_hash
from headstart.study.preprocessing import Levels, Preprocessing
from headstart.threads import in_threads

SAMPLED_FOR_LEVELS = 200
PIXELS_AT_ONCE = 2**16


def training_levels(entries: Sequence[Entry], contents: Sequence[int], threads: int) -> Levels:
    def sampled(row: int) -> tuple[str, Sample] | None:
        try:
            with opened(entries[row].origin) as content:
                is_deep = isinstance(content, Bands) and content.is_deep
                return (entries[row].label, sample_of(content)) if is_deep else None  # type: ignore[arg-type]
        except UNREADABLE:
            return None  # it is named when all are decoded

    training = {row: entry.label for row, entry in enumerate(entries) if not entry.is_test}
    rows = some_of_each(training, contents, SAMPLED_FOR_LEVELS, least=2)
    return levels_of(filter(None, in_threads(sampled, rows, threads)))


class Spool(ExitStack):
    """The images that could be read, in their order. Its files go when it is closed."""

    def __init__(self, folder: Path, side: int, preprocessing: Preprocessing) -> None:
        super().__init__()
        self.side, self._preprocessing = side, preprocessing
        self.pixels, self._thumbnails, self._pixel_samples = (
            self.enter_context(TemporaryFile(dir=folder))  # noqa: SIM115
            for _ in range(3)
        )
        self.entries: list[Entry] = []
        self.contents: list[int] = []
        self.shapes: list[tuple[int, ...]] = []
        self.digests: list[int] = []  # of the packed pixels
        self._savings: list[int] = []
        self._ends = [0]
        self.unreadable: list[str] = []  # each with its cause
        self.remarks = defaultdict[str, list[str]](list)  # the names that each applies to

    def _decoded(self, entry: Entry) -> tuple[Pixels, Pixels, Pixels, int, int, str] | str:
        try:
            picture = read(entry.origin, self.side, self._preprocessing.levels)
        except UNREADABLE as error:
            where = entry.name if isinstance(entry.origin, np.ndarray) else entry.origin
            return printable(f"{where}: {cause_of(error)}")
        image, saving = picture.image, repr((picture.stored_size, picture.compression))
        pixels = resized(image, self.side, self._preprocessing.interpolation)
        hashes = short_hash(pixels.data), crc32(saving.encode())
        return pixels, thumbnail(image), pixel_sample(image), *hashes, picture.remark

    def fill(self, entries: Sequence[Entry], contents: Sequence[int], threads: int) -> None:
        at_once = min(PIXELS_AT_ONCE // self.side**2, len(entries) // (16 * threads))
        decoded = in_threads(self._decoded, entries, threads, max(1, min(at_once, 16)))
        results = progress(decoded, "packing: image", len(entries))
        for entry, content, result in zip(entries, contents, results, strict=True):
            if isinstance(result, str):
                self.unreadable.append(result)
                continue
            pixels, small, sample, digest, saving, remark = result
            self.pixels.write(pixels.data)
            self._thumbnails.write(small.data)
            self._pixel_samples.write(sample.data)
            self.entries.append(entry)
            self.contents.append(content)
            self.shapes.append(pixels.shape[:2])
            self.digests.append(digest)
            self._savings.append(saving)
            self._ends.append(self._ends[-1] + pixels.size)
            if remark:
                self.remarks[remark].append(printable(entry.name))
        for file in (self.pixels, self._thumbnails, self._pixel_samples):
            file.flush()

    def require_readable(self, may_skip: bool) -> None:
        if self.unreadable and not (may_skip and self.entries):
            advice = "Mend or move them, or set skip_unreadable (in compare, --skip-unreadable)."
            raise unreadable_images(self.unreadable, advice)

    @property
    def thumbnails(self) -> np.ndarray:
        shape = len(self.entries), THUMBNAIL, THUMBNAIL, 3
        return np.asarray(np.memmap(self._thumbnails, np.uint8, "r", shape=shape))

    def picture(self, row: int, short_side: int) -> Picture:
        """From its own file again."""
        return read(self.entries[row].origin, short_side, self._preprocessing.levels)

    def copy_finder(self) -> CopyFinder:
        shape = len(self.entries), THUMBNAIL**2
        samples = np.asarray(np.memmap(self._pixel_samples, np.uint8, "r", shape=shape))
        return CopyFinder(self.thumbnails, self.picture, samples, np.array(self._savings))

    def packed(self, rows: Iterable[int]) -> Iterable[Pixels]:
        for row in rows:
            start, end = self._ends[row : row + 2]
            stored = os.pread(self.pixels.fileno(), end - start, start)
            yield np.frombuffer(stored, np.uint8).reshape(*self.shapes[row], 3)

    def squeeze(self, size: int, threads: int) -> None:
        """Makes every picture a square, in place: none of them grows."""
        pictures, at_once = self.packed(range(len(self.entries))), 1 + PIXELS_AT_ONCE // size**2
        squares = in_threads(partial(squeezed, size=size), pictures, threads, at_once)
        for row, square in enumerate(squares):
            os.pwrite(self.pixels.fileno(), square.data, row * square.size)
            self.digests[row] = short_hash(square.data)
        self.pixels.truncate(3 * size**2 * len(self.entries))
        self.shapes = [(size, size)] * len(self.entries)
        self._ends = [3 * size**2 * row for row in range(len(self.entries) + 1)]
