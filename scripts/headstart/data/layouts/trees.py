"""The files of a folder or of a zip, so that one set of rules reads both."""

import zipfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from headstart.errors import InputError
from headstart.study.files import MOST_FILES, is_litter, names_below

_ENCRYPTED = 1  # a bit of a member's flags


class Files(NamedTuple):
    root: Path
    names: list[str]  # from the root, with forward slashes, folder by folder
    origin: Callable[[str], Path | zipfile.Path]
    size: Callable[[str], int]


def in_folder(root: Path) -> Files:
    return Files(root, [*names_below(root)], root.joinpath, lambda n: (root / n).stat().st_size)


def in_zip(path: Path) -> Files:
    """The archive stays open for as long as an entry refers to it."""
    try:
        archive = zipfile.ZipFile(path, metadata_encoding="utf-8")
    except UnicodeDecodeError:
        raise InputError(
            f"{path} has names in another encoding than UTF-8. Unpack it, and name the folder."
        ) from None
    members = {}
    for member in archive.infolist():
        pieces = member.filename.replace("\\", "/").removeprefix("./").lstrip("/").split("/")
        if pieces[-1] and not any(map(is_litter, pieces)):
            members["/".join(pieces)] = member
    if any(member.flag_bits & _ENCRYPTED for member in members.values()):
        raise InputError(f"{path} needs a password. Unpack it, and name the folder.")
    if len(members) > MOST_FILES:
        raise InputError(f"{path} holds over {MOST_FILES:,} files, which is the limit.")
    return Files(
        path,
        sorted(members, key=lambda name: name.split("/")),
        lambda name: zipfile.Path(archive, members[name].filename if name in members else name),
        lambda name: members[name].file_size,
    )


@dataclass
class Folder:
    """A folder with images in it or below it."""

    name: str = ""
    path: str = ""  # from the root, with a slash at its end
    images: list[str] = field(default_factory=list)
    folders: dict[str, "Folder"] = field(default_factory=dict)

    def below(self) -> Iterator[str]:
        yield from self.images
        for folder in self.folders.values():
            yield from folder.below()


def tree_of(images: Iterable[str]) -> Folder:
    root = Folder()
    by_path = {"": root}
    for image in images:
        path = image.rpartition("/")[0]
        if path not in by_path:
            folder = root
            for name in path.split("/"):
                folder = folder.folders.setdefault(name, Folder(name, f"{folder.path}{name}/"))
            by_path[path] = folder
        by_path[path].images.append(image)
    return root
