"""Reading a pack: an HDF5 file of uint8 images, each in its own shape."""

import mmap
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from headstart.storage import require_format
from headstart.study.preprocessing import Preprocessing

PACK_FILE = "images.h5"
READ_AT_ONCE = 2**17


@dataclass(frozen=True)
class PackedImages:
    pixels: NDArray[np.uint8]  # every image's rows in turn: (pixels, 3), mapped from the file
    shapes: NDArray[np.int64]
    digests: NDArray[np.uint64]
    copies: NDArray[np.int64]  # the first row that holds the same picture
    units: NDArray[np.int64]  # the first row that copies or groups link it to: never to be parted
    is_test: NDArray[np.bool_]
    names: list[str]
    labels: list[str]
    short_side: int = 0
    preprocessing: Preprocessing = field(default_factory=Preprocessing)
    # Format 1 has neither: hashes of the images as they were stored, and their thumbnails.
    contents: NDArray[np.uint64] = field(default_factory=lambda: np.empty(0, np.uint64))
    thumbnails: NDArray[np.uint8] = field(default_factory=lambda: np.empty(0, np.uint8))

    def image(self, row: int) -> NDArray[np.uint8]:
        start, (height, width) = self.offsets[row], self.shapes[row]
        return self.pixels[start : start + height * width].reshape(height, width, 3)

    @cached_property
    def offsets(self) -> NDArray[np.int64]:
        areas = self.shapes.prod(axis=1)
        return np.cumsum(areas) - areas


def read_ahead(pixels: np.memmap, starts: list[int], areas: list[int]) -> None:
    """Has the system fetch these images from disk while the batch before them trains."""
    mapping, skipped = pixels.base, pixels.offset % mmap.ALLOCATIONGRANULARITY
    assert isinstance(mapping, mmap.mmap)
    for start, area in zip(starts, areas, strict=True):
        page, within = divmod(skipped + 3 * start, mmap.PAGESIZE)
        # The system may read no more than this for one request.
        for part in range(0, within + 3 * area, READ_AT_ONCE):
            length = min(READ_AT_ONCE, within + 3 * area - part)
            mapping.madvise(mmap.MADV_WILLNEED, page * mmap.PAGESIZE + part, length)


def read_pack(folder: Path) -> PackedImages:
    path = folder / PACK_FILE
    with h5py.File(path, "r", locking=False) as file:
        require_format(path, file.attrs["format"])

        def mapped(name: str) -> NDArray[np.uint8]:
            return np.memmap(path, np.uint8, "r", file[name].id.get_offset(), file[name].shape)

        since_format_2: dict[str, Any] = {}
        if file.attrs["format"] > 1:
            since_format_2 = {
                "preprocessing": Preprocessing.model_validate_json(file.attrs["preprocessing"]),
                "contents": file["contents"][:],
                "thumbnails": mapped("thumbnails"),
            }
        return PackedImages(
            pixels=mapped("pixels"),
            shapes=file["shapes"][:],
            digests=file["digests"][:],
            copies=file["copies"][:],
            units=file["units"][:],
            is_test=file["is_test"][:],
            names=file["names"].asstr()[:].tolist(),
            labels=file["labels"].asstr()[:].tolist(),
            short_side=int(file.attrs["short_side"]),
            **since_format_2,
        )
