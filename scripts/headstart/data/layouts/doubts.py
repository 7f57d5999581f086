"""Signs that the folders which would be taken for classes are something else."""

from pathlib import Path

from headstart.data.layouts.trees import Folder
from headstart.errors import InputError
from headstart.study.headings import NO_COLUMN, line_to_write
from headstart.study.naming import (
    TEST,
    first_few,
    is_container,
    paired_parts,
    part_named,
    part_within,
    words,
)

_VERSIONS = {
    "aug",
    "augmented",
    "augmentation",
    "processed",
    "preprocessed",
    "resized",
    "segmented",
}


def _look_like_splits(folders: list[Folder], shared: set[str]) -> bool:
    """In any language, splits are a few folders of the same classes, with one much the largest."""
    if not 2 <= len(folders) <= min(3, len(shared)):
        return False
    sizes = [[len([*folder.folders[name].below()]) for name in shared] for folder in folders]
    pairs = zip(max(sizes, key=sum), min(sizes, key=sum), strict=True)
    return all(most >= 2 * fewest for most, fewest in pairs)


def _cause(folder: Folder, names: set[str], shared: set[str]) -> str | None:
    if is_container(folder.name):
        return "names a store of images"
    if part_named(folder.name) == TEST and len(names) > 2:
        return "names a split"
    if len((folder.folders.keys() & names) - {folder.name}) > 1:
        return "holds the classes again"
    if len(shared) > 1 and _VERSIONS & set(words(folder.name)):
        return "names another version of the images"
    return None


def require_classes(where: Path, folders: list[Folder]) -> list[str]:
    """Returns a note if the level below could be the classes too."""
    names = {folder.name for folder in folders}
    shared = set.intersection(*(set(folder.folders) for folder in folders))
    shared = {name for name in shared if not part_within(name)}
    causes = dict.fromkeys(sorted(paired_parts(names)), "names a split")
    causes |= {f.name: cause for f in folders if (cause := _cause(f, names, shared))}
    if not causes and _look_like_splits(folders, shared):
        causes[folders[0].name] = "may be a split that is not named train, val or test"
    if causes:
        name, cause = next(iter(causes.items()))
        raise InputError(
            f"'{name}' in {where} does not look like a class, as it {cause}. Rename it, move it "
            "away, or name the folder that holds just the classes. If it is a class, write "
            f"{line_to_write('label', NO_COLUMN)}."
        )
    note = (
        f"The classes are the folders {first_few(sorted(names))}, not the folders "
        f"{first_few(sorted(shared))} that each of them holds."
    )
    return [note] if len(shared) > 1 and len(folders) > 1 else []
