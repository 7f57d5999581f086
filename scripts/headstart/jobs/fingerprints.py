"""Fingerprints of users' files, so that a changed image is noticed and a moved one is not."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from stat import S_ISREG
from typing import NamedTuple

from headstart.errors import InputError, unknown
from headstart.progress import progress
from headstart.storage import digest, file_sha256, write_text
from headstart.study.files import MOST_FILES, files_below, is_litter
from headstart.study.labels import Columns, is_label_file, read_labels

__all__ = ["Fingerprint", "files_below", "fingerprint", "missing"]


class Fingerprint(NamedTuple):
    content: str
    files: int
    classes: int  # roughly


def missing(path: Path) -> InputError:
    message = f"{path} does not exist."
    if not path.is_absolute():
        message += f" Paths start from the folder that you run in, {Path.cwd()}."
    if path.parent.is_dir():
        siblings = [entry.name for entry in path.parent.iterdir() if not is_litter(entry.name)]
        message += str(unknown("name", path.name, siblings)).removeprefix(
            f"unknown name '{path.name}'."
        )
    return InputError(message)


def _listed(path: Path, columns: Columns | None) -> Iterator[tuple[Path, object, str]]:
    """Each file, what is said of it apart from its content, and about which class it is in."""
    if is_label_file(path):
        for name, file, *about in read_labels(path, columns).images:
            yield file, [name, *about], str(about[0])
    else:
        start = len(str(path / "_")) - 1
        for file in files_below(path) if path.is_dir() else [path]:
            yield file, str(file)[start:] or ".", file.parent.name


def _state(file: Path) -> tuple[int, ...] | None:
    """None for a file that is not there, which packing names with the other unreadable ones."""
    try:
        status = file.stat()
    except OSError:
        return None
    return (
        (status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        if S_ISREG(status.st_mode)
        else None
    )


def fingerprint(path: Path, cache: Path, columns: Columns | None = None) -> Fingerprint:
    """Of names, labels and contents. Contents are read again only if a size or time has changed."""
    if not path.exists():
        raise missing(path)
    try:
        listed = list(islice(_listed(path, columns), MOST_FILES + 1))
        if len(listed) > MOST_FILES:
            raise InputError(f"{path} holds over {MOST_FILES:,} files, which is the limit.")
        states = [_state(file) for file, _, _ in listed]
        if listed and not any(states):
            raise InputError(
                f"none of the files that {path} names is there, such as {listed[0][0]}. "
                "Its paths start from its own folder."
            )
        remembered = cache / digest([str(path), states, [about for _, about, _ in listed]])
        if not remembered.exists():
            files = progress(
                zip(listed, states, strict=True), f"fingerprinting {path}: file", len(listed)
            )
            contents = [(about, state and file_sha256(file)) for (file, about, _), state in files]
            write_text(remembered, digest(contents))
    except OSError as error:
        raise InputError(f"{error.filename}: {error.strerror}.") from None
    return Fingerprint(remembered.read_text(), len(listed), len({name for *_, name in listed}))
