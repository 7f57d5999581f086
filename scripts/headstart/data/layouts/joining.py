"""What the tables inside a folder or a zip say about its images, taken together."""

import posixpath
import re

from headstart.data.layouts.entries import Place
from headstart.data.layouts.trees import Files
from headstart.errors import InputError, at_key
from headstart.study.columns import Certainty, determines
from headstart.study.headings import NO_COLUMN, Columns, line_to_write
from headstart.study.locating import Finder
from headstart.study.naming import (
    IMAGE_SUFFIX,
    TABLE_SUFFIXES,
    TEST,
    TRAIN,
    folder_and_stem,
    part_within,
)
from headstart.study.rows import Reading, read_rows
from headstart.study.tables import HEADER_WITHIN, decoded, require_small

FEWEST_PLACEHOLDERS = 10  # rows; a smaller test set may have just one class by chance


def _candidates(documents: list[str], images: list[str]) -> list[str]:
    tables = [name for name in documents if name.lower().endswith(TABLE_SUFFIXES)]
    # A text with an image's name describes that one image, as YOLO's boxes do.
    stems = {folder_and_stem(name)[1] for name in images} if tables else set()
    return [
        name
        for name in tables
        if not (name.endswith(".txt") and folder_and_stem(name)[1] in stems)
        and not re.search("submission|readme|licen[cs]e", posixpath.basename(name).lower())
    ]


def _read(files: Files, name: str, columns: Columns, finder: Finder) -> Reading | None:
    """None for a file that is not about the images, such as a README or a list of classes."""
    require_small(files.size(name))
    text, encoding = decoded(files.origin(name).read_bytes())
    lines = [line for line in text[:100_000].splitlines() if line.strip(",; \t")][:HEADER_WITHIN]
    if not lines or 3 * sum(map(finder.is_mentioned, lines)) < len(lines):
        return None
    reading = read_rows(text, encoding, name, columns, finder)
    # A key to classes that are numbered from 1 would pass for a table of images that are.
    is_key = len({row.label for row in reading.rows}) == len(reading.rows) < len(files.names) / 3
    if is_key and not part_within(name) and not re.search(IMAGE_SUFFIX, text):
        return None
    return reading if any(finder.is_file(row.name) for row in reading.rows) else None


class Tables:
    def __init__(
        self, files: Files, documents: list[str], images: list[str], columns: Columns
    ) -> None:
        self.root, self.columns = files.root, columns
        self.readings: dict[str, Reading] = {}
        self.faults: list[InputError] = []
        finder = Finder(set(images).__contains__, lambda: images)
        for name in _candidates(documents, images):
            # A table whose labels are faulty may still give groups to class folders.
            for wanted in (columns, columns.model_copy(update={"label": NO_COLUMN})):
                try:
                    with at_key(str(files.root / name)):
                        reading = _read(files, name, wanted, finder)
                except InputError as fault:
                    self.faults += [fault] if wanted is columns else []
                    continue
                self.readings |= {name: reading} if reading else {}
                break
        self.certainty = max((r.certainty for r in self.readings.values()), default=Certainty.NONE)

    def _part(self, table: str) -> str | None:
        folder, file = posixpath.split(table)
        has_folder_each = any(posixpath.dirname(other) != folder for other in self.readings)
        names = [file, *(folder.split("/")[::-1] if has_folder_each else [])]
        return next(filter(None, map(part_within, names)), None)

    def _gives_labels(self, table: str) -> bool:
        """A test table with one label throughout is a form to fill in."""
        rows = self.readings[table].rows
        is_form = len(rows) >= FEWEST_PLACEHOLDERS and len({row.label for row in rows}) == 1
        if is_form and self._part(table) == TEST:
            return False
        return self.readings[table].certainty >= min(self.certainty, Certainty.LIKELY)

    def places(self) -> dict[str, Place]:
        """One table may give an image's label, and another its split."""
        places: dict[str, Place] = {}
        first_table: dict[str, str] = {}
        for table, reading in self.readings.items():
            table_part = None if self.columns.split == NO_COLUMN else self._part(table)
            gives_labels = self._gives_labels(table)
            for row in reading.rows:
                # val.csv may well list images that lie in the folder train.
                is_column = reading.has_split_column or not table_part
                part = row.part if is_column else table_part
                new = Place(row.label if gives_labels else "", part, row.group)
                old, earlier = places.get(row.name, new), first_table.setdefault(row.name, table)
                parts = {old.part, new.part} - {None}
                if len({old.label, new.label} - {""}) > 1 or (len(parts) > 1 and TEST in parts):
                    raise InputError(
                        f"{self.root}: {earlier} and {table} both list {row.name}, but "
                        "differently. Name the table to use, or move the other away."
                    )
                part = old.part if new.part in (None, TRAIN) and old.part else new.part
                places[row.name] = Place(old.label or new.label, part, old.group or new.group)
        groups = [place.group for place in places.values() if place.group]
        if len(set(groups)) == len(groups) and not self.columns.group:
            return {name: place._replace(group=None) for name, place in places.items()}
        return places

    def outrank(self, folders: dict[str, Place], listed: dict[str, Place]) -> bool:
        """Whether the classes are the tables' labels, although the folders could be classes."""
        both = [name for name, place in listed.items() if place.label and name in folders]
        by_folder, by_table = ([side[name].label for name in both] for side in (folders, listed))
        if not both:
            return False
        if self.columns.label:
            return True
        if self.certainty < Certainty.LIKELY or (
            determines(by_folder, by_table) and determines(by_table, by_folder)
        ):
            return False
        is_whole = 2 * len(both) >= len(folders)
        if self.certainty is Certainty.STATED and is_whole and not {*by_folder} & {*by_table}:
            return True
        table, reading = max(self.readings.items(), key=lambda pair: pair[1].certainty)
        raise InputError(
            f"{self.root}: the folders and {table} put the images in different classes. For the "
            f"table's, write {line_to_write('label', reading.label_heading)}. For the folders', "
            f"write {NO_COLUMN} in its place."
        )

    def why_unlabelled(self) -> InputError | None:
        tables = sorted(self.readings, key=lambda table: self._part(table) != TRAIN)
        causes = [f"{self.root / table}: {self.readings[table].why_unlabelled}" for table in tables]
        return InputError(causes[0]) if causes else None
