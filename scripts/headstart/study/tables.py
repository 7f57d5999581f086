"""From a table's bytes to its headings and cells, as spreadsheets and people write them."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from charset_normalizer import from_bytes

from headstart.errors import InputError
from headstart.study.headings import Columns, could_be
from headstart.study.naming import IMAGE_SUFFIX, first_few, part_named

LARGEST_FILE = 500_000_000
HEADER_WITHIN = 50  # lines
WESTERN = "cp1252"
_DELIMITERS = ",;\t|"
_SPACE = " "
_ENDS_AS_IMAGE = re.compile(rf"{IMAGE_SUFFIX}(\?.*)?$")
_PATH_FIRST = re.compile(rf'"?(.+?{IMAGE_SUFFIX})"?(?:\s+(.*))?')
_NUMBER_FIRST = re.compile(rf"(\d+)\s+([^\s(-].*{IMAGE_SUFFIX})")
# What other encodings turn into as Windows-1252: runs of accents, and signs inside words.
_GARBLED = re.compile(
    r"[^\0-\x7f]{3}|(?<![A-Za-z])[^\0-\x7f]{2}(?![A-Za-z])|[ƒ†‡ˆ‰‹›˜¢¤¥¦¨¬¯¶¸‚]"
    r"|[A-Za-z][³¹¾¿¡£±][a-z]|[³¹¾£][a-z]|[a-z][¹¾]|^[”•—][A-Za-z]"
)

Row = tuple[int, list[str]]  # with its line


class Table(NamedTuple):
    headings: list[str]  # 1, 2, … in a list without a header
    lines: list[int]
    cells: list[tuple[str, ...]]  # by column
    has_header: bool


def decoded(content: bytes) -> tuple[str, str]:
    """Returns the text and its encoding."""
    match = from_bytes(content, cp_isolation=["utf_8", "utf_16", WESTERN], threshold=1.0).best()
    if match is None:
        raise InputError(
            "not text in the encoding UTF-8, UTF-16 or Windows-1252. Save it as CSV UTF-8."
        )
    return str(match), match.encoding


def require_small(size: int) -> None:
    if size > LARGEST_FILE:
        raise InputError(f"over {LARGEST_FILE:,} bytes, which is the limit.")


def western_labels(labels: Iterable[str]) -> list[str]:
    """Any bytes pass for Windows-1252, so the labels that depend on it are refused or shown."""
    accented = sorted({label for label in labels if not label.isascii()})
    if garbled := [label for label in accented if _GARBLED.search(" ".join(label.split()))]:
        raise InputError(
            f"its encoding is not UTF-8, and as Windows-1252 a label reads '{garbled[0]}'. "
            "Save it as CSV UTF-8."
        )
    shown = (
        f"which gives the labels {first_few(accented)}. Saved as CSV UTF-8, any alphabet is kept"
    )
    return [f"its encoding was taken to be Windows-1252, {shown}."] if accented else []


def names_an_image(cell: str) -> bool:
    return _ENDS_AS_IMAGE.search(cell) is not None


def _tidy(cell: str) -> str:
    return cell.strip().strip("\ufeff\u200b\0").strip()


def _spaced(line: str) -> list[str]:
    """A path may hold spaces and so may a label, but numbers and splits are cells apart."""
    if match := _NUMBER_FIRST.fullmatch(line):
        return list(match.groups())
    match = _PATH_FIRST.fullmatch(line)
    first, rest = match.groups("") if match else [*line.split(maxsplit=1), "", ""][:2]
    others = rest.split()
    if len(others) > 1 and others[-1].isalpha() and part_named(others[-1]):
        return [first, rest.rsplit(maxsplit=1)[0], others[-1]]
    return [first, *others] if re.fullmatch(r"[-\d.\s]*", rest) else [first, rest.strip('"')]


def _rows(text: str, delimiter: str) -> Iterator[Row]:
    lines = io.StringIO(text, newline=None)
    if delimiter == _SPACE:
        rows = ((number, _spaced(_tidy(line))) for number, line in enumerate(lines, 1))
    else:
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        rows = ((reader.line_num, [*map(_tidy, row)]) for row in reader)
    return (row for row in rows if any(row[1]))


def _filled(cells: list[str]) -> int:
    return sum(map(bool, cells))


def _start(text: str, columns: Columns) -> tuple[str, Row, bool]:
    """The delimiter, the table's first row below any title, and whether that is a header."""
    tops = {mark: list(islice(_rows(text, mark), HEADER_WITHIN)) for mark in _DELIMITERS + _SPACE}
    for delimiter, top in tops.items():
        for row in top:
            if all(any(could_be(r, cell, columns) for cell in row[1]) for r in ("path", "label")):
                return delimiter, row, True
    if not tops[_SPACE]:
        raise InputError("it is empty.")

    def parts_most_rows(mark: str) -> bool:
        rows = [cells for _, cells in tops[mark]]
        # A comma inside the label of `1.png tench, Tinca tinca` parts nothing.
        parted = [
            len(cells) > 1 and not re.search(rf"{IMAGE_SUFFIX}\s", cells[0]) for cells in rows
        ]
        return 2 * sum(parted) > len(rows)

    delimiter = next(filter(parts_most_rows, "\t;,|"), _SPACE)
    top = [row for row in tops[delimiter] if not row[1][0].startswith("#")] or tops[delimiter]
    width = Counter(_filled(cells) for _, cells in top).most_common(1)[0][0]
    first = next((at for at, row in enumerate(top) if any(map(names_an_image, row[1]))), None)
    for row in top[: 5 if first is None else first][::-1]:
        if _filled(row[1]) >= width and any(could_be("path", cell, columns) for cell in row[1]):
            return delimiter, row, True
    if first is None:
        row = next(row for row in top if _filled(row[1]) >= width)
        return delimiter, row, not re.search(r"[\d/]", row[1][0])
    if first and delimiter != _SPACE and _filled(top[first - 1][1]) >= max(2, width - 1):
        return delimiter, top[first - 1], True
    return delimiter, top[first], False


def _parsed(text: str, columns: Columns) -> Table:
    delimiter, (start, header), has_header = _start(text, columns)
    if has_header and delimiter == _SPACE:
        header = " ".join(header).split()
    width, lines, rows = len(header), [], []
    for line, cells in _rows(text, delimiter):
        if line < start or (has_header and (line == start or cells[:width] == header)):
            continue
        if cells[0].startswith("#") and (_filled(cells) == 1 or delimiter == _SPACE):
            continue
        if any(cells[width:]):
            raise InputError(
                f"line {line} has more cells than the {'header' if has_header else 'first row'}. "
                f"Put quotes around a name that holds '{delimiter}'."
            )
        lines.append(line)
        rows.append(cells[:width] + [""] * (width - len(cells)))
    if not rows:
        raise InputError("it has no rows below its header.")
    headings = header if has_header else [str(place + 1) for place in range(width)]
    return Table(headings, lines, list(zip(*rows, strict=True)), has_header)


def parsed(text: str, columns: Columns) -> Table:
    """Every cell stays text."""
    try:
        return _parsed(text, columns)
    except csv.Error as error:
        raise InputError(f"not a CSV file: {error}.") from None
