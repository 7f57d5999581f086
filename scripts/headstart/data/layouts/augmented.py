"""Augmented copies, told by their names, go into one group with their original."""

import re
from collections import Counter, defaultdict
from dataclasses import replace

from headstart.data.layouts.entries import Entry, Listing
from headstart.study.naming import first_few, folder_and_stem

MOST_COPIES = 100  # of a picture whose original is not there
# These words mean a copy wherever several files share the rest of the name.
_SURE = (
    "aug|augmented|augment|augmentation|[hv]?flip|[hv]?flipped|flip[hv]|fliplr|flipud|mirrored|"
    r"rot(?=[-_]?\d)|rotate|rotated|rotation|orig|original"
)
# These may also say what a picture shows, so they need the original or a surer copy.
_DOUBTFUL = (
    "copy|mirror|blur|blurred|noise|noisy|bright|brightness|dark|contrast|crop|cropped|zoom|zoomed|"
    "shift|shifted|shear|sheared|scaled|resized|gr[ae]y|jitter|gamma|sharpen|translated"
)
_SIDE = "horizontal|vertical|horizontally|vertically|lr|ud|tb|[hv]|left|right|cw|ccw|deg"
_TOOLS = (
    re.compile(r"(.+?)(?:_(?:jpe?g|png|bmp|webp|tiff?))?\.rf\.[0-9a-z]{16,}"),  # Roboflow
    re.compile(r".*?_original_(.+)\.[a-z]+_[0-9a-f]{8}-[-0-9a-f]{27}"),  # Augmentor
)
_SUFFIX = re.compile(
    rf"(?:[-_. ]+(?:(?:{_SIDE})[-_]?)?|(?<=\d))(?:({_SURE})|{_DOUBTFUL})"
    rf"(?:[-_ ]*(?:{_SIDE}))?(?:[-_ ]*\(?\d+(?:[._]\d+)?\)?(?:deg)?)?$"
)
_PREFIX = re.compile(rf"^(?:({_SURE})\d*|copy of|{_DOUBTFUL})[-_ ]+")
_HINT = re.compile(
    r"\.rf\.|aug|flip|mirror|rot|orig|copy|blur|nois|bright|dark|contrast|crop|zoom|sh[iea]|scal|"
    "resiz|gr[ae]y|jitt|gamma|transl"
)


def _original(stem: str) -> tuple[str, bool]:
    """The stem without its marks of augmentation, and whether a mark leaves no doubt."""
    is_sure = False
    while True:
        if made := _TOOLS[0].fullmatch(stem) or _TOOLS[1].fullmatch(stem):
            stem, is_sure = made[1], True
        elif (mark := _SUFFIX.search(stem) or _PREFIX.match(stem)) and mark[0] != stem:
            stem, is_sure = stem[: mark.start()] + stem[mark.end() :], is_sure or bool(mark[1])
        else:
            return stem, is_sure


def _families(entries: list[Entry]) -> dict[str, list[int]]:
    """The rows that show one picture, by a name for it."""
    places = [folder_and_stem(entry.name.lower()) for entry in entries]
    marked = {row: _original(stem) for row, (_, stem) in enumerate(places) if _HINT.search(stem)}
    marked = {row: found for row, found in marked.items() if found[0] != places[row][1]}
    if not marked:
        return {}
    plain = defaultdict[tuple[str, str], dict[str, list[int]]](dict)
    for row, (folder, stem) in enumerate(places):
        if row not in marked:
            plain[entries[row].label, stem].setdefault(folder, []).append(row)
    copies = defaultdict(list)
    for row, (stem, _) in marked.items():
        # `aug_3_leaf` counts its copies before the name.
        if (entries[row].label, stem) not in plain and _PREFIX.match(places[row][1]):
            uncounted = re.sub(r"^\d+[-_]", "", stem)
            stem = uncounted if (entries[row].label, uncounted) in plain else stem
        copies[entries[row].label, stem].append(row)

    families, sizes = defaultdict[str, list[int]](list), Counter(entry.label for entry in entries)
    for (label, stem), rows in copies.items():
        originals = plain.get((label, stem), {})
        # cat_aug_1 to cat_aug_900 are numbered pictures of cats, not copies of one called cat.
        is_numbering = len(rows) > min(MOST_COPIES, sizes[label] / 2) or stem == label.lower()
        if not originals and (is_numbering or not any(marked[row][1] for row in rows)):
            continue
        # Where folders each number their files from 1, a copy is of the file beside it.
        if all(places[row][0] in originals for row in rows):
            for row in rows:
                key = f"{label}: {places[row][0]}/{stem}"
                families[key] += [row] if families[key] else [row, *originals[places[row][0]]]
        else:
            families[f"{label}: {stem}"] = [*rows, *(r for rs in originals.values() for r in rs)]
    return {name: sorted(rows) for name, rows in families.items() if len(rows) > 1}


def with_copies_grouped(listing: Listing) -> Listing:
    if not (families := _families(listing.entries)):
        return listing
    entries = [*listing.entries]
    merged: dict[str, str] = {}  # a table's groups that share a picture become one

    def final(group: str) -> str:
        while group in merged:
            group = merged[group]
        return group

    for name, rows in families.items():
        stated = sorted({final(group) for row in rows if (group := entries[row].group)})
        merged |= dict.fromkeys(stated[1:], stated[0]) if stated else {}
        for row in rows:
            entries[row] = replace(entries[row], group=stated[0] if stated else name)
    if merged:
        entries = [replace(entry, group=entry.group and final(entry.group)) for entry in entries]
    example = first_few([entries[row].name for row in next(iter(families.values()))], 2)
    note = (
        f"By their names, {sum(map(len, families.values())):,} files are versions of "
        f"{len(families):,} pictures, each kept to one side of a split. One is {example}."
    )
    return Listing(entries, [*listing.notes, note])
