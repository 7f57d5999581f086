"""Which level of folders holds the classes, and which the splits."""

from collections.abc import Collection
from itertools import filterfalse
from pathlib import Path
from unicodedata import normalize

from headstart.data.layouts.doubts import require_classes
from headstart.data.layouts.entries import Place
from headstart.data.layouts.trees import Folder
from headstart.errors import InputError
from headstart.study import naming
from headstart.study.naming import (
    TEST,
    TRAIN,
    UNLABELLED,
    part_named,
    part_within,
    words,
)

_NUMBERED = [("fold",), ("batch",)]


def _only_wraps(folder: Folder) -> bool:
    name = folder.name
    return naming.is_container(name) or bool(part_named(name)) or words(name) in _NUMBERED


def _has_classes(folder: Folder) -> bool:
    return any(inner.folders or not naming.is_container(n) for n, inner in folder.folders.items())


def _splits_in_class(folder: Folder) -> dict[str, str]:
    named = {name: part for name in folder.folders if (part := part_named(name))}
    return {**naming.paired_parts(folder.folders), **named}


def _splits(level: Folder) -> dict[str, str]:
    """The folders here that are splits, if any are. A `train` of images alone is a class."""
    folders = level.folders
    mentioned = {name: part for name in folders if (part := part_within(name))}
    named = {name: part for name in folders if (part := part_named(name))}
    if paired := naming.paired_parts(folders):
        return {**paired, **named}
    if len(named) == len(folders) > 1 and set(named.values()) != {UNLABELLED}:
        return named
    if any(_splits_in_class(folders[name]) for name in folders.keys() - mentioned.keys()):
        return {}
    deep = {name: part for name, part in mentioned.items() if _has_classes(folders[name])}
    if TRAIN in deep.values() and len(mentioned) == len(folders):
        return mentioned
    return named if {part for name, part in deep.items() if name in named} & {TRAIN, TEST} else {}


class ClassFolders:
    """Reads a tree of folders. Images that get no place have no class."""

    def __init__(self, root: Path, tree: Folder, is_vouched_for: bool) -> None:
        self.root, self._is_vouched_for = root, is_vouched_for
        self.places: dict[str, Place] = {}
        self.repeats: list[str] = []
        self.notes: list[str] = []
        self.split_folders: dict[str, list[str]] = {}  # their paths, by part
        self.top = self._unwrapped(tree)
        if splits := _splits(self.top):
            self._read_splits(splits)
        else:
            self._read_classes(self.top, None, ())

    def _unwrapped(self, folder: Folder, classes: Collection[str] = ()) -> Folder:
        """Steps into a lone folder of folders, as an unpacked archive has."""
        while len(folder.folders) == 1:
            [inner] = folder.folders.values()
            if not inner.folders or inner.name in classes:
                break
            folder = inner
        return folder

    def _is_repeat(self, inner: Folder, level: Folder) -> bool:
        """Some archives hold all their folders once more, one level down."""
        if not inner.folders or not inner.folders.keys() <= level.folders.keys() - {inner.name}:
            return False
        outer, names = set(level.below()), [*inner.below()]
        if repeats := all(level.path + name.removeprefix(inner.path) in outer for name in names):
            self.repeats += names
        return repeats

    def _read_splits(self, splits: dict[str, str]) -> None:
        for name, folder in self.top.folders.items():
            is_loose = not folder.folders and len(splits) > 1
            if name not in splits and not is_loose and not self._is_repeat(folder, self.top):
                raise InputError(
                    f"{self.root / self.top.path} has the split folder '{next(iter(splits))}', so "
                    f"'{name}' beside it must be named train, val or test, or be moved away."
                )
        for name in sorted(splits, key=lambda name: splits[name] != TRAIN):
            if (part := splits[name]) != UNLABELLED:
                classes = {place.label for place in self.places.values()}
                folder = self._unwrapped(self.top.folders[name], classes)
                self._read_classes(folder, part, classes)
                self.split_folders.setdefault(part, []).append(self.top.path + name)

    def _read_classes(self, level: Folder, part: str | None, known: Collection[str]) -> None:
        folders = [*level.folders.values()]
        if len(folders) > 1 and all(_only_wraps(folder) and folder.folders for folder in folders):
            self._require_one_dataset(folders, {f.name: _splits(f) for f in folders})
            for folder in folders:
                self._read_classes(self._unwrapped(folder), part, known)
            return
        if len(folders) == 1 and (name := folders[0].name) not in known:
            is_repeated = name == level.name and part is not None
            is_placeholder = bool(known) and name.lower() in ("unknown", "all", "none")
            if is_repeated or is_placeholder or part_named(name) or naming.is_container(name):
                folders = []
        folders = [
            folder
            for folder in folders
            if not (part_named(folder.name) == UNLABELLED and folder.name.lower().startswith("un"))
            and not self._is_repeat(folder, level)
        ]
        if not folders and not known:
            where = self.root / level.path
            raise InputError(f"{where} has no images in class folders, such as {where}/cat/1.jpg.")
        if folders and not self._is_vouched_for:
            self.notes = self.notes or require_classes(self.root / level.path, folders)
        inner = {
            folder.name: _splits_in_class(folder) if part is None else {} for folder in folders
        }
        inner_parts = {part for splits in inner.values() for part in splits.values()}
        is_split = TEST in inner_parts or (TRAIN in inner_parts and len(inner_parts) > 1)
        if is_split:
            self._require_one_dataset(folders, inner)
        for folder in folders:
            # NFC, as in a study file: macOS stores an accent apart from its letter.
            place = Place(normalize("NFC", folder.name), TRAIN if is_split else part)
            self.places.update(dict.fromkeys(folder.below(), place))
            for name, inner_part in inner[folder.name].items() if is_split else ():
                images = folder.folders[name].below()
                label = "" if inner_part == UNLABELLED else place.label
                self.places.update(dict.fromkeys(images, Place(label, inner_part)))
                self.split_folders.setdefault(inner_part, []).append(folder.path + name)

    def _require_one_dataset(self, folders: list[Folder], inner: dict[str, dict[str, str]]) -> None:
        """Folders that recur inside the splits are the classes, and the outer ones are not."""
        seen: dict[str, Folder] = {}
        for folder in folders:
            for split in (folder.folders[name] for name in inner[folder.name]):
                for name in filterfalse(naming.is_container, split.folders):
                    if seen.setdefault(name, split) is not split:
                        raise InputError(
                            f"{self.root} holds whole datasets, with splits and classes of their "
                            f"own. Name one of them, such as {self.root / folder.path}."
                        )
