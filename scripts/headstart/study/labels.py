"""A table that is itself the dataset, with its images in or beside its folder."""

import os
import posixpath
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple
from unicodedata import normalize

from headstart.errors import at_key
from headstart.study import naming
from headstart.study.columns import Certainty
from headstart.study.files import is_litter, names_below
from headstart.study.headings import Columns, plain
from headstart.study.locating import Finder
from headstart.study.rows import Reading, read_paths, read_rows
from headstart.study.tables import decoded, names_an_image, require_small

__all__ = ["Columns", "Labelled", "files_in_table", "is_label_file", "read_labels", "unlisted"]

# A table in a folder of such a name has its images in a neighbouring folder.
_TABLE_FOLDERS = r"meta(data)?|annotations?|labels?|splits?|lists?|csvs?|tables?|imagesets"


class Labelled(NamedTuple):
    name: str  # the path from the table's folder, with forward slashes
    file: Path
    label: str
    part: str | None
    group: str | None


class Read(NamedTuple):
    images: list[Labelled]  # in the order of their paths
    unlabelled: list[str]
    notes: list[str]


def is_label_file(path: Path) -> bool:
    return path.suffix.lower() in naming.TABLE_SUFFIXES and not path.is_dir()


def _file(folder: Path, name: str) -> Path:
    """macOS stores an accent apart from its letter, and a spreadsheet does not."""
    forms = [folder / normalize(form, name) for form in ("NFC", "NFD") if not name.isascii()]
    return next((path for path in forms if os.path.exists(path)), folder / name)  # noqa: PTH110


def _finder(folder: Path) -> Finder:
    def is_file(name: str) -> bool:
        # Unlike pathlib's, this is quick, and is false for a name that is too long.
        file = posixpath.join(folder, name) if name.isascii() else _file(folder, name)
        return os.path.isfile(file)  # noqa: PTH113

    def names() -> Iterator[str]:
        here = folder.resolve()
        yield from names_below(folder)
        if re.fullmatch(_TABLE_FOLDERS, plain(here.name)):
            nearby = names_below(here.parent)
            yield from (f"../{name}" for name in nearby if not name.startswith(f"{here.name}/"))

    return Finder(is_file, names)


def _labelled_by_folder(reading: Reading) -> Reading:
    """A list of paths alone, as Food-101 has, is labelled by the folders in them."""
    folders = [posixpath.basename(posixpath.dirname(row.name)) for row in reading.rows]
    names = set(folders)
    is_generic = "" in names or any(map(naming.is_container, names)) or naming.paired_parts(names)
    if reading.has_other_columns or len(names) < 2 or is_generic:
        raise reading.why_unlabelled
    rows = [
        row._replace(label=normalize("NFC", folder))
        for row, folder in zip(reading.rows, folders, strict=True)
    ]
    return reading._replace(rows=rows, notes=[*reading.notes, "its paths' folders are the labels."])


def unlisted(path: Path, names: Iterable[str]) -> list[str]:
    """The other images in the folders of those that a table names."""
    listed = {normalize("NFC", name) for name in names}
    folders = sorted({name[: name.rfind("/") + 1] for name in listed})
    return [
        folder + file
        for folder in folders
        for _, _, files in islice(os.walk(path.parent / folder), 1)
        for file in sorted(files)
        if normalize("NFC", folder + file) not in listed
        and names_an_image(file)
        and not is_litter(file)
    ]


def _text_of(path: Path) -> tuple[str, str]:
    require_small(path.stat().st_size)
    return decoded(path.read_bytes())


def files_in_table(path: Path, column: str | None) -> list[Path]:
    with at_key(str(path)):
        names = read_paths(_text_of(path)[0], path.name, Columns(path=column), _finder(path.parent))
    return [_file(path.parent, name) for name in names]


def read_labels(path: Path, columns: Columns | None = None) -> Read:
    with at_key(str(path)):
        text, encoding = _text_of(path)
        reading = read_rows(text, encoding, path.name, columns or Columns(), _finder(path.parent))
        if reading.certainty is Certainty.NONE:
            reading = _labelled_by_folder(reading)
    rows = [row for row in reading.rows if row.label]
    notes = [*reading.notes]
    groups = [row.group for row in rows if row.group]
    if reading.group_note and len(set(groups)) < len(groups):
        notes.append(reading.group_note)
    elif reading.group_note:  # groups of one keep nothing together
        rows = [row._replace(group=None) for row in rows]
    notes = [f"{path.name}: {note}" for note in notes]
    blank = [row.name for row in reading.rows if not row.label]
    images = [Labelled(r.name, _file(path.parent, r.name), r.label, r.part, r.group) for r in rows]
    return Read(images, blank, notes)
