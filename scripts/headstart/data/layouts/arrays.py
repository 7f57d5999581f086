"""An .npz of images and labels, under the names that people give such arrays."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from unicodedata import normalize
from zipfile import ZipFile

import numpy as np

from headstart.data.layouts.entries import Entry, Listing
from headstart.errors import InputError, at_key
from headstart.study.headings import NO_COLUMN, Columns, plain
from headstart.study.naming import HELD_OUT, TRAIN, first_few, part_named, tested_part

MOST_BANDS = 16
_ROLES = {
    "images": "x|images?|imgs?|data|inputs?|arr0",
    "labels": "y|labels?|lbls?|targets?|arr1",
    "groups": "groups?|(?:group|patient|subject|lesion)ids?|patients?|subjects?",
}
_CLASS_NAMES = "classes|(class|label|target)e?s?names|listclasses"


def _images(images: np.ndarray) -> np.ndarray:
    if images.dtype.kind not in "uif":
        raise InputError(f"must hold real numbers, not {images.dtype}.")
    if images.ndim == 4 and images.shape[3] not in (1, 3, 4) and images.shape[1] < images.shape[3]:
        images = np.moveaxis(images, 1, 3) if images.shape[1] <= MOST_BANDS else images
    if images.ndim == 4 and images.shape[3] == 1:
        return images[..., 0]
    if images.ndim == 3 or (images.ndim == 4 and images.shape[3] <= MOST_BANDS):
        return images
    raise InputError(
        f"must be N × height × width (× up to {MOST_BANDS} bands), not {images.shape}."
    )


def _texts(values: np.ndarray) -> list[str]:
    try:
        texts = np.char.decode(values, "utf-8") if values.dtype.kind == "S" else values.astype(str)
    except UnicodeDecodeError:
        raise InputError("holds bytes in another encoding than UTF-8.") from None
    return [normalize("NFC", text) for text in texts.ravel().tolist()]


def _one_each(values: np.ndarray, count: int, kind: str) -> np.ndarray:
    if values.size != count:
        raise InputError(
            f"needs one {kind} for each of the {count} images, but its shape is {values.shape}."
        )
    return values.ravel()


def _labels(labels: np.ndarray, count: int, classes: list[str] | None) -> list[str]:
    is_table = labels.ndim == 2 and len(labels) == count and labels.shape[1] > 1
    if is_table and labels.dtype.kind in "buif" and np.isin(labels, (0, 1)).all():
        if len(wrong := np.flatnonzero((counts := labels.sum(axis=1)) != 1)):
            raise InputError(
                f"marks {counts[wrong[0]]:g} labels in row {wrong[0]}, and an image must have one."
            )
        labels = labels.argmax(axis=1)
    labels = _one_each(labels, count, "label")
    if labels.dtype.kind == "f":
        if not (np.isfinite(labels).all() and np.all(labels % 1 == 0)):
            raise InputError("must hold whole numbers or text.")
        labels = labels.astype(int)
    if classes is None or labels.dtype.kind not in "iu":
        return _texts(labels)
    if np.any((labels < 0) | (labels >= len(classes))):
        raise InputError(f"must run from 0 to {len(classes) - 1}, to index classes.")
    return [classes[label] for label in labels.tolist()]


def _roles(names: list[str]) -> dict[str, dict[str, str]]:
    """The arrays' names, by split and role. A name is a role with a split before or after it."""
    found = defaultdict[str, dict[str, str]](dict)
    for name in names:
        for role, pattern in _ROLES.items():
            rests = [
                re.fullmatch(form, plain(name))
                for form in (f"(?:{pattern})(.*)", f"(.*?)(?:set)?(?:{pattern})")
            ]
            parts = [part_named(rest[1]) if rest[1] else "" for rest in rests if rest]
            if (part := next((part for part in parts if part is not None), None)) is not None:
                if (other := found[part].setdefault(role, name)) != name:
                    raise InputError(f"{other} and {name} could each be the {role}. Keep one.")
                break
    whole = found.pop("", {})
    return {TRAIN: whole, **found}


def _listed(names: list[str], load: Callable[[str], np.ndarray], has_groups: bool) -> Listing:
    roles = _roles([n for n in names if has_groups or not re.search(_ROLES["groups"], plain(n))])
    if not {"images", "labels"} <= roles[TRAIN].keys():
        raise InputError(
            f"needs arrays such as x_train and y_train, or images and labels. It has: "
            f"{', '.join(names)}."
        )
    used = [name for name in names if re.fullmatch(_CLASS_NAMES, plain(name))][:1]
    with at_key("".join(used)):
        classes = _texts(load(used[0])) if used else None
    parts = [p for p in (TRAIN, *HELD_OUT[::-1]) if {"images", "labels"} <= {*roles.get(p, ())}]
    tested, entries = tested_part(parts), list[Entry]()
    for part in parts:
        x, y, by = (roles[part].get(role, "") for role in _ROLES)
        name = x
        try:
            images = _images(load(x))
            labels = _labels(load(name := y), len(images), classes)
            groups = _texts(_one_each(load(name := by), len(images), "group")) if by else None
        except InputError as error:
            raise InputError(f"{name} {error}") from None
        entries += [
            Entry(f"{x}[{row}]", label, image, part == tested, groups[row] if groups else None)
            for row, (image, label) in enumerate(zip(images, labels, strict=True))
        ]
        used += roles[part].values()
    notes = [f"The test set is {roles[tested]['images']}."] if tested else []
    if by := roles[TRAIN].get("groups", ""):
        notes.append(f"Images with the same value in {by} stay on one side of every split.")
    if unused := [name for name in names if name not in used]:
        notes.append(
            f"Left out arrays that are no pair of images and labels: {first_few(unused, 9)}."
        )
    return Listing(entries, notes)


@contextmanager
def _opened(path: Path) -> Iterator[tuple[list[str], Callable[[str], np.ndarray]]]:
    with at_key(str(path)), ZipFile(path) as archive, TemporaryDirectory() as folder:

        def load(name: str) -> np.ndarray:
            try:
                # Mapped, not loaded, so that memory stays flat. A mapping outlives its file's name.
                return np.asarray(np.load(archive.extract(f"{name}.npy", folder), "r"))
            except (ValueError, TypeError, EOFError):
                raise InputError("must be a plain (not object) array.") from None

        yield [name.removesuffix(".npy") for name in archive.namelist()], load


def list_arrays(path: Path, columns: Columns) -> Listing:
    if any(name not in (None, NO_COLUMN) for _, name in columns):
        raise InputError(f"{path} holds arrays, and has no columns to name.")
    with _opened(path) as (names, load):
        return _listed(names, load, columns.group != NO_COLUMN)


def images_in_arrays(path: Path) -> Iterator[tuple[str, np.ndarray]]:
    """Yields every image with its name, whether it has a label or not."""
    with _opened(path) as (names, load):
        found = [roles["images"] for roles in _roles(names).values() if "images" in roles]
        if not (found := found or names * (len(names) == 1)):
            raise InputError(f"needs an array such as x or images. It has: {', '.join(names)}.")
        for name in found:
            with at_key(name):
                images = _images(load(name))
            yield from ((f"{name}[{row}]", image) for row, image in enumerate(images))
