"""A folder or a zip, whose images are labelled by its folders, its tables, or both."""

import json
import os
import re

from headstart.data.layouts.entries import Entry, Listing, Place
from headstart.data.layouts.folders import ClassFolders
from headstart.data.layouts.joining import Tables
from headstart.data.layouts.masks import masks_below
from headstart.data.layouts.trees import Files, tree_of
from headstart.errors import InputError
from headstart.study import naming
from headstart.study.headings import NO_COLUMN, Columns, line_to_write
from headstart.study.naming import first_few, folder_and_stem, left_out, tested_part
from headstart.study.tables import LARGEST_FILE

TABLE_ADVICE = "Save the labels as a CSV with a path and a label for each image, and name that."
EXPORTS = 5  # files that are looked into
_RIVALS = (*naming.ANNOTATION_SUFFIXES, *naming.TABLE_SUFFIXES)
_EXPORT = re.compile(rb'"categories"|"choices"|<annotations>')  # COCO, Label Studio and CVAT


def _with_cause(fault: InputError, documents: list[str]) -> InputError:
    """Says why the files that might have held the labels or the images did not."""
    for suffixes, cause in (
        (naming.ANNOTATION_SUFFIXES, f"is in a format that is not read. {TABLE_ADVICE}"),
        ((".npz", ".zip"), "can be named as the dataset."),
        (naming.ARCHIVE_SUFFIXES, "must be unpacked first."),
        (naming.TABLE_SUFFIXES, f"is no table of these images' classes. {TABLE_ADVICE}"),
    ):
        names = [name for name in documents if name.lower().endswith(suffixes)]
        if names := [name for name in names if "readme" not in name.lower()]:
            return InputError(f"{fault} Its {names[0]} {cause}")
    return fault


def _strays_in_classes(documents: list[str], places: dict[str, Place]) -> dict[str, Place]:
    """Packing names these as unreadable. A file that shares an image's stem just describes it."""
    if not documents:
        return {}
    stems = {folder_and_stem(name): place for name, place in places.items()}
    by_folder = {folder: place for (folder, _), place in stems.items()}
    return {
        name: by_folder[key[0]]
        for name in documents
        if (key := folder_and_stem(name))[0] in by_folder and key not in stems
    }


def _completed(places: dict[str, Place], listed: dict[str, Place]) -> dict[str, Place]:
    """Adds the tables' groups, their splits if the folders have none, and held-out images."""
    is_split = tested_part({place.part for place in places.values()}) is not None
    completed = {
        name: Place(place.label, place.part if is_split else listed[name].part, listed[name].group)
        if name in listed
        else place
        for name, place in places.items()
    }
    # Training images are often in class folders, with a table for a flat test folder.
    held = {n: p for n, p in listed.items() if n not in places and p.part in naming.HELD_OUT}
    is_alike = {p.label for p in held.values()} <= {p.label for p in places.values()}
    return completed | held if is_alike else completed


def _table_notes(tables: Tables, give_labels: bool) -> list[str]:
    labelled = {name: reading for name, reading in tables.readings.items() if reading.certainty}
    if give_labels:
        notes = [f"The labels come from {first_few(labelled)}."]
        notes += [f"{name}: {note}" for name, reading in labelled.items() for note in reading.notes]
    else:
        names = first_few(tables.readings)
        notes = [f"The classes are the folders, and {names} can only add to them."] if names else []
    notes += [f"{name}: {r.group_note}" for name, r in tables.readings.items() if r.group_note]
    return notes + [f"Passed over in favour of the folders: {fault}" for fault in tables.faults]


