"""A CSV of paths and labels, as spreadsheets and people write it. Every cell stays text."""

import csv
import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from unicodedata import normalize

from charset_normalizer import from_bytes

from headstart.errors import InputError, at_key
from headstart.study.fields import Settings, Text

SUFFIXES = (".csv", ".tsv", ".txt")
LARGEST_FILE = 500_000_000
HEADER_WITHIN = 50  # lines
PARTS = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["val", "valid", "validation"], "validation"),
    **dict.fromkeys(["test", "testing"], "test"),
}
# If a file has several of a column's names, the one that is the column's own wins.
_NAMES = {
    "path": ("path", "filepath", "imagepath", "file", "filename", "image", "imagename"),
    "label": ("label", "labels", "class", "classname", "category", "target"),
    "split": ("split", "set", "subset", "partition"),
    "group": ("group", "groupid"),
}


class Columns(Settings):
    """The headings of a table's columns, where the usual ones would not be recognised."""

    path: Text | None = None
    label: Text | None = None
    split: Text | None = None
    group: Text | None = None


class Labelled(NamedTuple):
    name: str  # the path as the file gives it, with forward slashes
    file: Path
    label: str
    part: str | None
    group: str | None


def is_label_file(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES and not path.is_dir()


def _tidy(cell: str) -> str:
    return cell.strip().strip("\ufeff\u200b\0").strip()


def _columns(header: list[str]) -> dict[str, int]:
    names, found = [re.sub(r"[\W_]", "", cell).lower() for cell in header], dict[str, int]()
    for column, aliases in _NAMES.items():
        wanted = [column] if column in names else aliases
        places = [place for place, name in enumerate(names) if name in wanted]
        if len(places) > 1:
            twice = " and ".join(f"'{header[place].strip()}'" for place in places)
            raise InputError(f"the columns {twice} could each be the {column}. Rename one.")
        if places:
            found[column] = places[0]
    return found


def _rows(text: str) -> Iterator[tuple[int, dict[str, str]]]:
    """The rows below the header, by line. The header shows what separates the cells."""
    for delimiter in ",;\t|":
        reader = csv.reader(
            io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True
        )
        for header, _ in zip(reader, range(HEADER_WITHIN), strict=False):
            if not {"path", "label"} <= set(columns := _columns(header)):
                continue
            for row in reader:
                cells = [*map(_tidy, row), *[""] * len(header)]
                if any(cells[len(header) :]):
                    raise InputError(
                        f"line {reader.line_num} has more cells than the header. Put quotes around "
                        f"a name that holds '{delimiter}'."
                    )
                is_comment = cells[0].startswith("#") and not cells[columns["label"]]
                if any(cells) and not is_comment and cells[: len(header)] != [*map(_tidy, header)]:
                    yield reader.line_num, {name: cells[place] for name, place in columns.items()}
            return
    raise InputError(
        "it needs a header with the columns path and label, and maybe split and group."
    )


def _file(folder: Path, name: str) -> Path:
    """macOS stores an accent apart from its letter, and a spreadsheet does not."""
    forms = [folder / normalize(form, name) for form in ("NFC", "NFD") if not name.isascii()]
    return next((path for path in forms if path.exists()), folder / name)


def _labelled(cells: dict[str, str], folder: Path, has_parts: bool) -> Labelled:
    for column in ("path", "label", "split") if has_parts else ("path", "label"):
        if not cells[column]:
            raise InputError(f"its {column} is empty.")
        if re.search(r"[\x00-\x1f]", cells[column]):
            raise InputError(
                f"its {column} holds a line break or a control character. Is a quote open?"
            )
    if has_parts and cells["split"].lower() not in PARTS:
        raise InputError(f"its split is '{cells['split']}', not train, validation or test.")
    name = Path(cells["path"].replace("\\", "/")).as_posix()
    part, group = PARTS[cells["split"].lower()] if has_parts else None, cells.get("group", "")
    label = normalize("NFC", cells["label"].replace("\N{NO-BREAK SPACE}", " "))
    return Labelled(
        name, _file(folder, name), label, part, normalize("NFC", group).casefold() or None
    )


def _checked(text: str, folder: Path) -> list[Labelled]:
    rows = list(_rows(text))
    has_parts = any(cells.get("split") for _, cells in rows)
    images: dict[str, tuple[int, Labelled]] = {}
    spellings: dict[str, tuple[int, str]] = {}
    for line, cells in rows:
        with at_key(f"line {line}"):
            image = _labelled(cells, folder, has_parts)
            earlier, same = images.setdefault(image.name, (line, image))
            if same != image:
                raise InputError(f"line {earlier} lists {image.name} too, but differently.")
            key = " ".join(image.label.casefold().split())
            earlier, spelling = spellings.setdefault(key, (line, image.label))
            if spelling != image.label:
                raise InputError(f"its label '{image.label}' is '{spelling}' in line {earlier}.")
    if not images:
        raise InputError("it has no rows below its header.")
    return [images[name][1] for name in sorted(images)]


def read_labels(path: Path) -> list[Labelled]:
    """In the order of their paths, which start from the file's own folder."""
    with at_key(str(path)):
        if path.stat().st_size > LARGEST_FILE:
            raise InputError(f"over {LARGEST_FILE:,} bytes, which is the limit.")
        encodings = ["utf_8", "utf_16", "cp1252"]
        text = from_bytes(path.read_bytes(), cp_isolation=encodings, threshold=1.0).best()
        if text is None:
            raise InputError("not text. Save it as CSV UTF-8.")
        try:
            return _checked(str(text), path.parent)
        except csv.Error as error:
            raise InputError(f"not a CSV file: {error}.") from None
