"""Folders that hold the images of one patient, or of one specimen or video."""

from dataclasses import replace
from functools import cache

from headstart.data.layouts.entries import Listing
from headstart.study.headings import names_a_group
from headstart.study.naming import first_few


def with_folders_grouped(listing: Listing) -> Listing:
    """A patient who has images in two classes is one group. A table's own groups come first."""

    @cache
    def group_of(folder: str, label: str) -> str | None:
        names = (name for name in folder.split("/") if name != label and names_a_group(name))
        return next((name.casefold() for name in names), None)

    groups = [group_of(entry.name.rpartition("/")[0], entry.label) for entry in listing.entries]
    named = sorted({*filter(None, groups)})
    if len(named) < 2 or any(entry.group for entry in listing.entries):
        return listing
    entries = [replace(e, group=group) for e, group in zip(listing.entries, groups, strict=True)]
    note = f"Each of these folders stays on one side of every split: {first_few(named)}."
    return Listing(entries, [*listing.notes, note])