def _require_no_rival(files: Files, documents: list[str], classes: set[str]) -> None:
    """Refuses folders as classes if something else is plainly meant to label their images."""
    rivals = [name for name in documents if name.lower().endswith(_RIVALS)]
    if len(classes) == 1 and rivals:
        raise InputError(f"{files.root} has only one folder of images, which makes one class.")
    for name in [name for name in rivals if name.lower().endswith((".json", ".xml"))][:EXPORTS]:
        content = files.origin(name).read_bytes() if files.size(name) <= LARGEST_FILE else b""
        values = (
            json.dumps(label, ensure_ascii=escaped)
            for label in sorted(classes)[:10]
            for escaped in (True, False)
        )
        if _EXPORT.search(content) and not any(os.fsencode(value) in content for value in values):
            raise InputError(
                f"{files.root} has folders that are not the classes in {name}. To learn the "
                f"folders, write {line_to_write('label', NO_COLUMN)}."
            )


def _require_used(columns: Columns, tables: Tables, give_labels: bool, has_groups: bool) -> None:
    """A column that the user named is never passed over."""
    has_splits = any(reading.has_split_column for reading in tables.readings.values())
    used = {"path": tables.readings, "label": give_labels, "split": has_splits, "group": has_groups}
    for role, name in columns:
        if name not in (None, NO_COLUMN) and not used[role]:
            lack = InputError(f"{tables.root} has no table of its images with the column '{name}'.")
            raise tables.faults[0] if tables.faults else lack


def list_collection(files: Files, columns: Columns) -> Listing:
    documents = [name for name in files.names if naming.is_document(name)]
    images = [name for name in files.names if not naming.is_document(name)]
    tree = tree_of(images)
    masks = dict.fromkeys(masks_below(files, tree))
    unmasked = [name for name in images if name not in masks]
    try:
        folders = ClassFolders(
            files.root, tree_of(unmasked) if masks else tree, columns.label == NO_COLUMN
        )
        places, fault = folders.places, None
        if columns.label != NO_COLUMN:
            _require_no_rival(files, documents, {place.label for place in places.values()})
    except InputError as error:
        folders, places, fault = None, {}, error
    strays = _strays_in_classes(documents, places)
    tables = Tables(
        files, [n for n in documents if n not in strays or n.endswith(".csv")], unmasked, columns
    )
    strays = {name: place for name, place in strays.items() if name not in tables.readings}
    documents = [name for name in documents if name not in strays]
    try:
        listed = tables.places()
    except InputError as conflict:
        tables.faults.append(conflict)
        tables.readings, listed = {}, {}

    if folders and not (give_labels := tables.outrank(places, listed)):
        places = {**_completed(places, listed), **strays}
        names = [name for name in files.names if name in places and places[name].label]
        top, repeats, notes = folders.top.path, folders.repeats, [*folders.notes]
    else:
        if tables.faults:
            raise tables.faults[0]
        names = sorted(name for name, place in listed.items() if place.label)
        if not names:
            assert fault is not None
            raise tables.why_unlabelled() or _with_cause(fault, documents)
        if outside := [name for name in names if name.startswith(("/", "../"))]:
            raise InputError(
                f"{files.root} lacks images that its tables list: {first_few(outside)}. For images "
                "that are kept elsewhere, name the table itself."
            )
        give_labels, places, folders, top, repeats, notes = True, listed, None, "", [], []
    _require_used(columns, tables, give_labels, any(places[name].group for name in names))

    tested = tested_part({places[name].part or naming.TRAIN for name in names})
    entries = []
    for name in names:
        label, part, group = places[name]
        is_test = tested is not None and part == tested
        entries.append(Entry(name.removeprefix(top), label, files.origin(name), is_test, group))
    notes += _table_notes(tables, give_labels)
    if tested and folders and tested in folders.split_folders:
        notes.append(f"The test set is the images in {first_few(folders.split_folders[tested])}.")
    elif tested:
        notes.append(f"The test set is the tables' {tested} split.")
    accounted = {*names, *repeats, *tables.readings}
    unlabelled = [name for name in unmasked if name not in accounted]
    notes += left_out(unlabelled, "without a label" if give_labels else "in no class folder")
    notes += left_out(masks, "taken for segmentation masks")
    notes += left_out(repeats, "that repeat the folders above them")
    notes += left_out([name for name in documents if name not in accounted], "other than images")
    return Listing(entries, notes)
