"""Which file a table means by an id, a bare name or a path from another computer."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from itertools import takewhile
from unicodedata import normalize
from urllib.parse import unquote

from headstart.errors import InputError
from headstart.study.naming import (
    IMAGE_SUFFIX,
    TEST,
    TRAIN,
    first_few,
    folder_and_stem,
    is_document,
    mentions_masks,
    part_named,
    part_within,
)


def _key(name: str) -> str:
    return normalize("NFC", name).casefold()


def _stems(file: str) -> list[str]:
    stem = re.sub(f"{IMAGE_SUFFIX}$", "", file)
    # Label Studio puts eight digits before the name of an upload.
    return [file, stem, re.sub(r"^[0-9a-f]{8}-", "", stem)]


def _shared_folders(first: Sequence[str], second: Sequence[str]) -> int:
    pairs = zip(reversed(first), reversed(second), strict=False)
    return len([*takewhile(lambda pair: pair[0] == pair[1], pairs)])


class Finder:
    """Looks through the files only if a table's paths do not lead straight to them."""

    def __init__(self, is_file: Callable[[str], bool], names: Callable[[], Iterable[str]]) -> None:
        self.is_file, self._names = is_file, names

    @cached_property
    def _by_stem(self) -> dict[str, dict[str, list[str]]]:
        """Then by the nearest folder, since one stem may be in thousands of them."""
        files = defaultdict[str, dict[str, list[str]]](dict)
        for name in self._names():
            if not is_document(name):
                folder, stem = folder_and_stem(_key(name))
                files[stem].setdefault(folder.rpartition("/")[2], []).append(name)
        return dict(files)

    @cached_property
    def _folders(self) -> set[str]:
        return {folder for folders in self._by_stem.values() for folder in folders}

    @cached_property
    def _has_training_folder(self) -> bool:
        return TRAIN in map(part_named, self._folders)

    def is_mentioned(self, line: str) -> bool:
        """Whether a line of text holds the name of one of the images."""
        line = _key(unquote(line))
        pieces = [*re.split(r'[,;|\t"/\\=]', line), *re.split(r'[\s,;|"/\\]', line)]
        pieces += re.findall(rf"([^/\\]+){IMAGE_SUFFIX}\s", line)
        return any(stem in self._by_stem for piece in pieces for stem in _stems(piece.strip()))

    def _candidates(self, name: str, label: str) -> list[str]:
        *folders, file = _key(name).split("/")
        found = next((self._by_stem[s] for s in _stems(file) if s in self._by_stem), {})
        if folders and folders[-1] in self._folders:
            return found.get(folders[-1], [])  # a/1.png is missing even if b/1.png is there
        if len(found) > 2 and _key(label) in found:
            return found[_key(label)]
        return [name for names in found.values() for name in names]

    def _is_elsewhere(self, file: str, part: str | None) -> bool:
        """A missing image is not made up for by a mask or a test image of the same name."""
        folders = _key(file).split("/")[:-1]
        if "masks" in folders and "images" in self._folders and "images" not in folders:
            return True
        return (
            part == TRAIN
            and self._has_training_folder
            and {*map(part_named, folders)} - {None} == {TEST}
        )

    def respelt(self, name: str) -> str | None:
        """The file at this very path, but for its case or an extension that was left off."""
        files = self._candidates(name, "")
        same = (f for f in files if _key(name) in (_key(f), _key(f).rpartition(".")[0]))
        return next(same, None)

    def search(self, name: str, beside: str, part: str | None, label: str) -> str | None:
        """The file that fits best. `beside` is the table's folder, with its slash."""
        if not (files := self._candidates(name, label)):
            name = unquote(name.rpartition("?d=")[2].partition("?")[0])
            files = self._candidates(name, label)
        if "/" not in name:
            files = [file for file in files if not self._is_elsewhere(file, part)]
        if len(files) <= 1:
            return files[0] if files else None
        *wanted, wanted_file = _key(name).split("/")

        def fit(file: str) -> tuple[int, ...]:
            *folders, file_name = _key(file).split("/")
            return (
                _shared_folders(wanted, folders),
                file.startswith(beside),
                _key(label) in folders,
                (part or TRAIN) in map(part_within, folders),
                not any(mentions_masks(f) and not part_within(f) for f in folders),
                not any(map(mentions_masks, folders)),
                file_name == wanted_file,
            )

        fits = {file: fit(file) for file in files}
        best_fit = max(fits.values())
        best = [file for file in files if fits[file] == best_fit]
        # An archive from Windows may hold one folder twice, in upper and in lower case.
        if len({*map(_key, best)}) > 1:
            raise InputError(
                f"'{name}' could be any of {first_few(best)}. Write its folder in the table too."
            )
        return best[0]
