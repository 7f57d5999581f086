"""What each row of a table says about an image, checked against the other rows."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import NamedTuple
from unicodedata import normalize

from headstart.errors import InputError
from headstart.study.columns import Certainty, Chooser
from headstart.study.headings import GUESS, NO_COLUMN, Columns, line_to_write, plain, rank
from headstart.study.locating import Finder
from headstart.study.naming import TRAIN, UNLABELLED, paired_parts, part_named, part_within
from headstart.study.tables import WESTERN, parsed, western_labels

_CONTROL = re.compile(r"[\x00-\x1f]")
_PLACEHOLDERS = {"", "-1", "?", "unknown"}


class Row(NamedTuple):
    line: int
    name: str
    label: str  # empty if the table gives none
    part: str | None
    group: str | None


class Reading(NamedTuple):
    rows: list[Row]  # in the order of their paths
    certainty: Certainty
    label_heading: str
    notes: list[str]  # each follows the table's name
    group_note: str | None  # if a column was taken for the group unasked
    has_split_column: bool
    has_other_columns: bool
    why_unlabelled: InputError


def _row(line: int, path: str, label: str, split: str | None, group: str) -> Row:
    for role, cell in (("path", path), ("label", label), ("split", split)):
        if cell == "" and role != "label":
            raise InputError(f"line {line}: its {role} is empty.")
        if cell and _CONTROL.search(cell):
            raise InputError(
                f"line {line}: its {role} holds a line break or a control character. "
                "Is a quote open?"
            )
    if split and not part_named(split):
        raise InputError(
            f"line {line}: its split is '{split}', not train, validation or test. To do without "
            f"that column, write {line_to_write('split', NO_COLUMN)}."
        )
    name = PurePosixPath(path.replace("\\", "/")).as_posix()
    label = normalize("NFC", label.replace("\N{NO-BREAK SPACE}", " "))
    part = part_named(split) if split else None
    return Row(line, name, label, part, normalize("NFC", group).casefold() or None)


def _located(rows: list[Row], table: str, finder: Finder) -> list[Row]:
    """A file that is not found keeps its path, so that packing names it with the unreadable."""
    folder, file = posixpath.split(table)
    beside, table_part = folder and f"{folder}/", part_within(file)
    paths = [posixpath.normpath(beside + row.name) if beside else row.name for row in rows]
    are_there = [*map(finder.is_file, paths)]
    are_paths, located = any(are_there), []
    meant: dict[str, Row] = {}
    for row, path, is_there in zip(rows, paths, are_there, strict=True):
        if not is_there and are_paths:
            path = finder.respelt(path) or path
        elif not is_there:
            path = finder.search(row.name, beside, row.part or table_part, row.label) or path
            if (earlier := meant.setdefault(path, row)).name != row.name:
                raise InputError(
                    f"line {row.line}: {row.name} and line {earlier.line}'s {earlier.name} both "
                    f"lead to {path}. Write paths that start from the table's folder."
                )
        located.append(row if path == row.name else row._replace(name=path))
    return located


def _split_by_folders(rows: list[Row]) -> list[Row]:
    """Paths such as train/1.png and test/2.png give a split, unless those are their classes."""
    keys = [(row.name.rpartition("/")[0], row.label) for row in rows]
    above = {key: key[0].removesuffix(f"/{key[1]}").split("/") for key in set(keys)}
    above = {key: [] if key[0] == key[1] else folders for key, folders in above.items()}
    shared = len(posixpath.commonprefix([*above.values()]))
    parts = paired_parts({name for folders in above.values() for name in folders[shared:]})
    if not parts:
        return rows
    part_of = {
        key: next((parts[name] for name in folders[shared:] if name in parts), TRAIN)
        for key, folders in above.items()
    }
    return [row._replace(part=part_of[key]) for row, key in zip(rows, keys, strict=True)]


def _without_placeholders(rows: list[Row], headings: str, may_be_blank: bool) -> list[Row]:
    """A split that is not for training may lack labels as a whole. A stray gap is a slip."""
    labels = defaultdict(set)
    for row in rows:
        labels[row.part or TRAIN].add(row.label)
    placeholders = (_PLACEHOLDERS - labels[TRAIN]) | {""}
    blind = {part for part in labels if part != TRAIN and labels[part] <= placeholders}
    for row in rows:
        if not (row.label or may_be_blank or row.part in blind):
            raise InputError(f"line {row.line}: its label is empty, with none in {headings}.")
    return [
        row._replace(label="")
        if row.part in (*blind, UNLABELLED) or row.label.lower() in ("unlabelled", "unlabeled")
        else row
        for row in rows
    ]


def _require_single_labels(rows: Sequence[Row], heading: str) -> None:
    """Labels that are made of other labels are lists of them."""
    lines = {row.label: row.line for row in reversed(rows)}
    for separators, enough in ((r"\s*[|;,]\s*", 1), (" ", 2)):
        pieces = {label: re.split(separators, label) for label in lines}
        lists = [label for label, p in pieces.items() if len(p) > 1 and set(p) <= lines.keys()]
        lists += [label for label in lines if re.search(r"""\[["'].*["'], *["']""", label)] * 2
        if len(lists) >= enough:
            first = min(lists, key=lines.__getitem__)
            raise InputError(
                f"line {lines[first]} has several labels, '{first}', and an image can have only "
                f"one. To make each mixture a class, write {line_to_write('label', heading)}."
            )


def _distinct(rows: list[Row]) -> list[Row]:
    images: dict[str, Row] = {}
    for row in rows:
        if (earlier := images.setdefault(row.name, row))[1:] != row[1:]:
            raise InputError(
                f"line {row.line}: line {earlier.line} lists {row.name} too, but differently. "
                "An image can have only one label, split and group."
            )
    spellings: dict[str, Row] = {}
    for row in sorted({row.label: row for row in reversed(rows)}.values()):
        earlier = spellings.setdefault(" ".join(row.label.casefold().split()), row)
        if earlier is not row:
            raise InputError(
                f"line {row.line}: its label '{row.label}' is '{earlier.label}' in line "
                f"{earlier.line}."
            )
    return [images[name] for name in sorted(images)]


def read_paths(text: str, name: str, columns: Columns, finder: Finder) -> list[str]:
    """Returns a table's paths in its own order, whatever else it holds."""
    table = parsed(text, columns)
    cells = zip(table.lines, Chooser(table, columns).paths(), strict=True)
    rows = [_row(line, path, "", None, "") for line, path in cells]
    return [row.name for row in _located(rows, name, finder)]


def read_rows(text: str, encoding: str, name: str, columns: Columns, finder: Finder) -> Reading:
    """`name` is the table's path among the finder's files, and the rows' names are such paths."""
    table = parsed(text, columns)
    chooser = Chooser(table, columns)
    paths, splits, labels = chooser.paths(), chooser.splits(), chooser.labels()
    groups, taken, has_splits = chooser.groups(labels), chooser.taken, any(splits)
    why_unlabelled = chooser.lacking("label")
    try:
        chooser.require("label", "split", "group")
    except InputError as error:
        if chooser.certainty:
            raise
        why_unlabelled = error  # a folder's other tables may have the column

    said = ", ".join(f"{role}s from {heading}" for role, heading in taken.items())
    is_plain = all(plain(heading) == role for role, heading in taken.items())
    notes = [] if is_plain else [f"took {said}{'' if table.has_header else ', by column number'}."]
    if encoding == WESTERN:
        notes += western_labels(labels)
    cells = zip(table.lines, paths, labels, splits, groups, strict=True)
    rows = [_row(n, p, label, s if has_splits else None, g) for n, p, label, s, g in cells]
    rows = _located(rows, name, finder)
    if not has_splits and not columns.split:
        rows = _split_by_folders(rows)
    heading = taken.get("label", "").partition("', '")[0].strip("'")
    if chooser.certainty:
        # An annotation tool also exports the images that nobody has got to yet.
        may_be_blank = bool({plain(GUESS), "annotationid"} & {*map(plain, table.headings)})
        rows = _without_placeholders(rows, taken["label"], may_be_blank)
        if not columns.label:
            _require_single_labels(rows, heading)
    group_note = None
    if "group" in taken and not columns.group and rank("group", taken["group"]) not in (0, 1):
        group_note = f"images with the same {taken['group']} stay on one side of every split."
    has_others = columns.label != NO_COLUMN and len(taken) < sum(map(any, table.cells))
    return Reading(
        _distinct(rows),
        chooser.certainty,
        heading,
        notes,
        group_note,
        has_splits,
        has_others,
        why_unlabelled,
    )
