"""Which images a dataset has, with their classes and their side of the train/test split."""

import zlib
from dataclasses import replace
from pathlib import Path
from unicodedata import normalize
from zipfile import BadZipFile

from headstart.data.layouts.arrays import list_arrays
from headstart.data.layouts.augmented import with_copies_grouped
from headstart.data.layouts.collection import TABLE_ADVICE, list_collection
from headstart.data.layouts.entries import Entry, Listing
from headstart.data.layouts.patients import with_folders_grouped
from headstart.data.layouts.trees import in_folder, in_zip
from headstart.errors import InputError
from headstart.study import naming
from headstart.study.files import names_below
from headstart.study.labels import Columns, is_label_file, read_labels, unlisted

__all__ = ["Entry", "Listing", "class_folders", "list_images", "with_more"]


def class_folders(folder: Path, root: Path, *, is_test: bool) -> list[Entry]:
    """Takes each folder in `folder` for a class, as a layout that is known beforehand allows."""
    above = folder.relative_to(root)
    return [
        Entry((above / name).as_posix(), normalize("NFC", label), folder / name, is_test)
        for name in names_below(folder)
        for label, slash, _ in [name.partition("/")]
        if slash
    ]


def _table(path: Path, columns: Columns) -> Listing:
    images, unlabelled, notes = read_labels(path, columns)
    if tested := naming.tested_part({image.part for image in images}):
        notes.append(f"The test set is the table's {tested} split.")
    elif naming.part_within(path.stem) == naming.TRAIN:
        tables = sorted(file.name for file in path.parent.iterdir() if is_label_file(file))
        if others := [name for name in tables if naming.part_within(name) in naming.HELD_OUT]:
            notes.append(f"Not read, as the table was named and not its folder: {others[0]}.")
    entries = [
        Entry(i.name, i.label, i.file, bool(tested) and i.part == tested, i.group) for i in images
    ]
    notes += naming.left_out(unlabelled, "without a label")
    others = unlisted(path, [*unlabelled, *(image.name for image in images)])
    return Listing(entries, notes + naming.left_out(others, f"that {path.name} does not list"))


def _listed(path: Path, columns: Columns) -> Listing:
    if is_label_file(path):
        return _table(path, columns)
    if path.suffix.lower() in naming.ANNOTATION_SUFFIXES and not path.is_dir():
        raise InputError(f"{path}: labels are not read from {path.suffix} files. {TABLE_ADVICE}")
    files = in_folder(path) if path.is_dir() else in_zip(path)
    if not path.is_dir() and files.names and all(name.endswith(".npy") for name in files.names):
        return list_arrays(path, columns)
    return list_collection(files, columns)


def list_images(path: Path, columns: Columns | None = None) -> Listing:
    try:
        listing = _listed(path, columns := columns or Columns())
        return with_copies_grouped(listing if columns.group else with_folders_grouped(listing))
    except (BadZipFile, zlib.error, NotImplementedError):
        is_other_archive = path.suffix.lower() in set(naming.ARCHIVE_SUFFIXES) - {".zip"}
        raise InputError(
            f"{path} is not a folder, a .csv of paths and labels, or a whole .zip or .npz."
            + (" Unpack it, and name the folder." if is_other_archive else "")
        ) from None
    except OSError as error:
        raise InputError(f"{error.filename or path}: {error.strerror}.") from None


def with_more(listing: Listing, path: Path) -> Listing:
    """Adds images to train on. Those that a model asked for are too hard to make a fair test."""
    entries, notes = list_images(path)
    spellings = {entry.label.casefold(): entry.label for entry in listing.entries}
    new = sorted({entry.label for entry in entries} - {entry.label for entry in listing.entries})
    for label in (label for label in new if label.casefold() in spellings):
        raise InputError(f"{path}: the class '{label}' is '{spellings[label.casefold()]}' so far.")
    added = [
        replace(entry, name=f"{path.name}: {entry.name}", is_test=False, is_added=True)
        for entry in entries
    ]
    notes = [
        note for note in notes if not note.startswith("The test set") and "not list" not in note
    ]
    said = f"{path} adds {len(added):,} training images"
    said += f", and these new classes: {naming.first_few(new)}." if new else "."
    return Listing(listing.entries + added, [*listing.notes, said, *notes])
