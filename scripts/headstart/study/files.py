"""The files below a user's folder, in a fixed order."""

import os
from collections.abc import Iterator
from pathlib import Path

from headstart.errors import InputError

MOST_FILES = 2_000_000
_LITTER = {"__macosx", "thumbs.db", "desktop.ini", "@eadir"}


def is_litter(name: str) -> bool:
    """Whether an operating system or an editor left this file or folder."""
    return name.startswith(".") or name.lower() in _LITTER


def _names(folder: Path, prefix: str, ancestors: tuple[Path, ...]) -> Iterator[str]:
    real = folder.resolve()
    if real in ancestors:
        raise InputError(f"{folder} links back to a folder above it.")
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        if is_litter(entry.name):
            continue
        if entry.is_dir():
            yield from _names(folder / entry.name, f"{prefix}{entry.name}/", (*ancestors, real))
        else:
            yield prefix + entry.name


def files_below(folder: Path) -> Iterator[Path]:
    """Every file that is not litter, through links too."""
    return (folder / name for name in _names(folder, "", ()))


def names_below(folder: Path) -> Iterator[str]:
    """The same files, as paths that start from the folder and have forward slashes."""
    for count, name in enumerate(_names(folder, "", ())):
        if count == MOST_FILES:
            raise InputError(f"{folder} holds over {MOST_FILES:,} files, which is the limit.")
        yield name
