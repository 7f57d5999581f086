"""This turns whatever holds images into the images, each with a name."""

import io
import os
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from headstart.data.layouts.arrays import MOST_BANDS, images_in_arrays
from headstart.data.layouts.trees import in_zip
from headstart.errors import InputError
from headstart.study.files import files_below
from headstart.study.naming import TABLE_SUFFIXES

Picture = str | os.PathLike[str] | bytes | Image.Image | np.ndarray
Pictures = Picture | Iterable[Picture]


class Named(NamedTuple):
    name: str  # empty for one that was given as bytes or pixels
    origin: Any  # whatever `decoding.read` takes


class _Encoded(NamedTuple):
    """This is a file's content, which opens as the file would."""

    content: bytes

    def open(self, _: str) -> io.BytesIO:
        return io.BytesIO(self.content)


def _at(path: Path, path_column: str | None) -> Iterator[Named]:
    if path.is_dir():
        yield from (Named(str(file), file) for file in files_below(path))
    elif not path.exists():
        from headstart.jobs.fingerprints import missing

        raise missing(path)
    elif path.suffix.lower() in TABLE_SUFFIXES:
        from headstart.study.labels import files_in_table

        yield from (Named(str(file), file) for file in files_in_table(path, path_column))
    elif path.suffix.lower() in (".zip", ".npz") and zipfile.is_zipfile(path):
        members = in_zip(path)
        if members.names and all(name.endswith(".npy") for name in members.names):
            yield from (Named(f"{path}/{name}", image) for name, image in images_in_arrays(path))
        else:
            yield from (Named(str(file), file) for file in map(members.origin, members.names))
    else:
        yield Named(str(path), path)


def each_image(given: Pictures, path_column: str | None = None) -> Iterator[Named]:
    if isinstance(given, str | os.PathLike):
        yield from _at(Path(given).expanduser(), path_column)
    elif isinstance(given, bytes | bytearray):
        yield Named("", _Encoded(bytes(given)))
    elif isinstance(given, Image.Image):
        yield Named("", given)
    elif isinstance(given, np.ndarray) and given.dtype.kind in "buif":
        if given.ndim == 4 or (given.ndim == 3 and given.shape[2] > MOST_BANDS):
            if len(given) == 3 == given.ndim:
                raise InputError(
                    f"an array of shape {given.shape} may be one image or three. Put its colours "
                    "last, or give a list."
                )
            yield from each_image(list(given))
        elif given.ndim in (2, 3) and given.size:
            yield Named("", given[..., 0] if given.shape[2:] == (1,) else given)
        else:
            raise InputError(f"an image is height × width (× bands), not {given.shape}.")
    elif (isinstance(given, Iterable) and not hasattr(given, "keys")) or _is_column(given):
        for each in given:
            yield from each_image(each, path_column)
    else:
        raise InputError(
            f"images are paths, bytes, Pillow images or arrays, not {type(given).__name__}."
        )


def _is_column(given: object) -> bool:
    """A DataFrame or a dict would give its keys, but a column of paths gives its values."""
    return hasattr(given, "tolist") and hasattr(given, "keys")
