"""Which images a dataset has, with their classes and their side of the train/test split."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from pickle import UnpicklingError
from tempfile import TemporaryDirectory
from typing import NamedTuple
from unicodedata import normalize
from zipfile import BadZipFile, ZipFile

import numpy as np

from headstart.data.decoding import Origin, Pixels
from headstart.errors import InputError
from headstart.jobs.fingerprints import files_below, is_litter
from headstart.study.labels import PARTS, Columns, is_label_file, read_labels


@dataclass(frozen=True, slots=True)
class Entry:
    name: str
    label: str
    origin: Origin
    is_test: bool = False
    group: str | None = None


class Listing(NamedTuple):
    entries: list[Entry]  # none is a test image unless the dataset itself says so
    notes: list[str]  # sentences on how it was read, and on what was left out


def _subfolders(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if path.is_dir() and not is_litter(path.name))


def class_folders(folder: Path, root: Path, *, is_test: bool) -> list[Entry]:
    # NFC, as in a study file: macOS stores an accent apart from its letter.
    entries = [
        Entry(file.relative_to(root).as_posix(), normalize("NFC", class_folder.name), file, is_test)
        for class_folder in _subfolders(folder)
        for file in files_below(class_folder)
    ]
    if not entries:
        lists = [str(path) for path in folder.iterdir() if is_label_file(path)]
        raise InputError(
            f"{folder} has no images in class folders, such as {folder}/cat/1.jpg."
            + (f" If {lists[0]} holds their labels, name that file." if lists else "")
        )
    return entries


def _test_part(parts: Iterable[str | None]) -> str:
    return "test" if "test" in parts else "validation"


def _label_file(path: Path) -> list[Entry]:
    images = read_labels(path)
    test_part = _test_part(image.part for image in images)
    return [Entry(i.name, i.label, i.file, i.part == test_part, i.group) for i in images]


def _folder(root: Path) -> list[Entry]:
    folders = _subfolders(root)
    if len(folders) == 1 and _subfolders(folders[0]):
        return _folder(folders[0])  # as an unpacked archive has
    parts = {folder: PARTS.get(folder.name.lower()) for folder in folders}
    trains = [folder for folder, part in parts.items() if part == "train"]
    # Among classes such as car and bus, a `train` that holds only images is one more class.
    if not trains or not (_subfolders(trains[0]) or all(parts.values())):
        return class_folders(root, root, is_test=False)
    if strays := [folder.name for folder, part in parts.items() if part is None]:
        raise InputError(
            f"{root} has a train folder, so '{strays[0]}' beside it must be named val or test, "
            "or be moved away."
        )
    test_part = _test_part(parts.values())
    return [
        entry
        for folder, part in parts.items()
        for entry in class_folders(folder, root, is_test=part == test_part)
    ]


def _array_images(images: np.ndarray, where: str) -> Pixels:
    if images.dtype != np.uint8:
        raise InputError(f"{where} must be uint8, from 0 to 255, not {images.dtype}.")
    if images.ndim == 4 and images.shape[3] == 1:
        return images[..., 0]
    if images.ndim == 3 or (images.ndim == 4 and images.shape[3] in (3, 4)):
        return images
    raise InputError(f"{where} must be N × height × width (× 3), not {images.shape}.")


def _array_labels(labels: np.ndarray, classes: np.ndarray | None, where: str) -> list[str]:
    if labels.dtype.kind == "f":
        if not np.all(labels % 1 == 0):
            raise InputError(f"{where} must hold whole numbers or text.")
        labels = labels.astype(int)
    if classes is not None and labels.dtype.kind in "iu":
        if np.any((labels < 0) | (labels >= len(classes))):
            raise InputError(f"{where} must run from 0 to {len(classes) - 1}, to index classes.")
        labels = classes[labels]
    return [normalize("NFC", label) for label in labels.astype(str).tolist()]


def _npz(path: Path) -> list[Entry]:
    try:
        # Mapped, not loaded, so that memory stays flat. A mapping outlives its file's name.
        with ZipFile(path) as archive, TemporaryDirectory() as folder:
            arrays = {
                name.removesuffix(".npy"): np.asarray(np.load(archive.extract(name, folder), "r"))
                for name in archive.namelist()
            }
    except (ValueError, TypeError, EOFError, BadZipFile, UnpicklingError):
        raise InputError(
            f"{path} is not a folder of classes, a .csv of paths and labels, or an .npz of plain "
            "(not object) arrays."
        ) from None
    has_test = "x_test" in arrays or "y_test" in arrays
    entries = []
    for part in ("train", "test") if has_test else ("train",):
        x, y = f"x_{part}", f"y_{part}"
        if x not in arrays or y not in arrays:
            raise InputError(f"{path} needs the arrays {x} and {y}. It has: {', '.join(arrays)}.")
        images = _array_images(arrays[x], f"{path}: {x}")
        if arrays[y].size != len(images):
            raise InputError(
                f"{path}: {y} needs one label for each of the {len(images)} images, "
                f"but its shape is {arrays[y].shape}."
            )
        labels = _array_labels(arrays[y].ravel(), arrays.get("classes"), f"{path}: {y}")
        entries += [
            Entry(f"{x}[{row}]", label, image, part == "test")
            for row, (image, label) in enumerate(zip(images, labels, strict=True))
        ]
    return entries


def list_images(path: Path, columns: Columns | None = None) -> Listing:
    read = _folder if path.is_dir() else _label_file if is_label_file(path) else _npz
    return Listing(read(path), [])
