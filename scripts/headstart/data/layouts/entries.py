"""An image of a dataset, and the list of them all."""

from dataclasses import dataclass
from typing import NamedTuple

from headstart.data.decoding import Origin


@dataclass(frozen=True, slots=True)
class Entry:
    name: str
    label: str
    origin: Origin
    is_test: bool = False
    group: str | None = None
    is_added: bool = False  # to a dataset, for training only


class Listing(NamedTuple):
    entries: list[Entry]  # none is a test image unless the dataset itself says so
    notes: list[str]  # sentences on how it was read, and on what was left out


class Place(NamedTuple):
    """What a folder or a table says about an image."""

    label: str  # empty if it says nothing of that
    part: str | None = None
    group: str | None = None
