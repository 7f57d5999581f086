"""Fingerprints of users' files, so that a changed image is noticed and a moved one is not."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from headstart.errors import InputError, unknown
from headstart.progress import progress
from headstart.storage import digest, file_sha256, write_text

MOST_FILES = 2_000_000
_LITTER = {"__macosx", "thumbs.db", "desktop.ini", "@eadir"}


class Fingerprint(NamedTuple):
    content: str
    files: int
    folders: int  # by name, so about as many as there are classes


def is_litter(name: str) -> bool:
    """Whether an operating system or an editor left this file or folder."""
    return name.startswith(".") or name.lower() in _LITTER


def files_below(folder: Path, _ancestors: tuple[Path, ...] = ()) -> Iterator[Path]:
    """Every file that is not litter, in a fixed order, through links too."""
    real = folder.resolve()
    if real in _ancestors:
        raise InputError(f"{folder} links back to a folder above it.")
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        if is_litter(entry.name):
            continue
        if entry.is_dir():
            yield from files_below(folder / entry.name, (*_ancestors, real))
        else:
            yield folder / entry.name


def _missing(path: Path) -> InputError:
    message = f"{path} does not exist."
    if not path.is_absolute():
        message += f" Paths start from the folder that you run in, {Path.cwd()}."
    if path.parent.is_dir():
        siblings = [entry.name for entry in path.parent.iterdir() if not is_litter(entry.name)]
        message += str(unknown("name", path.name, siblings)).removeprefix(
            f"unknown name '{path.name}'."
        )
    return InputError(message)


def fingerprint(path: Path, cache: Path) -> Fingerprint:
    """Of names and contents. Contents are read again only when a size or a time has changed."""
    if not path.exists():
        raise _missing(path)
    files: list[Path] = []
    states = []
    try:
        for file in files_below(path) if path.is_dir() else [path]:
            if len(files) == MOST_FILES:
                raise InputError(f"{path} holds over {MOST_FILES:,} files, which is the limit.")
            status = file.stat()
            files.append(file)
            states.append((str(file), status.st_size, status.st_mtime_ns, status.st_ctime_ns))
        remembered = cache / digest(states)
        if not remembered.exists():
            contents = [
                (file.relative_to(path).as_posix(), file_sha256(file))
                for file in progress(files, f"fingerprinting {path}: file")
            ]
            write_text(remembered, digest(contents))
    except OSError as error:
        raise InputError(f"{error.filename}: {error.strerror}.") from None
    return Fingerprint(remembered.read_text(), len(files), len({f.parent.name for f in files}))
