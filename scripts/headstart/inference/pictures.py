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


def _in_array(array: np.ndarray) -> Iterator[Named]:
    if array.ndim == 4 or (array.ndim == 3 and array.shape[2] > MOST_BANDS):
        if len(array) == 3 == array.ndim:
            raise InputError(
                f"an array of shape {array.shape} may be one image or three. Put its colours last, "
                "or give a list."
            )
        for each in array:
            if each.shape[2:] > (MOST_BANDS,):
                raise InputError(f"put the colours of an array of shape {array.shape} last.")
            yield from _in_array(each)
    elif array.ndim in (2, 3) and array.size:
        yield Named("", array[..., 0] if array.shape[2:] == (1,) else array)
    else:
        raise InputError(f"an image is height × width (× bands), not {array.shape}.")


def _not_an_image(given: object) -> InputError:
    kind = type(given).__name__
    return InputError(f"images are paths, bytes, Pillow images or arrays, not {kind}.")


def each_image(given: Pictures, path_column: str | None = None) -> Iterator[Named]:
    if isinstance(given, str | os.PathLike):
        yield from _at(Path(given).expanduser(), path_column)
    elif isinstance(given, bytes | bytearray):
        yield Named("", _Encoded(bytes(given)))
    elif isinstance(given, Image.Image):
        yield Named("", given)
    elif hasattr(given, "keys") and not hasattr(given, "tolist"):  # a DataFrame, but not its column
        raise _not_an_image(given)
    elif hasattr(given, "__array__") and (array := np.asarray(given)).dtype.kind in "buif":
        yield from _in_array(array)
    elif isinstance(given, Iterable):
        for each in given:
            yield from each_image(each, path_column)
    else:
        raise _not_an_image(given)
